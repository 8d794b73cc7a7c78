"""A copy of the project, taken once, so that builds neither touch the user's tree nor see later edits."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import InputError
from wheelkiln.matrix.config import Config
from wheelkiln.pipeline.git import Checkout

# Outside git nothing says what is source, so only what surely is not stays behind.
_NEVER_SOURCE = (".git", ".nox", ".tox", "__pycache__")
_MARKS_OF_GENERATED_FOLDERS = ("pyvenv.cfg", "CMakeCache.txt", "CACHEDIR.TAG")


@dataclass(frozen=True)
class Snapshot:
    original: Path
    copy: Path
    commit: str | None
    dirty: bool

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
        _copy_checkout(checkout, destination, leave_out)
        return Snapshot(checkout.top, destination, commit, checkout.has_changes(leave_out))
    top = config.root if config.source.is_relative_to(config.root) else config.source
    _copy_folder(top, destination, leave_out)
    return Snapshot(top, destination, commit=None, dirty=False)


def describe_checkout(folder: Path, ignoring: Sequence[Path]) -> tuple[str | None, bool]:
    """The commit that a folder is at, and whether it has uncommitted changes."""
    checkout = Checkout.holding(folder)
    return (checkout.commit_of("HEAD"), checkout.has_changes(ignoring)) if checkout else (None, False)


def _tracks_project(checkout: Checkout, source: Path) -> bool:
    return source.is_relative_to(checkout.top) and checkout.ask("check-ignore", "--", source) is None


def _copy_checkout(checkout: Checkout, destination: Path, leave_out: Sequence[Path]) -> None:
    inner = [folder for folder in leave_out if checkout.top in folder.parents]
    for path in checkout.files():
        copy = destination / path.relative_to(checkout.top)
        if any(map(path.is_relative_to, inner)):
            continue
        if path.is_symlink() or path.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            _copy_file(path, copy, checkout.top)
        elif (path / ".git").exists():
            submodule = Checkout(path)
            if commit := submodule.commit_of("HEAD"):
                submodule.clone_without_files(copy, commit)
            _copy_checkout(submodule, copy, leave_out)


def _copy_folder(folder: Path, destination: Path, leave_out: Sequence[Path], top: Path | None = None) -> None:
    destination.mkdir()
    for path in folder.iterdir():
        if path.name in _NEVER_SOURCE or path in leave_out:
            continue
        if path.is_symlink() or path.is_file():
            _copy_file(path, destination / path.name, top or folder)
        elif path.is_dir() and not _is_generated(path):
            _copy_folder(path, destination / path.name, leave_out, top or folder)


def _is_generated(folder: Path) -> bool:
    stale_setuptools_output = folder.name == "build" and any(folder.glob("lib.*"))
    return stale_setuptools_output or any((folder / mark).exists() for mark in _MARKS_OF_GENERATED_FOLDERS)


def _copy_file(path: Path, copy: Path, top: Path) -> None:
    if path.is_symlink() and not path.resolve().is_relative_to(top):  # would dangle in the copy
        copy.symlink_to(path.resolve())
    else:
        shutil.copy2(path, copy, follow_symlinks=False)
