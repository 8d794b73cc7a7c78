"""What is reused equals what a fresh build gives."""

import pytest
from e2e.builds import build
from unit.release.releases import serving


@pytest.fixture
def run(probe, small_torch):
    """Builds the probe in two steps, as ccache needs, with the flags and libraries in its file `flags`."""
    probe.replace(
        "backend.py",
        '"-shared", "-fPIC", "-o", "probe/libanswer.so", "answer.c"], check=True)',
        '"-fPIC", *(flags := Path("flags").read_text().splitlines()), "-c", "answer.c"], check=True)\n'
        '    subprocess.run([os.environ["CC"], "-shared", "-o", "probe/libanswer.so", "answer.o", *flags], check=True)',
    )
    probe.commit({"flags": "", "answer.c": '#include "answer.h"\nint answer(void) { return ANSWER; }\n'})

    def run(*options):
        result = build(probe, "--no-base", *options, variables=small_torch)
        return result.judgement["gate"], [step for step in ("compile", "smoke") if f": {step}\n" in result.progress]

    return run


GREEN, RED, REUSED = ("pass", ["compile", "smoke"]), ("fail", ["compile", "smoke"]), ("pass", [])
IF_PRESENT = '#if __has_include("switch.h")\n#define ANSWER 7\n#else\n#define ANSWER 42\n#endif\n'


def test_a_header_that_appears_or_disappears_is_seen(probe, run):
    probe.commit({"flags": "-Ifirst\n-Isecond", "first/other.h": "", "second/answer.h": IF_PRESENT})
    assert run() == GREEN
    probe.write("first/answer.h", "#define ANSWER 8")
    assert run() == RED
    (probe.path / "first/answer.h").rename(probe.path / "first/switch.h")
    assert run() == RED


def test_a_comment_that_decides_an_error_is_seen(probe, run):
    code = "int answer(void) { volatile int a = 0; switch (a) { case 0: a++; /* fallthrough */ default: return 42; }}"
    probe.commit({"flags": "-Werror=implicit-fallthrough", "answer.c": code})
    assert run() == GREEN
    probe.replace("answer.c", "fallthrough", "")
    assert run() == ("fail", ["compile"])


def test_object_files_are_reused_but_not_with_no_cache(probe, run, toolchains):
    def stored():
        return {file: file.stat().st_ino for file in toolchains.glob("ccache/?/?/*") if file.name != "stats"}

    probe.commit({"answer.h": f"#define ANSWER 42 // {probe.path}"})
    before = stored()
    assert run() == GREEN
    first = stored()
    probe.commit({"README": ""})
    assert run() == GREEN
    assert stored() == first != before
    assert run("--no-cache") == GREEN
    assert stored().keys() == first.keys()
    assert stored() != first


def test_files_outside_the_checkout_are_followed(probe, run, tmp_path):
    first, second, limit = tmp_path / "first", tmp_path / "second", tmp_path / "limit"
    for folder in (first, second):
        folder.mkdir()
    (second / "answer.h").write_text("#define ANSWER 42")
    limit.write_text("42")
    probe.append("smoke.py", f"assert probe.answer() <= int(open({str(limit)!r}).read())\n")
    probe.commit({"flags": f"-I{first}\n-I{second}"})
    assert run() == GREEN
    assert run() == REUSED

    limit.write_text("41")
    assert run() == ("fail", ["smoke"])
    limit.write_text("42")
    (first / "answer.h").write_text("#define ANSWER 7")
    assert run() == RED
    (first / "answer.h").unlink()
    assert run() == GREEN
    (second / "answer.h").write_text("#define ANSWER 43")
    assert run() == RED


@pytest.mark.parametrize(
    "code",
    [
        "import urllib.request; urllib.request.urlopen({url!r}).close()",
        "subprocess.run(['/bin/sh', '-c', 'true'], env={{}})",
        "Path({outside!r}).open('a').write('1')",
    ],
    ids=["a download", "a program that is not traced", "a file that changes meanwhile"],
)
def test_a_build_whose_inputs_cannot_be_followed_is_not_kept(probe, run, tmp_path, code):
    with serving(tmp_path) as (url, _):
        probe.append("backend.py", code.format(url=url, outside=str(tmp_path / "count")))
        probe.commit({"answer.h": "#define ANSWER 42"})
        assert run() == GREEN
        assert run() == ("pass", ["compile"])


@pytest.mark.parametrize("place", ["Path.home()", "Path(sys.prefix)", "Path(os.environ['TMPDIR'])", "Path()"])
def test_a_second_compilation_sees_nothing_of_the_first(probe, run, place):
    probe.append("backend.py", f"import sys\nif not (mark := {place} / 'mark').exists(): mark.touch(); 1 / 0\n")
    probe.commit({"answer.h": "#define ANSWER 42"})
    assert run() == ("fail", ["compile"])
