"""Finds the torch extension in a folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import InputError
from wheelkiln.project.files import is_aside, reaches_above, walk
from wheelkiln.scaffold.declarations import Declarations
from wheelkiln.scaffold.sources import Source, read_sources

_PACKAGING_FILES = ("pyproject.toml", "setup.py")
_SEARCH_DEPTH = 3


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
    here = inspect(folder, top) if folder in folders else None
    if here and not (why_not := here.why_no_extension or ""):
        return here
    below = [project for each in folders if each != folder and not (project := inspect(each, top)).why_no_extension]
    if len(below) > 1:
        names = ", ".join(project.folder.relative_to(folder).as_posix() for project in below)
        raise InputError(f"{folder} holds several torch extensions; choose one with --project: {names}")
    if not below:
        raise InputError(f"{folder} is not a torch extension: {why_not}. Give the right folder with --project")
    return below[0]


def inspect(folder: Path, top: Path) -> Project:
    declarations = Declarations(folder)
    if not declarations.compiles:
        return Project(folder, declarations, [], [])
    project = Project(folder, declarations, read_sources(folder), _absent_submodules(top))
    if folder != top and (project.file_using("reaches above", own=True) or reaches_above(declarations.script.text)):
        return Project(folder, declarations, read_sources(top), project.absent_submodules)
    return project


def _absent_submodules(top: Path) -> list[str]:
    file = top / ".gitmodules"
    paths = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", file.read_text("utf-8", "replace")) if file.is_file() else []
    return [path for path in paths if not any((top / path).glob("*"))]
