"""Makes the copy of the checkout in which a suite runs, and tells its tests from the wheel's own modules."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from wheelkiln.pipeline.smoke.mirror import mirror_folder
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.toolchain.files import remove_tree

_TEST_FOLDER = re.compile(r"(\w*_)?tests?|unittests?")
_TEST_FILE = re.compile(r"conftest|tests?|test_\w*|\w*_test")
_PYTEST_SECTION = re.compile(rb"^\s*\[\s*(tool[.:])?pytest\b", re.MULTILINE)


@dataclass(frozen=True)
class Tree:
    top: Path
    cwd: Path  # the config's folder
    roots: set[Path] = field(default_factory=set)  # the folders that hold the sources of the wheel's packages
    tests: dict[str, Path] = field(default_factory=dict)  # test modules inside those packages, and their folders
    holders: set[str] = field(default_factory=set)  # the wheel's packages around those
    # Other modules in `roots`: their paths, and whether they are surely no helpers of the tests.
    neighbours: dict[str, tuple[Path, bool]] = field(default_factory=dict)


def lies_in_snapshot(root: Path, arguments: Sequence[str], snapshot: Snapshot) -> bool:
    """Whether the config's folder, and whatever the arguments name from there, was copied."""
    return all(Path(os.path.normpath(root / each)).is_relative_to(snapshot.original) for each in (".", *arguments))


def copy_tree(root: Path, arguments: Sequence[str], snapshot: Snapshot, folder: Path) -> Tree:
    if lies_in_snapshot(root, arguments, snapshot):
        top = snapshot.copy_to(folder)
        cwd = top / root.relative_to(snapshot.original)
    else:
        remove_tree(folder)
        top = snapshot.copy_to(folder / snapshot.original.relative_to(snapshot.original.anchor))
        cwd = mirror_folder(root, folder)
    shutil.rmtree(cwd / ".pytest_cache", ignore_errors=True)  # or `--lf` would choose the tests
    # pytest's search for a config ends in the copy, and it names the tests from the config's folder.
    (folder.parent / "pytest.ini").touch()
    if not any(_configures_pytest(each) for each in (cwd, *cwd.parents) if each.is_relative_to(top) or each == cwd):
        (cwd / "pytest.ini").touch()
    return Tree(top, cwd)


def take_modules_from_wheel(tree: Tree, top_level: Sequence[str], site_packages: Path) -> None:
    """Find the sources of the wheel's packages, and put the installed files in their place.

    So a module that is run by its path is the wheel's too, and pytest finds both paths to be one file.
    """
    for source in list(_find_sources(tree.top, top_level, site_packages)):
        tree.roots.add(root := source.parent)
        for file in _python_files(source):
            module = file.relative_to(root)
            installed, is_test = site_packages / module, _is_test(module)
            if is_test:
                _add_test(tree, root, module, site_packages)
            if installed.is_file() and (not is_test or installed.read_bytes() == file.read_bytes()):
                file.unlink()
                try:
                    file.hardlink_to(installed)
                except OSError:
                    shutil.copyfile(installed, file)
    for root in sorted(tree.roots):
        is_project = root == tree.cwd or any((root / name).exists() for name in ("pyproject.toml", "setup.py"))
        for path in root.iterdir():
            name = path.name.removesuffix(".py")
            if name.isidentifier() and name not in top_level and "test" not in name:
                tree.neighbours[name] = path, not is_project


def _add_test(tree: Tree, root: Path, module: PurePath, site_packages: Path) -> None:
    for part in (module, *module.parents[:-1]):
        name = ".".join(part.with_suffix("").parts)
        if _is_test(part):
            tree.tests[name] = root / part.parent
        elif (site_packages / part).is_dir():
            tree.holders.add(name)


def _is_test(module: PurePath) -> bool:
    """Whether a file or folder, given from the top of a package, belongs to the tests."""
    in_test_folder = any(map(_TEST_FOLDER.fullmatch, module.parts[1:]))
    return in_test_folder or (module.suffix == ".py" and bool(_TEST_FILE.fullmatch(module.stem)))


def _find_sources(top: Path, top_level: Sequence[str], site_packages: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(top):
        for path in (Path(parent, name) for name in (*folders, *files) if name.removesuffix(".py") in top_level):
            if any((site_packages / file.relative_to(parent)).is_file() for file in _python_files(path)):
                yield path
                folders[:] = [name for name in folders if name != path.name]
        folders[:] = [name for name in folders if name != ".git" and not _TEST_FOLDER.fullmatch(name)]


def _python_files(path: Path) -> list[Path]:
    """The Python files at or under a path. None lies behind a link, which may lead out of the copy."""
    if path.is_symlink() or not path.is_dir():
        return [path] if path.suffix == ".py" and path.is_file() else []
    files = (Path(folder, name) for folder, _, names in os.walk(path) for name in names if name.endswith(".py"))
    return [file for file in files if file.is_file()]


def _configures_pytest(folder: Path) -> bool:
    if any((folder / name).exists() for name in ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")):
        return True
    shared = (folder / name for name in ("pyproject.toml", "tox.ini", "setup.cfg"))
    return any(file.is_file() and _PYTEST_SECTION.search(file.read_bytes()) for file in shared)
