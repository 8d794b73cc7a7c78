"""What ccache is given to hash, and when it is remembered, with the host's compiler and the real tracer."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from wheelkiln import toolchain
from wheelkiln.wrappers.gcc import digest_of
from wheelkiln.wrappers.lookups import recall
from wheelkiln.wrappers.preprocess import CompilerError, preprocess

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
COMMAND = ["gcc", "-E", "-nostdinc", "-Ifirst", "-Isecond", "-Ithird", "a.c"]


@pytest.fixture(scope="module")
def tracer(tmp_path_factory):
    library = tmp_path_factory.mktemp("tracer") / "tracer.so"
    source = Path(toolchain.__file__).with_name("tracing.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-w", "-o", library, source, "-ldl"], check=True)
    return library


@pytest.fixture
def digest(settings, tracer, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(settings.build, "source"))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    (tmp_path / "trace").touch()
    own = {
        "LD_PRELOAD": str(tracer),
        "WHEELKILN_TRACE": str(tmp_path / "trace"),
        "WHEELKILN_TRACE_CACHE": settings.cache,
    }

    def digest(command=COMMAND, settings=settings):
        return preprocess(settings, command, partial(digest_of, settings), os.environ | own)

    return digest


def write(name, text):
    """Writes a file that is older than any run."""
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    os.utime(name, (1, 1))


@pytest.mark.parametrize(
    ("code", "can_be_cached"),
    [
        ("int f(struct options *o) { return (*o).include + o[0].include; }", True),
        (r'asm(".incbin \"blob\"");', False),
        (r'asm(".text\n\t.INCBIN\t\"blob\"");', False),
        (r'asm(".text\n.include \"more.s\"");', False),
        ('#define READ(how) asm("." #how " x");\nREAD(include)', False),
    ],
)
def test_code_that_has_the_assembler_read_a_file_is_never_cached(digest, code, can_be_cached):
    write("a.c", code)
    assert bool(digest()) == can_be_cached


@pytest.mark.parametrize(
    "change",
    [
        partial(write, "second/a.h", "int b;"),  # with the same size and time
        partial(write, "first/a.h", "int c;"),
        partial(write, "a.h", "int d;"),
        partial(write, "second/new.h", ""),
        partial(write, "second/deep/new.h", ""),
        partial(os.remove, "second/old.h"),
    ],
    ids=[
        "edited",
        "shadowed from a new folder",
        "shadowed beside the source",
        "appears",
        "with its folder",
        "vanishes",
    ],
)
def test_a_run_is_remembered_until_it_would_find_other_files(settings, digest, change):
    tests = "".join(f"#if __has_include(<{name}.h>)\nint x;\n#endif\n" for name in ("new", "old", "deep/new"))
    write("a.c", f'#include "a.h"\n{tests}')
    write("second/a.h", "int a;")
    write("second/old.h", "")
    first = digest()
    write("second/unrelated.h", "")
    assert recall(settings, COMMAND) == first is not None
    change()
    assert recall(settings, COMMAND) is None
    assert digest() == recall(settings, COMMAND) != first


def test_a_run_is_recalled_from_another_cache_but_not_for_other_inputs(settings, digest, tmp_path, monkeypatch):
    write("a.c", "int a;")
    first = digest()
    moved = Path(settings.cache).rename(tmp_path / "moved")
    build = (moved / "work" / "one").rename(moved / "work" / "two")
    settings = settings._replace(cache=str(moved), build=str(build), stages=str(moved / "stages"))
    assert recall(settings, COMMAND) == first is not None
    assert recall(settings, [*COMMAND, "-DX"]) is None
    assert recall(settings, COMMAND, "-g") is None
    for other in ({"identity": "other"}, {"reuse": False}):
        assert recall(settings._replace(**other), COMMAND) is None
    monkeypatch.setenv("CPATH", "first")
    assert recall(settings, COMMAND) is None


@pytest.mark.parametrize(
    "why", ["a file's time", "which is newer", "a file of the host", "options in a file", "a file that is changing"]
)
def test_a_run_that_more_may_have_decided_is_not_remembered(settings, digest, tmp_path, why):
    write(tmp_path / "host.h", "")
    write("options", "-DX")
    code = {"a file's time": "char* a = __TIMESTAMP__;", "a file of the host": f'#include "{tmp_path}/host.h"'}
    code["which is newer"] = '#pragma GCC dependency "options"'
    write("a.c", code.get(why, ""))
    if why == "a file that is changing":
        os.utime("a.c", (1 << 32, 1 << 32))
    command = COMMAND + ["@options"] * (why == "options in a file")
    assert digest(command)
    assert recall(settings, command) is None


def test_a_failure_is_not_remembered(settings, digest):
    write("a.c", '#include "missing.h"')
    with pytest.raises(CompilerError) as failure:
        digest()
    assert "missing.h" in failure.value.messages
    assert recall(settings, COMMAND) is None


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["equal", "with a byte order mark"])
@pytest.mark.parametrize("times", [(1, 2), (2, 1.5)], ids=["drift apart", "meet"])
def test_it_counts_whether_pragma_once_takes_two_headers_for_one(settings, digest, mark, times):
    write("a.c", '#include "first/a.h"\n#include "second/a.h"')
    write("first/a.h", "#pragma once\nint a;\n")
    write("second/a.h", f"{mark}#pragma once\nint a;\n")

    def date(first, second):
        os.utime("first/a.h", (first, first))
        os.utime("second/a.h", (second, second))

    date(1, times[0])
    first = digest()
    date(101, 100 + times[0])
    assert recall(settings, COMMAND) == first is not None
    date(1, times[1])
    assert recall(settings, COMMAND) is None
    assert digest() != first


def test_it_counts_whether_two_search_folders_are_one(settings, digest):
    write("a.c", "#include <a.h>")
    write("first/a.h", "int a;\n#if __has_include_next(<a.h>)\n#include_next <a.h>\n#endif\n")
    write("third/other.h", "")
    Path("second").symlink_to("first")
    first = digest()
    assert recall(settings, COMMAND) == first is not None
    Path("second").unlink()
    shutil.copytree("first", "second")
    assert recall(settings, COMMAND) is None
    assert digest() != first


def test_a_cell_recalls_the_run_of_another_with_the_same_files_and_keeps_its_own(settings, digest):
    other = settings._replace(cell="other")
    write("a.c", "int a;")
    first = digest()
    assert recall(other, COMMAND) == first is not None
    write("a.c", "int b;")
    assert recall(other, COMMAND) is None
    assert digest(settings=other) != first
    write("a.c", "int a;")
    assert recall(settings, COMMAND) == first


@pytest.mark.parametrize("link", ["", "deep", "deep/a.h"])
def test_a_system_header_behind_a_link_counts_as_changed_when_the_link_does(settings, digest, link):
    """gcc opens such a header by its real path if that is shorter, and then looks for its neighbours there."""
    folder = Path("a-link-with-a-long-name").absolute()
    for version in "12":
        Path(version).mkdir()
        write(f"{version}/deep/a.h", '#include "b.h"')
        write(f"{version}/deep/b.h", f"int version{version};")
    write("a.c", "#include <deep/a.h>")
    (folder / link).parent.mkdir(parents=True, exist_ok=True)
    (folder / link).symlink_to(Path("1", link).absolute())
    command = [*COMMAND, "-isystem", str(folder)]
    first = digest(command)
    assert recall(settings, command) == first is not None
    (folder / link).unlink()
    (folder / link).symlink_to(Path("2", link).absolute())
    assert recall(settings, command) is None
    assert digest(command) != first
