"""A project's native sources and CMake files, and what they use."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_CODE = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".sycl", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
_OTHER_LANGUAGES = (".pyx", ".rs", ".i", ".f90")  # their bindings are generated, and cannot be read here
_MARKS_OF_GENERATED_FOLDERS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "CACHEDIR.TAG")
_NEVER_SOURCE = ("__pycache__", "node_modules", "site-packages", "wheelhouse")
_ASIDE = re.compile(r"tests?|testing|examples?|samples?|bench(marks?)?|docs?|(third|3rd)[_-]?party|extern(al)?|vendor")
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)


def _include(headers: str) -> str:
    return rf'#[ \t]*include[ \t]*[<"](?:{headers})'


_STABLE_HEADERS = r"torch/(?:csrc/stable/|headeronly/|csrc/inductor/aoti_torch/(?:c/|generated/c_shim))"
_IN_CODE = {
    "stable torch": _include(_STABLE_HEADERS),
    "classic torch": _include(rf"(?!{_STABLE_HEADERS})(?:torch|ATen|c10|THC?)/"),
    "bindings": _include(r"pybind11/|boost/python|torch/(?:extension|python)\.h") + "|PYBIND11_MODULE",
    "cpython": _include("nanobind/") + r"|Py(?<![A-Za-z0-9]Py)(?!Init_|MODINIT_FUNC|Object\b|_LIMITED_API)[A-Z_]",
    "limited api": r"#[ \t]*define[ \t]+Py_LIMITED_API",
    "cuda": _include(r"cuda(?:_runtime(?:_api)?)?\.h|(?:ATen|c10)/cuda/"),
}
_IN_CMAKE = {
    "cmake torch": r"(?i)find_package\s*\(\s*Torch\b",
    "cmake python": r"(?i)pybind11|nanobind|cython|swig|python3?_add_library|python3?::|python3?_libraries|soabi"
    r"|ext_suffix|torch_python",
    "limited api": r"USE_SABI|SABI_COMPONENT|SABIModule|STABLE_ABI\b|Py_LIMITED_API",
    "cuda required": r"(?i)project\s*\([^)]*\bCUDA\b",
    "reaches above": r"\.\./",
}


@dataclass(frozen=True)
class Source:
    path: Path  # relative to the folder that was searched
    uses: frozenset[str]  # keys of the tables above
    torch_target: str | None = None  # the oldest torch that it asks for


def walk(folder: Path, *, depth: int | None = None) -> Iterator[Path]:
    """The files that are neither hidden nor generated, in order."""
    for parent, folders, files in os.walk(folder):
        here = Path(parent)
        too_deep = depth is not None and len(here.relative_to(folder).parts) >= depth
        folders[:] = [] if too_deep else sorted(name for name in folders if not _is_generated(here / name))
        yield from (here / name for name in sorted(files))


def is_aside(file: Path) -> bool:
    """A test, an example or someone else's code, which says little about what the wheel is for."""
    return any(_ASIDE.fullmatch(part.lower()) for part in file.parts[:-1])


def read_sources(folder: Path) -> list[Source]:
    sources = []
    for file in walk(folder):
        path, name = file.relative_to(folder), file.name.lower().removesuffix(".in")
        if name.endswith(_OTHER_LANGUAGES):
            sources.append(Source(path, frozenset({"other language"})))
        elif name.endswith(_CODE) and file.is_file():
            sources.append(_read(path, _COMMENT_OR_STRING.sub(r"\1", _text_of(file)), _IN_CODE))
        elif name.endswith(("cmakelists.txt", ".cmake")) and file.is_file():
            sources.append(_read(path, re.sub(r"(?m)(?:^|\s)#.*", "", _text_of(file)), _IN_CMAKE))
    return sources


def torch_target_in(text: str) -> str | None:
    """The torch that TORCH_TARGET_VERSION or CMake's find_package names."""
    if match := re.search(r"TORCH_TARGET_VERSION[\s=,'\"(]+0x0?([1-9])([0-9a-fA-F]{2})0{12}", text):
        return f"{match[1]}.{int(match[2], 16)}"
    match = re.search(r"(?i)find_package\s*\(\s*Torch\s+(\d\.\d+)", text)
    return match and match[1]


def _read(path: Path, text: str, patterns: dict[str, str]) -> Source:
    uses = frozenset(name for name, pattern in patterns.items() if re.search(pattern, text))
    return Source(path, uses, torch_target_in(text))


def _text_of(file: Path) -> str:
    return file.read_bytes().decode("latin-1")  # only ASCII words matter


def _is_generated(folder: Path) -> bool:
    return (
        folder.name.startswith(".")
        or folder.name in _NEVER_SOURCE
        or (folder.name == "build" and any(folder.glob("lib.*")))
        or any(os.path.lexists(folder / mark) for mark in _MARKS_OF_GENERATED_FOLDERS)
    )
