"""Finds the torch extension in a folder, and what its native sources and CMake files use."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.errors import InputError
from wheelkiln.project.extent import files_of_project
from wheelkiln.project.files import (
    CMAKE,
    COMPILED,
    HEADERS,
    PACKAGING_FILES,
    backend_family_of,
    is_aside,
    is_test_or_example,
    read_code,
    walk,
)
from wheelkiln.scaffold.declarations import Declarations

_SEARCH_DEPTH = 3
_OTHER_LANGUAGES = (".pyx", ".rs", ".i", ".f90")  # their bindings are generated, and cannot be read here
_NAMED_AS_TEST = re.compile(r"(?:tests?|bench(?:mark)?)_.*|.*(?:_tests?|[a-z]Tests?|_bench(?:mark)?)")


def _include(headers: str) -> str:
    return rf'#[ \t]*include[ \t]*[<"](?:{headers})'


_STABLE_HEADERS = r"torch/(?:csrc/stable/|headeronly/|csrc/inductor/aoti_torch/(?:c/|generated/c_shim))"
_IN_CODE = {
    "stable torch": _include(_STABLE_HEADERS),
    "classic torch": _include(rf"(?!{_STABLE_HEADERS})(?:torch|ATen|c10|THC?)/"),
    "bindings": _include(r"pybind11/|boost/python|torch/(?:extension|python)\.h") + "|PYBIND11_MODULE",
    "cpython": _include("nanobind/") + r"|Py(?<![A-Za-z0-9]Py)(?!Init_|MODINIT_FUNC|Object\b|_LIMITED_API)[A-Z_]",
    "limited api": r"#[ \t]*define[ \t]+Py_LIMITED_API",
    "test framework": _include(r"gtest/|gmock/|catch2/|doctest[/.]|benchmark/benchmark\.h"),
}
_IN_CMAKE = {
    "cmake torch": r"(?i)find_package\s*\(\s*Torch\b",
    "cmake python": r"(?i)pybind11|nanobind|cython|swig|python3?_add_library|python3?::|python3?_libraries|soabi"
    r"|ext_suffix|torch_python",
    "limited api": r"USE_SABI|SABI_COMPONENT|SABIModule|STABLE_ABI\b|Py_LIMITED_API",
    "cuda required": r"(?i)project\s*\([^)]*\bCUDA\b",
}


@dataclass(frozen=True)
class Source:
    path: Path  # relative to the project's folder
    uses: frozenset[str]  # keys of the tables above
    torch_target: str | None = None  # the oldest torch that it asks for


def _read_sources(folder: Path, paths: list[Path]) -> list[Source]:
    sources = []
    for path in paths:
        file, name = folder / path, path.name.lower().removesuffix(".in")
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

    def without(self, is_left_out: Callable[[Source], bool]) -> "Project":
        """The project less some sources, unless they are all that use torch: then their names have misled."""
        rest = replace(self, sources=[source for source in self.sources if not is_left_out(source)])
        uses = ("stable torch", "classic torch")
        return rest if rest.file_using(*uses) or not self.file_using(*uses, own=True) else self

    def built_for(self, families: Collection[str]) -> "Project":
        """The project less its sources for other backends."""
        return self.without(lambda source: backend_family_of(source.path) not in (None, *families))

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
    files = [file for file in walk(folder, depth=_SEARCH_DEPTH) if file.name in PACKAGING_FILES]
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
    script = declarations.script.text
    paths = files_of_project(folder, top, script)
    sources = _read_sources(folder, paths)
    reach = top if any(source.path.parts[0] == ".." for source in sources) else folder
    project = Project(folder, declarations, sources, _absent_submodules(top, reach))
    return project.without(lambda source: _is_test(source) and f"'{source.path.as_posix()}'" not in script)


def _is_test(source: Source) -> bool:
    path = source.path
    return is_test_or_example(path) or "test framework" in source.uses or bool(_NAMED_AS_TEST.fullmatch(path.stem))


def _absent_submodules(top: Path, within: Path) -> list[str]:
    file = top / ".gitmodules"
    paths = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", file.read_text("utf-8", "replace")) if file.is_file() else []
    shipped = (path for path in paths if (top / path).is_relative_to(within) and not is_test_or_example(Path(path)))
    return [path for path in shipped if not any((top / path).glob("*"))]
