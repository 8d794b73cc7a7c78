"""Finds the torch extension in a folder, and what its native sources and CMake files use."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import InputError
from wheelkiln.project.files import CMAKE, COMPILED, HEADERS, is_aside, reaches_above, read_code, walk
from wheelkiln.scaffold.declarations import Declarations

_PACKAGING_FILES = ("pyproject.toml", "setup.py")
_SEARCH_DEPTH = 3
_OTHER_LANGUAGES = (".pyx", ".rs", ".i", ".f90")  # their bindings are generated, and cannot be read here


def _include(headers: str) -> str:
    return rf'#[ \t]*include[ \t]*[<"](?:{headers})'


_STABLE_HEADERS = r"torch/(?:csrc/stable/|headeronly/|csrc/inductor/aoti_torch/(?:c/|generated/c_shim))"
_IN_CODE = {
    "stable torch": _include(_STABLE_HEADERS),
    "classic torch": _include(rf"(?!{_STABLE_HEADERS})(?:torch|ATen|c10|THC?)/"),
    "bindings": _include(r"pybind11/|boost/python|torch/(?:extension|python)\.h") + "|PYBIND11_MODULE",
    "cpython": _include("nanobind/") + r"|Py(?<![A-Za-z0-9]Py)(?!Init_|MODINIT_FUNC|Object\b|_LIMITED_API)[A-Z_]",
    "limited api": r"#[ \t]*define[ \t]+Py_LIMITED_API",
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


def _read_sources(folder: Path) -> list[Source]:
    sources = []
    for file in walk(folder):
        path, name = file.relative_to(folder), file.name.lower().removesuffix(".in")
        if name.endswith(_OTHER_LANGUAGES):
            sources.append(Source(path, frozenset({"other language"})))
        elif name.endswith((*COMPILED, *HEADERS, *CMAKE)):
            text, patterns = read_code(file), _IN_CMAKE if name.endswith(CMAKE) else _IN_CODE
            uses = frozenset(use for use, pattern in patterns.items() if re.search(pattern, text))
            sources.append(Source(path, uses, torch_target_in(text)))
    return sources


def torch_target_in(text: str) -> str | None:
    """The torch that TORCH_TARGET_VERSION or CMake's find_package names."""
    if match := re.search(r"TORCH_TARGET_VERSION[\s=,'\"(]+0x0?([1-9])([0-9a-fA-F]{2})0{12}", text):
        return f"{match[1]}.{int(match[2], 16)}"
    match = re.search(r"(?i)find_package\s*\(\s*Torch\s+(\d\.\d+)", text)
    return match and match[1]


@dataclass(frozen=True)
class Project:
    folder: Path
    declarations: Declarations
    sources: list[Source]
    absent_submodules: list[str]

    def file_using(self, *uses: str, own: bool = False) -> str | None:
        """A source that uses any of these: one of the project's own if there is one, or if `own` demands it."""
        paths = sorted((source.path for source in self.sources if source.uses.intersection(uses)), key=is_aside)
        return paths[0].as_posix() if paths and not (own and is_aside(paths[0])) else None

    def has_sources(self, suffix: str) -> bool:
        return any(source.path.suffix == suffix and not is_aside(source.path) for source in self.sources)

    @property
    def why_no_extension(self) -> str | None:
        if not self.declarations.compiles:
            return "its build compiles nothing, so one pure wheel serves everyone"
        if "cpp_extension" in self.declarations.script.text:
            return None
        if self.file_using("stable torch", "classic torch", "cmake torch", own=True):
            return None
        return "its build does not use torch.utils.cpp_extension, and no source includes a header of torch"


def find_project(folder: Path, top: Path) -> Project:
    """The extension in the folder, or else the only one below it. `top` is that of the checkout."""
    files = [file for file in walk(folder, depth=_SEARCH_DEPTH) if file.name in _PACKAGING_FILES]
    folders = list(dict.fromkeys(file.parent for file in files if not is_aside(file.relative_to(folder))))
    why_not = "it holds no pyproject.toml or setup.py"
    here = _inspect(folder, top) if folder in folders else None
    if here and not (why_not := here.why_no_extension or ""):
        return here
    below = [project for each in folders if each != folder and not (project := _inspect(each, top)).why_no_extension]
    if len(below) > 1:
        names = ", ".join(project.folder.relative_to(folder).as_posix() for project in below)
        raise InputError(f"{folder} holds several torch extensions; choose one with --project: {names}")
    if not below:
        raise InputError(f"{folder} is not a torch extension: {why_not}. Give the right folder with --project")
    return below[0]


def _inspect(folder: Path, top: Path) -> Project:
    declarations = Declarations(folder)
    if not declarations.compiles:
        return Project(folder, declarations, [], [])
    project = Project(folder, declarations, _read_sources(folder), _absent_submodules(top))
    if folder != top and (project.file_using("reaches above", own=True) or reaches_above(declarations.script.text)):
        return Project(folder, declarations, _read_sources(top), project.absent_submodules)
    return project


def _absent_submodules(top: Path) -> list[str]:
    file = top / ".gitmodules"
    paths = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", file.read_text("utf-8", "replace")) if file.is_file() else []
    return [path for path in paths if not any((top / path).glob("*"))]
