"""Which of a project's files are its source."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

COMPILED = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".sycl")
HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
CMAKE = ("cmakelists.txt", ".cmake")
PACKAGING_FILES = ("pyproject.toml", "setup.py")
_MARKS_OF_GENERATED_FOLDERS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "CACHEDIR.TAG")
_NEVER_SOURCE = ("__pycache__", "node_modules", "site-packages", "wheelhouse")
_NOT_SHIPPED = re.compile(r"tests?|testing|examples?|samples?|bench(marks?)?|docs?")
_VENDORED = re.compile(r"(third|3rd)[_-]?party|extern(al)?|vendor")
_SIGNS_OF_BACKENDS = {
    "rocm": (".hip", "hip", "rocm"),  # first, since hipify's sources may be .cu files
    "cuda": (".cu", ".cuh", "cuda"),
    "xpu": (".sycl", "sycl", "xpu"),
    "mps": ("mps", "metal"),
}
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


def backend_family_of(file: Path) -> str | None:
    """The backend that a source is for, if its suffix or a word of its folders names one."""
    words = {file.suffix, *re.findall(r"[a-z]+", file.parent.as_posix().lower())}
    return next((family for family, signs in _SIGNS_OF_BACKENDS.items() if words.intersection(signs)), None)


def read_code(file: Path) -> str:
    """A native source or a build file, without its comments."""
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        text = stream.read(_LARGEST_READ).decode("latin-1")  # only ASCII words matter
    if file.name.lower().removesuffix(".in").endswith((*COMPILED, *HEADERS)):
        return _COMMENT_OR_STRING.sub(r"\1", text)
    return re.sub(r"(?m)(?:^|\s)#.*", "", text)
