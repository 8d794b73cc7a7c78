"""Reduces lines to their words, in bulk. Only a line with one of a rule's words is ever tried against that rule."""

import codecs
import string

from wheelkiln.triage.logs.lines import strip_escapes

# With these inside words, `-Werror`, `test_error` and `src/error` are not the word "error".
_WORD_BYTES = frozenset((string.ascii_letters + "_-/\\+$\n").encode()) | frozenset(range(128, 256))
_TO_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256)).lower()
_DIGITS = string.digits.encode()
_COLOURS_WITHOUT_DIGITS = (b"\x1b[m", b"\x1b[;m")
_REWRITES = (
    (b"Error", b" error "),  # KeyError
    (b"Exception", b" exception "),
    (b"__ ", b" _ "),  # the rule around a heading of pytest's
    (b"PASSED", b"pass"),  # one test, where "passed" is the totals
    (b".py:", b" py_line "),  # a place in a file, and not just any mention of one
)


def shape_of(data: bytes) -> bytes:
    """The words of each line in lower case, without digits, punctuation or terminal escapes."""
    data = data.replace(b".py::", b"_")  # a test's name, which without digits would look like a place in a file
    data = data.translate(None, _DIGITS)  # early, since it leaves less to search
    if b"\x1b" in data:
        for colour in _COLOURS_WITHOUT_DIGITS:
            data = data.replace(colour, b"")
        data = strip_escapes(data)
    for text, word in _REWRITES:
        data = data.replace(text, word)
    data = data.replace(codecs.BOM_UTF8, b"") if b"\xef" in data else data
    return data.translate(_TO_WORDS)


def words_of(text: str) -> list[bytes]:
    return shape_of(text.encode(errors="replace")).split()
