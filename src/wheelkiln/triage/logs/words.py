"""Reduces lines to their words, in bulk. Only a line with one of a rule's words is ever tried against that rule."""

import string

# With these inside words, `-Werror`, `test_error` and `src/error` are not the word "error".
_WORD_BYTES = frozenset((string.ascii_letters + "_-/\\+$\n").encode()) | frozenset(range(128, 256))
_TO_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256)).lower()
# Endings that count as words of their own: `KeyError`, `IOException`, and the rule around a pytest heading.
_ENDINGS = ((b"Error", b" error "), (b"Exception", b" exception "), (b"_ ", b" _ "), (b"\xef\xbb\xbf", b""))


def shape_of(data: bytes) -> bytes:
    """The words of each line in lower case, without digits or punctuation."""
    for ending, word in _ENDINGS:
        data = data.replace(ending, word)
    return data.translate(_TO_WORDS, string.digits.encode())


def words_of(text: str) -> list[bytes]:
    return shape_of(text.encode(errors="replace")).split()
