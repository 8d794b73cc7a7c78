"""Finds a project's pytest suite, and whether it can be expected to run as it is."""

import ast
import re
import sys
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelkiln.project.files import walk
from wheelkiln.scaffold.project import Project

_MOST_FILES = 30  # a first build should give a quick answer
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_USES_GPU = re.compile(r"""["']cuda(?::\d+)?["']|\.cuda\(""")
_ASKS_FOR_GPU = re.compile(r"is_available|device_count")


@dataclass(frozen=True, kw_only=True)
class Suite:
    folder: str  # relative to the config's root
    requirements: list[str]
    doubt: str | None  # why it may fail for a sound wheel, and so is left to the user to turn on


def find_suite(project: Project, root: Path) -> Suite | None:
    folders = (parent / name for parent in (project.folder, root) for name in ("tests", "test"))
    folder = next((each for each in folders if any(_TEST_FILE.fullmatch(file.name) for file in walk(each))), None)
    if folder is None:
        return None
    declarations = project.declarations
    given = ("torch", canonicalize_name(declarations.name))  # the cell's own must not be replaced
    requirements = [each for each in declarations.test_requirements if canonicalize_name(each.name) not in given]

    modules = [file for file in walk(folder) if file.suffix == ".py" and file.is_file()]
    shipped = (file.parent for file in walk(project.folder, depth=2) if file.name == "__init__.py")
    names = [
        *(*sys.stdlib_module_names, "pytest", *given),
        *(each.name for each in (*requirements, *declarations.requirements)),
        *(name for file in modules for name in (file.stem, file.parent.name)),
        *(package.name for package in shipped),
    ]
    return Suite(
        folder=folder.relative_to(root).as_posix(),
        requirements=list(map(str, requirements)),
        doubt=next(_doubts(modules, set(map(canonicalize_name, names)), root), None),
    )


def _doubts(modules: list[Path], installed: Collection[str], root: Path) -> Iterator[str]:
    if len(modules) > _MOST_FILES:
        yield f"its {len(modules)} files may take long, so choose among them"
    for file in modules:
        name, source = file.relative_to(root).as_posix(), file.read_bytes()
        try:
            with warnings.catch_warnings(action="ignore"):
                imported = _imports_of(ast.parse(source))
        except (SyntaxError, ValueError, RecursionError):
            yield f"{name} cannot be parsed"
            continue
        if missing := sorted(module for module in imported if canonicalize_name(module) not in installed):
            yield f"{name} imports {', '.join(missing)}, which smoke-requires may have to bring"
        text = source.decode(errors="replace")
        if _USES_GPU.search(text) and not _ASKS_FOR_GPU.search(text):
            yield f"{name} seems to need a GPU"


def _imports_of(tree: ast.Module) -> set[str]:
    """The top-level modules that a file imports, apart from those that it only tries."""
    modules: set[str] = set()
    pending: list[ast.AST] = [tree]
    for node in pending:
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.add(node.module)
        elif not (isinstance(node, ast.Try) and node.handlers):
            pending += ast.iter_child_nodes(node)
    return {module.partition(".")[0] for module in modules}
