"""Which of a project's files are its source."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

COMPILED = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".sycl")
HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
CMAKE = ("cmakelists.txt", ".cmake")
_MARKS_OF_GENERATED_FOLDERS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "CACHEDIR.TAG")
_NEVER_SOURCE = ("__pycache__", "node_modules", "site-packages", "wheelhouse")
_NOT_SHIPPED = re.compile(r"tests?|testing|examples?|samples?|bench(marks?)?|docs?")
_VENDORED = re.compile(r"(third|3rd)[_-]?party|extern(al)?|vendor")
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_LARGEST_READ = 8 << 20


def walk(folder: Path, *, depth: int | None = None) -> Iterator[Path]:
    """The files that are neither hidden nor generated, in order."""
    for parent, folders, files in os.walk(folder):
        here = Path(parent)
        too_deep = depth is not None and len(here.relative_to(folder).parts) >= depth
        named = (name for name in folders if not name.startswith(".") and name not in _NEVER_SOURCE)
        folders[:] = [] if too_deep else sorted(name for name in named if not is_generated(here / name))
        yield from (here / name for name in sorted(files))


def is_generated(folder: Path) -> bool:
    """Whether a folder is surely an environment, a cache or a build's output."""
    stale_setuptools_output = folder.name == "build" and any(folder.glob("lib.*"))
    return stale_setuptools_output or any(os.path.lexists(folder / mark) for mark in _MARKS_OF_GENERATED_FOLDERS)


def is_test_or_example(file: Path) -> bool:
    return any(_NOT_SHIPPED.fullmatch(part.lower()) for part in file.parts[:-1])


def is_aside(file: Path) -> bool:
    """Whether a file is a test, an example or someone else's code, which says little of what the wheel is for."""
    return is_test_or_example(file) or any(_VENDORED.fullmatch(part.lower()) for part in file.parts[:-1])


def reaches_above(build_text: str) -> bool:
    """Whether a build may take sources from outside its folder."""
    return bool(re.search(r"\.\.[/\\'\"]|parent\.parent|parents\[|pardir|dirname\([\w.]*dirname", build_text))


def read_code(file: Path) -> str:
    """A native source or a build file, without its comments."""
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        text = stream.read(_LARGEST_READ).decode("latin-1")  # only ASCII words matter
    if file.name.lower().removesuffix(".in").endswith((*COMPILED, *HEADERS)):
        return _COMMENT_OR_STRING.sub(r"\1", text)
    return re.sub(r"(?m)(?:^|\s)#.*", "", text)
