from pathlib import Path

import pytest

from wheelkiln.errors import InputError
from wheelkiln.triage.logs import find_failures, load_rules
from wheelkiln.triage.logs.reading import CHUNK_BYTES, LONGEST_LINE, read_chunks

ERROR = "a.cpp:3:5: error: 'größe' was not declared in this scope"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_ends(explain, encoding, newline):
    (failure,) = explain(f"building{newline}{ERROR}{newline}".encode(encoding))
    assert (failure.text, failure.line) == (ERROR, 2)


@pytest.mark.parametrize(
    "decorated",
    [
        f"\ufeff2026-01-05T10:11:12.1234567Z {ERROR}",
        f"build\tCompile\t2026-01-05T10:11:12.1234567Z {ERROR}",
        f"[2026-01-05T10:11:12.123Z] {ERROR}",
        f"#12 34.56 {ERROR}",
        f"[rank3]: {ERROR}",
        f"  2>{ERROR}",
        f" 10%|##\r 90%|####\r{ERROR}",
        f"{ERROR}\r100%|#####",
        ERROR.replace("error:", "\x1b[01;31m\x1b[Kerror:\x1b[m\x1b[K"),
        f"\x1b]0;title\x07{ERROR}\x07\u202e",
    ],
)
def test_what_surrounds_a_line_is_stripped(explain, decorated):
    (failure,) = explain(f"first\rredrawn\n{decorated}\n")
    assert (failure.text, failure.line) == (ERROR, 2)


def test_invalid_bytes_are_read(explain):
    assert explain(b"\x80\xff\x00\xfe\n" + ERROR.encode())[0].text == ERROR


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "before",
    [b"building\n" * CHUNK_BYTES, b"caf\xe9\n", "café\n".encode(), b"building\n\xff\xfeodd\n"],
    ids=["long and ASCII", "cp1252", "UTF-8", "a stray mark"],
)
def test_other_lines_do_not_decide_the_encoding_of_a_line(explain, before, encoding):
    assert explain(before + ERROR.encode(encoding))[0].text == ERROR


@pytest.mark.parametrize("log", ["", "\n\n", "all done\n"])
def test_a_log_without_failures(explain, log):
    assert explain(log) == ()


@pytest.mark.parametrize("shift", range(-3, 3))
def test_a_failure_is_read_whole_across_chunks(explain, shift):
    heading = "CMake Error at CMakeLists.txt:3 (message):\r\n"
    lines, rest = divmod(CHUNK_BYTES - len(heading) + shift, 10)
    (failure,) = explain("." * rest + "building\r\n" * lines + heading + "  No codec was chosen\r\n")
    assert (failure.text, failure.line) == ("No codec was chosen", lines + 2)


@pytest.mark.parametrize("size", [2000, LONGEST_LINE + 1, 3 * CHUNK_BYTES])
def test_an_error_inside_a_long_line_is_found(explain, size):
    first, second = explain(f"{'x' * size} {ERROR} {'y' * size}\nb.c:1:1: error: expected ';'\n")
    assert ERROR in first.text
    assert len(first.text) <= 1000
    assert second.line == 2


@pytest.mark.parametrize("size", [2000, 3 * CHUNK_BYTES])
def test_long_lines_that_differ_in_the_middle_are_different_failures(news, size):
    head, base = (f"{ERROR} {'x ' * size}{name} {'y ' * size}\n" for name in ("png", "gif"))
    assert news(head, base)


def test_no_chunk_holds_an_overlong_line(tmp_path: Path):
    (tmp_path / "log").write_bytes(b"a\n" + b"x" * (4 * CHUNK_BYTES) + b"\n" + b"y" * (2 * LONGEST_LINE) + b"\nb")
    lines = b"".join(read_chunks(tmp_path / "log")).splitlines()
    assert len(lines) == 4
    assert max(map(len, lines)) <= LONGEST_LINE


@pytest.mark.parametrize("name", ["absent", "."])
def test_an_unreadable_log_is_refused(tmp_path: Path, name):
    with pytest.raises(InputError, match="cannot read"):
        find_failures(tmp_path / name, load_rules())
