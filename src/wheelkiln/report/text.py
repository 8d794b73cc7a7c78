"""Makes untrusted text, such as log lines and job names, safe to show."""

import re
from collections.abc import Sequence

_ESCAPE_SEQUENCE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]{0,64}[ -/]{0,8}[@-~]"  # colours and cursor moves
    r"|(?:\x1b\]|\x9d)[^\x07\x1b\x9c\n]{0,2048}(?:\x07|\x1b\\|\x9c)"  # titles, hyperlinks and the clipboard
)
# Runners look for `::name::` at the start of a line, and for `##[name]` or `##vso[name]` anywhere in it.
# Wrapping can move any word to the start of a line, so the first is broken at the start of every word.
_COLON_COMMAND = re.compile(r"(?<!\S):(?=:)")
_HASH_COMMAND = re.compile(r"##(?=(?:vso)?\[)", re.IGNORECASE)


def printable(text: str) -> str:
    """The text on one line, without escape sequences, control characters or invisible formatting."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else " " if character.isspace() else ""
        for character in _ESCAPE_SEQUENCE.sub("", text)
    )


def inert_for_terminal(text: str) -> str:
    """One printable line that neither a terminal nor a CI runner will act on."""
    return _HASH_COMMAND.sub("## ", _COLON_COMMAND.sub(":\u00b7", printable(text)))


def safe(text: str, limit: int) -> str:
    """Untrusted text as every report shows it: inert, without secrets, and no longer than about `limit`."""
    from wheelkiln.triage.logs import mask_secrets  # slow to import, and `plan` needs none of it

    return inert_for_terminal(shorten(mask_secrets(printable(text)), limit))


def shorten(text: str, limit: int) -> str:
    """Cut a long text in the middle, since both ends of an error or a job name tell it from others."""
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 2
    return f"{text[: limit - 1 - tail]}…{text[len(text) - tail :]}"


def align(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
