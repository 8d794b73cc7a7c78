"""A copy of the project, taken once, so that builds neither touch the user's tree nor see later edits."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wheelkiln.digest import sha256_of
from wheelkiln.errors import InputError
from wheelkiln.git import Checkout
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.config import Config
from wheelkiln.matrix.plan import Plan
from wheelkiln.project.files import is_generated
from wheelkiln.toolchain.files import copy_file, remove_tree

# Of the files that git does not track, only what surely is no source stays behind.
_BUILT_IN_PLACE = re.compile(r"\.(cpython-[\w-]+\.so|abi3\.so|cp\d+t?-win_\w+\.pyd)$")
_NEVER_SOURCE = (".git", ".nox", ".tox", "__pycache__")


@dataclass(frozen=True)
class Snapshot:
    original: Path
    copy: Path
    commit: str | None
    dirty: bool

    @cached_property
    def files_digest(self) -> str:
        """A hash of the names, modes and contents of its files, and of what its links reach outside it."""
        digest = hashlib.sha256()
        for description in _describe_files(self.copy, self.copy, set()):
            digest.update(os.fsencode(f"{description}\0"))
        return digest.hexdigest()

    @cached_property
    def history(self) -> tuple[str | None, ...]:
        """What a project may take its version from."""
        return (self.commit, Checkout(self.copy).ask("show-ref", "--tags")) if self.commit else ()

    @property
    def parents(self) -> tuple[str, ...]:
        return Checkout(self.original).parents_of(self.commit) if self.commit else ()

    def holds(self, path: Path) -> bool:
        """Whether a path lies in the copy, if one was taken."""
        return self.copy != self.original and path.is_relative_to(self.copy)

    def copy_to(self, folder: Path) -> Path:
        """A clean copy for one attempt, in place of whatever is there."""
        remove_tree(folder)
        return shutil.copytree(self.copy, folder, symlinks=True, copy_function=copy_file)

    def smoke_script(self, plan: Plan, cell: Cell) -> Path | None:
        script = plan.cells[cell].smoke
        return self.locate((plan.config.root / script).resolve()) if script else None

    def locate(self, path: Path) -> Path:
        """The copy of a file, or the file itself where none was taken."""
        if path.is_relative_to(self.original) and (copy := self.copy / path.relative_to(self.original)).exists():
            return copy
        return path


def check_project(config: Config) -> None:
    if not any((config.source / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise InputError(
            f"{config.source} holds no pyproject.toml or setup.py; "
            "point --project, or `source` in the config, at the folder that does"
        )


def take_snapshot(config: Config, destination: Path, leave_out: Sequence[Path]) -> Snapshot:
    """Copy the whole checkout, since a project may reach above its folder or take its version from git."""
    checkout = Checkout.holding(config.root)
    commit = checkout and checkout.commit_of("HEAD")
    if checkout and commit and _tracks_project(checkout, config.source):
        checkout.clone_without_files(destination, commit)
        _copy_checkout(checkout, destination, leave_out, checkout.top)
        return Snapshot(checkout.top, destination, commit, checkout.has_changes(leave_out))
    top = config.root if config.source.is_relative_to(config.root) else config.source
    folders = {top, *_reached_from(config.source, top)}
    top = Path(os.path.commonpath(folders))
    for path in folders:
        copy = destination / path.relative_to(top)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            _copy_folder(path, copy, leave_out, top=path)
        else:
            shutil.copy2(path, copy)
    return Snapshot(top, destination, commit=None, dirty=False)


def describe_checkout(folder: Path, ignoring: Sequence[Path]) -> tuple[str | None, bool]:
    """The commit that a folder is at, and whether it has uncommitted changes."""
    checkout = Checkout.holding(folder)
    return (checkout.commit_of("HEAD"), checkout.has_changes(ignoring)) if checkout else (None, False)


def _reached_from(source: Path, top: Path) -> set[Path]:
    """The neighbours that a project outside git names in its build files, as in `../csrc/ops.cpp`."""
    files = [source / name for name in ("setup.py", "pyproject.toml", "CMakeLists.txt")]
    text = "\n".join(file.read_text(encoding="utf-8", errors="replace") for file in files if file.is_file())
    text = re.sub(r"""["']\s*[,/]\s*["']""", "/", text)  # a path that is joined from its parts
    named = {Path(os.path.normpath(source / path)) for path in re.findall(r"(?:\.\./)+\w[\w.-]*", text)}
    return {path for path in named if path.exists() and not (path.is_relative_to(top) or top.is_relative_to(path))}


def _describe_files(path: Path, top: Path, seen: set[Path]) -> Iterator[str]:
    if path.is_symlink():
        yield f"link {path.readlink()}"
        target = _real(path)
        if not target.is_relative_to(top) and target not in seen:
            seen.add(target)
            yield from _describe_files(target, top, seen)
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if child.name != ".git":
                yield child.name
                yield from _describe_files(child, top, seen)
        yield "/"
    elif path.is_file():
        yield f"{path.stat().st_mode & 0o100} {sha256_of(path)}"


def _tracks_project(checkout: Checkout, source: Path) -> bool:
    return source.is_relative_to(checkout.top) and checkout.ask("check-ignore", "--", source) is None


def _copy_checkout(checkout: Checkout, destination: Path, leave_out: Sequence[Path], top: Path) -> None:
    inner = [folder for folder in leave_out if checkout.top in folder.parents]
    untracked = checkout.untracked_files()
    folders = {folder for path in untracked for folder in path.parents if checkout.top in folder.parents}
    generated = set(filter(is_generated, folders))
    leftovers = {path for path in untracked if _BUILT_IN_PLACE.search(path.name) or generated & set(path.parents)}
    leftovers |= {path for path in untracked if any(map(path.is_relative_to, inner))}
    files = [path for path in checkout.files() if path not in leftovers]
    behind_links = {folder for folder in {path.parent for path in files} if folder != _real(folder)}
    for path in files:
        copy = destination / path.relative_to(checkout.top)
        if path.parent in behind_links:  # git still lists what a link replaced
            continue
        if path.is_symlink() or path.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            _copy_file(path, copy, top)
        elif (path / ".git").exists():
            submodule = Checkout(path)
            if commit := submodule.commit_of("HEAD"):
                submodule.clone_without_files(copy, commit)
            _copy_checkout(submodule, copy, leave_out, top)
        elif path.is_dir():  # a submodule that was never fetched, which git would take for deleted
            copy.mkdir(parents=True, exist_ok=True)


def _copy_folder(folder: Path, destination: Path, leave_out: Sequence[Path], top: Path) -> None:
    destination.mkdir()
    for path in folder.iterdir():
        if path.name in _NEVER_SOURCE or path in leave_out or _BUILT_IN_PLACE.search(path.name):
            continue
        if path.is_symlink() or path.is_file():
            _copy_file(path, destination / path.name, top)
        elif path.is_dir() and not is_generated(path):
            _copy_folder(path, destination / path.name, leave_out, top)


def _copy_file(path: Path, copy: Path, top: Path) -> None:
    if not path.is_symlink():
        shutil.copy2(path, copy)
    elif not _real(path).is_relative_to(top):  # would dangle in the copy
        copy.symlink_to(_real(path))
    elif path.readlink().is_absolute() or _climbs_out(path, top):  # would lead back into the user's tree, or nowhere
        copy.symlink_to(os.path.relpath(_real(path), path.parent))
    else:
        copy.symlink_to(path.readlink())


def _climbs_out(link: Path, top: Path) -> bool:
    return Path(os.path.normpath(link.parent.relative_to(top) / link.readlink())).parts[:1] == ("..",)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike resolve, it accepts a loop
