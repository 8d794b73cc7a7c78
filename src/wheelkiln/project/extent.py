"""Which files of a checkout belong to one project, and not to a neighbour."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from wheelkiln.project.files import CMAKE, PACKAGING_FILES, is_aside, read_code, walk

_REACHES_ABOVE = re.compile(
    r"""(?<!\.)\.\.[/\\'")\s](?![./]*(?:README|LICEN[CS]E))|parent\.parent|parents\[|pardir|dirname\([\w.]*dirname"""
)


def files_of_project(folder: Path, top: Path, script: str) -> list[Path]:
    """The files that a project's build may use, relative to its folder. `script` is the text of its setup.py.

    Another project's files count only if the build names their folder.
    """
    files = list(walk(folder))
    build = _build_text(folder, files, script)
    if folder != top and _REACHES_ABOVE.search(build):
        inside = f"{folder}{os.sep}"
        outside = [file for file in walk(top) if not str(file).startswith(inside)]
        if "cmake" in build.lower() or (folder / "CMakeLists.txt").is_file():  # which may go on from any folder
            files += outside
            build = _build_text(folder, files, script)
        else:
            branches = {file: _branch_of(file, folder) for file in outside}
            named = {name for name in set(branches.values()) if not name or _names(build, name)}
            files += [file for file in outside if branches[file] in named]
    others = {other for other in _other_projects(folder, files) if not _names(build, other.name)}

    @functools.cache  # for each folder and not each file, since `plan` waits for this
    def place_of(parent: Path) -> Path | None:
        return Path(os.path.relpath(parent, folder)) if others.isdisjoint((parent, *parent.parents)) else None

    return [place / file.name for file in files if (place := place_of(file.parent))]


def _other_projects(folder: Path, files: Sequence[Path]) -> set[Path]:
    """The folders with packaging files of their own, apart from vendored code and parts of a Python package."""
    found = {file.parent for file in files if file.name in PACKAGING_FILES} - {folder, *folder.parents}
    return {
        each
        for each in found
        if not is_aside(Path(os.path.relpath(each, folder), "setup.py")) and not (each.parent / "__init__.py").exists()
    }


def _build_text(folder: Path, files: Sequence[Path], script: str) -> str:
    others = _other_projects(folder, files)
    cmake = (file for file in files if file.name.lower().endswith(CMAKE) and others.isdisjoint(file.parents))
    own = (file for file in cmake if not is_aside(Path(os.path.relpath(file, folder))))
    return "\n".join([script, read_code(folder / "pyproject.toml"), *map(read_code, own)])


def _branch_of(file: Path, folder: Path) -> str:
    """The first folder on the way down to a file outside, or nothing for one that lies straight above."""
    return next((part for part in Path(os.path.relpath(file.parent, folder)).parts if part != ".."), "")


def _names(build: str, folder_name: str) -> bool:
    """Whether the name is a part of a path in the build's text, or a string or an argument by itself."""
    name = re.escape(folder_name)
    return bool(re.search(rf"""[/'"(]{name}[/'")\s]|\s{name}/""", build))
