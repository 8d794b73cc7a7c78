"""Knows the forms in which tools name a line of code. Only in these is a line number no part of an identity."""

import re
from collections.abc import Iterable

from wheelkiln.triage.failure import Place

SOURCE_FILE = (
    r"(?:\.(?:[ch](?:c|h|pp|xx|\+\+)?|cuh?|hip|inl|inc|[it]pp|tcc|def|mm?|[sS]|ii|ptx|f\d*|java|kt|swift|metal|sycl"
    r"|py[ix]?|px[di]|rs|go|rb|[cm]?[jt]sx?|(?:ba)?sh|ps1|cmake|mk|ninja|targets|vcxproj)(?:\.in)?"
    r"|CMakeLists\.txt|meson\.build|[Mm]akefile\d?|Dockerfile|build\.make)"
)
_START = r"(?<![^\s'\"`\u2018(<\[=,;:])"
_PATH = r"(?:[A-Za-z]:)?[^\s'\"`\u2018()<>\[\]=,;:]{0,400}"
_FILE = rf"{_START}(?P<path>{_PATH}{SOURCE_FILE}|<(?:stdin|string|command.line|built-in)>)"
_FORMS = [
    (needle, re.compile(pattern))
    for needle, pattern in (
        ("line ", r'File "(?P<path>[^"]{1,400})", line (?P<line>\d+)'),
        (":", rf"{_FILE}:(?P<line>\d+)(?::\d+){{0,3}}(?:-\d+| char:\d+)?"),
        (":", rf"^(?:--> )?(?P<path>{_PATH}[./]\w+):(?P<line>\d+):\d+(?=: |$)"),  # a diagnostic, on any file
        ("(", rf"{_FILE} ?\((?P<line>\d+)(?:, ?\d+){{0,3}}\)(?= ?:)"),
        ("line ", rf"{_FILE}['\"]?(?:[,:]| at)? line (?P<line>\d+)(?:,? col(?:umn)? \d+)?"),
        ("line ", rf"\bline (?P<line>\d+) (?:of|in) (?:file )?['\"]?(?P<path>{_PATH}{SOURCE_FILE})\b"),
        (": ", r"^(?P<path>\S{0,400}\b(?:ba|da|z)?sh|\.?/[\w/-]{1,400}): (?:-c: |eval: )?(?:line )?(?P<line>\d+)(?=:)"),
    )
]
_LONGEST_TEXT = 2000


def find_places(texts: Iterable[str]) -> list[Place]:
    return [
        Place(match["path"], int(match["line"][:9]))
        for text in texts
        for needle, form in _FORMS
        if needle in text
        for match in form.finditer(text[:_LONGEST_TEXT])
    ]


def mask_line_numbers(text: str) -> str:
    for needle, form in _FORMS:
        if needle in text:
            text = form.sub(r"\g<path>", text)
    return text
