"""Runs MinGW with a command line that may have been meant for Linux: mingw_arguments.py RULES.json COMPILER ARGUMENT...

It runs for every file of a build, and imports nothing of wheelkiln.
"""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

_TAKES_A_VALUE = ("-I", "-isystem", "-L", "-l")
_OPTION = re.compile(f"({'|'.join(_TAKES_A_VALUE)})(.+)", re.DOTALL)
_OF_THE_HOST = re.compile(r"(/usr(/local)?)?/(include|lib|lib64)(/|$)")
_OF_PYTHON = re.compile(r".*/include/python3\.\d+t?/?$")
_OF_TORCH = re.compile(r".*/site-packages/torch(?=/|$)")
_PARTS_OF_GLIBC = ("c", "dl", "rt", "util")
# The linker's options that only ELF has, and those of them that take the next word.
_ELF_ONLY = re.compile(
    r"-z.+|-R.+|-E|--?(rpath(-link)?=.*|(en|dis)able-new-dtags|hash-style=.*|(no-)?export-dynamic|soname=.*)"
)
_ELF_ONLY_PAIRS = ("-z", "-R", "-rpath", "--rpath", "-rpath-link", "--rpath-link", "-soname", "--soname")


class Linux(TypedDict):
    """What takes the place of Linux's files."""

    python_include: str
    torch: str
    library_folders: list[str]


class Rules(TypedDict):
    always: list[str]  # added to every command
    for_dll: list[str]  # added to one that links a DLL
    linux: Linux | None  # None where the build knows that it is for Windows


def rewrite(arguments: Sequence[str], rules: Rules) -> list[str]:
    words = _for_windows(arguments, rules["linux"]) if rules["linux"] else arguments
    return [*words, *rules["always"], *(rules["for_dll"] if "-shared" in arguments else ())]


def _for_windows(arguments: Sequence[str], linux: Linux) -> Iterator[str]:
    options = list(_options_of(arguments))
    folders = [_folder(value, linux) for option, value in options if option == "-L"]
    searched = [Path(folder) for folder in (*folders, *linux["library_folders"]) if folder]
    is_dropped_value = False
    for option, value in options:
        if option == "-Wl,":
            if not (is_dropped_value or value in _ELF_ONLY_PAIRS or _ELF_ONLY.fullmatch(value)):
                yield from ("-Xlinker", value)
            is_dropped_value = value in _ELF_ONLY_PAIRS
        elif option == "-l":
            yield from () if value in _PARTS_OF_GLIBC else [_library(value, searched)]
        elif option:
            yield from [option + folder] if (folder := _folder(value, linux)) else ()
        elif value != "-rdynamic":
            yield value


def _options_of(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each option that matters with its value, however it is spelt. Any other word is a value with no option."""
    words = iter(arguments)
    for word in words:
        if word == "-Xlinker":
            yield "-Wl,", next(words, "")
        elif word.startswith("-Wl,"):
            yield from (("-Wl,", part) for part in word.split(",")[1:])
        elif word in _TAKES_A_VALUE:
            yield word, next(words, "")
        elif found := _OPTION.fullmatch(word):
            yield found[1], found[2]
        else:
            yield "", word


def _folder(path: str, linux: Linux) -> str | None:
    if _OF_PYTHON.match(path):
        return linux["python_include"]
    if found := _OF_TORCH.match(path):
        return linux["torch"] + path[found.end() :]
    return None if _OF_THE_HOST.match(path) else path


def _library(name: str, folders: Sequence[Path]) -> str:
    """The file for `-lname` by the names of conda-forge and NVIDIA, or else that option for the linker's own search."""
    patterns = (f"{name}.lib", f"lib{name}.lib", f"{name}64_*.dll")
    files = (file for pattern in patterns for folder in folders for file in sorted(folder.glob(pattern)))
    return str(next(files, f"-l{name}")) if re.fullmatch(r"[\w.+-]+", name) else f"-l{name}"


if __name__ == "__main__":
    os.execv(sys.argv[2], [sys.argv[2], *rewrite(sys.argv[3:], json.loads(Path(sys.argv[1]).read_bytes()))])
