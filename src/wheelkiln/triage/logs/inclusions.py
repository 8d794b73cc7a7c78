"""Finds the files through which a compiler came to an error: the translation unit, headers, templates and macros."""

import re

from wheelkiln.triage.logs.passages import LINES_BEHIND, Passage
from wheelkiln.triage.logs.places import find_places

_NOTES_AHEAD = 40
_ON_THE_WAY = re.compile(
    rb"included from |^[^a-z]*from \S+:\d|required from |inlined from |instantiation"
    rb"|in (?:expansion|definition) of macro|expanded from macro"
)
_ERROR = re.compile(rb"\berror(?: \w+)?: ")
_UNIT = r"[^\s'\"]+\.(?:c|cc|cpp|cxx|cu|hip|mm?|sycl)"
# A compiler's command, the target that ninja or make names, and the bare name that MSVC prints.
_START_OF_UNIT = re.compile(rb" [-/]c |FAILED: |Building \w+ object |\.c(?:pp|c|u)?\s*$")
_COMPILED = re.compile(rf"(?:^|\s)\"?(?:/T[cp])?({_UNIT})\"?(?=\s|$)|\.dir[/\\](?:__[/\\])*({_UNIT})\.o")


def files_on_the_way(passage: Passage, error: int) -> list[str]:
    """Reads up to the errors before and after this one, which account for what lies beyond them."""
    texts, units = [], []
    for at in range(error - 1, max(error - LINES_BEHIND, -1), -1):
        raw = passage.raw[at]
        if _ERROR.search(raw):
            break
        if _ON_THE_WAY.search(raw) or (b" from " in raw and passage[at].text.startswith("from ")):
            texts.append(passage[at].body)
        elif _START_OF_UNIT.search(raw) and (named := _COMPILED.findall(passage[at].message)):
            units = [file or target for file, target in named]
            break
    for at in range(error + 1, min(error + _NOTES_AHEAD, len(passage.raw))):
        raw = passage.raw[at]
        if _ERROR.search(raw) or b"warning" in raw or b"included from " in raw or _START_OF_UNIT.search(raw):
            break
        if _ON_THE_WAY.search(raw):
            texts.append(passage[at].body)
    return [*units, *(place.path for place in find_places(texts))]
