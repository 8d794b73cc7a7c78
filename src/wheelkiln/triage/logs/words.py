"""Reduces lines to their words, in bulk. Only a line with one of a rule's words is ever tried against that rule."""

import codecs
import string

# With these inside words, `-Werror`, `test_error` and `src/error` are not the word "error".
_WORD_BYTES = frozenset((string.ascii_letters + "_-/\\+$\n").encode()) | frozenset(range(128, 256))
_TO_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256)).lower()
_REWRITES = (
    (b"Error", b" error "),  # KeyError
    (b"Exception", b" exception "),
    (b"_ ", b" _ "),  # the rule around a heading of pytest's
    (b"PASSED", b"pass"),  # one test, where "passed" is the totals
    (b".py::", b"_"),
    (b".py:", b" py_line "),  # a place in a file, and not just any mention of one
)


def shape_of(data: bytes) -> bytes:
    """The words of each line in lower case, without digits or punctuation."""
    for text, word in _REWRITES:
        if text in data:
            data = data.replace(text, word)
    data = data.replace(codecs.BOM_UTF8, b"") if b"\xef" in data else data
    return data.translate(_TO_WORDS, string.digits.encode())


def words_of(text: str) -> list[bytes]:
    return shape_of(text.encode(errors="replace")).split()
