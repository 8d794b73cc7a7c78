"""Says where to get a header, library or package that a build did not find."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from wheelkiln.fields import read_toml
from wheelkiln.triage.logs.lines import Line

_CATEGORIES = ("compile", "link", "configure", "toolchain")
_LONGEST_TEXT = 1200
_PARAGRAPHS = 12
_NAME = r"(?P<name>[^\s'\"]{1,200}?)"
_HEADER = re.compile(
    r"(?:fatal error: '?|Cannot open include file: '|cannot open source file \")"
    rf"{_NAME}(?:: No such file|' file not found|':|['\"]$|\" )"
)
_LIBRARY = re.compile(
    r"(?:(?:cannot find|unable to find library|library not found for) -l:?|ld: library '"
    rf"|LNK1(?:104|181): [^']+'(?:[^']*[/\\])?){_NAME}(?:[:']|\s|$)"
)
_PACKAGES = tuple(
    re.compile(pattern)
    for pattern in (
        r"^Could NOT find (?P<name>[\w+.-]+)",
        r'configuration file (?:provided by|for package) "(?P<name>[^"]+)"',
        r'^No "Find(?P<name>[^"]+)\.cmake" found',
        r"^Could not find \S+ using the following (?:names|files): (?P<name>[^\s,]+)",
        r"^The following required packages were not found: - (?P<name>[\w+.-]+)",
        r"^None of the required '(?P<name>[\w+.-]+)",
        r"set to NOTFOUND\. .{0,200}? CMake files: (?P<name>\w+)",
        r"(?:^|\s)(?:No package|Package) '?(?P<name>[\w+.-]+)'?(?: found|, required by| was not found| not found)",
        r"Package requirements \((?P<name>[\w+.-]+)",
        r'ERROR: Dependency (?:"|lookup for )(?P<name>[\w+.-]+)',
        r"ERROR: C\S* (?:shared |static |or )*(?:library|header) '(?P<name>[^']+)' not (?:found|usable)",
    )
)
# A project's own words, as in "libpng not found". A clause about a file or a program names no library.
_NOT_FOUND = re.compile(r"(?i)\bnot (?:be )?found\b|\b(?:cannot|can't|could ?not|couldn't|unable to|failed to) find\b")
_NO_LIBRARY = re.compile(
    r"(?i)\b(?:(?<!header )files?|sources?|folder|directory|compiler|program|executable|command|target|preset)\b|\s/\w"
)
_SOURCE_OR_OBJECT = re.compile(r"(?i)\.(?:c|cc|cpp|cxx|cu|hip|mm?|o|obj|res|def|exp|pyd|dll|exe|pch|pdb)$")
_VENDORED = r"(?i)(?:^|[/\\])(?:third[_-]?party|3rd[_-]?party|extern(?:als?)?|vendor(?:ed)?|deps|submodules)[/\\]"
_INCLUDE_FOLDER = re.compile(r"(?:^|\s)\"?(?:[-/]I|-isystem[ =]?)\"?([^\s\"]+)")

_ADD_IT = "add its conda-forge package to `native-libraries`."
_SUBMODULE = "It is probably a file of a submodule that was not fetched. Run `git submodule update --init --recursive`."


def hint_for_missing(category: str, texts: Sequence[str], above: Iterable[Line]) -> str | None:
    """Advise on what an error says is missing, if anything. `above` are the lines before it, the nearest first."""
    if category not in _CATEGORIES:
        return None
    texts = [" ".join(text[:_LONGEST_TEXT].split()) for text in texts[:_PARAGRAPHS]]
    for text in texts:
        if found := _HEADER.search(text):
            return _for_file("header", found["name"], above)
        if found := _LIBRARY.search(text):
            return _for_file("library", found["name"], ())
    if category not in ("configure", "toolchain"):
        return None
    if any("submodule" in text.lower() for text in texts):
        return None
    for start in range(len(texts)):
        rest = " ".join(texts[start : start + 3])  # a list of names follows its paragraph
        if found := next(filter(None, (pattern.search(rest) for pattern in _PACKAGES)), None):
            return _provided_otherwise([found["name"]]) or f"If `{found['name']}` is a native library, {_ADD_IT}"
    return _for_own_words(texts) if category == "configure" else None


def _for_file(kind: str, name: str, above: Iterable[Line]) -> str:
    name = name.replace("\\", "/")
    if re.search(_VENDORED, name) or _is_in_vendored_folder(name, above):
        return _SUBMODULE
    if _SOURCE_OR_OBJECT.search(name) or name.startswith(("./", "../")):
        return "Check that the file is committed or that the build makes it, and that submodules are fetched."
    own = " If it is the project's own, check its path and that submodules are fetched." if kind == "header" else ""
    bare = re.sub(r"^lib|\.(?:lib|a|so[.\d]*)$", "", name) if kind == "library" else name
    is_standard = kind == "header" and re.fullmatch(r"[a-z_]+", name)  # as <filesystem> is
    return _provided_otherwise(["stdlib.h" if is_standard else bare]) or (
        f"If the {kind} `{name}` comes from another project, {_ADD_IT}{own}"
    )


def _is_in_vendored_folder(header: str, above: Iterable[Line]) -> bool:
    """Whether the compiler was told to look in a folder such as `third_party/cutlass` for `cutlass/array.h`."""
    stem = re.split(r"[/.]", header.lower())[0]
    folders = next(filter(None, (_INCLUDE_FOLDER.findall(line.message) for line in above)), [])
    inside = (parts[-1].lower() for folder in folders if len(parts := re.split(_VENDORED, folder)) > 1)
    return any(stem in re.split(r"[/\\_.-]|\blib", path) for path in inside) and bool(stem)


def _for_own_words(texts: Sequence[str]) -> str | None:
    for text in texts:
        for clause in re.split(r"[,.;!] ", text):
            if _NOT_FOUND.search(clause) and not _NO_LIBRARY.search(clause):
                words = re.findall(r"[\w+]{2,}(?:[./-][\w+]+)*", clause)
                return _provided_otherwise(words) or f"If what is missing is a native library, {_ADD_IT}"
    return None


def _provided_otherwise(names: Sequence[str]) -> str | None:
    for pattern, hint in _providers():
        if found := next(filter(None, map(pattern.fullmatch, names)), None):
            return hint.format(name=(found.groupdict().get("name") or "").lower())
    return None


@cache
def _providers() -> list[tuple[re.Pattern[str], str]]:
    document = read_toml(Path(__file__).with_suffix(".toml"))
    return [
        (re.compile(pattern, re.IGNORECASE), table.get("hint", str) or "")
        for table in map(document.table, document)
        for pattern in table.strings("names")
    ]
