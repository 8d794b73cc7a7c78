"""The cache that all projects and runs share."""

import contextlib
import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from wheelkiln.errors import InputError
from wheelkiln.process import progress

_COMPLETE = ".wheelkiln-complete"


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def from_environment(cls) -> "Cache":
        default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "wheelkiln")
        root = Path(os.environ.get("WHEELKILN_CACHE") or default).expanduser().resolve()
        try:
            for folder in ("locks", "tools", "work"):
                (root / folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot keep a cache in {root}: {error.strerror}; set WHEELKILN_CACHE") from error
        return cls(root)

    def has(self, name: str, recipe: object) -> bool:
        return (self._path(name, recipe) / _COMPLETE).exists()

    def entry(self, name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
        """The folder made from `recipe`, filled on first use.

        Toolchains cannot be moved, so a folder is filled in place and marked complete afterwards.
        """
        path = self._path(name, recipe)
        with self.lock(path.name, what=name):
            if not (path / _COMPLETE).exists():
                remove_tree(path)
                fill(path)
                (path / _COMPLETE).touch()
        return path

    @contextlib.contextmanager
    def lock(self, key: str, *, what: str) -> Iterator[None]:
        lock = FileLock(self.root / "locks" / _digest(key))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress.info("  waiting for another run that is using %s", what)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Path]:
        """A scratch folder that can hold hard links into the cache. It is removed afterwards."""
        self._remove_abandoned_workspaces()
        path = self.root / "work" / f"tmp{secrets.token_hex(4)}"
        lock_file = path.with_suffix(".lock")
        with FileLock(lock_file):
            path.mkdir()
            try:
                yield path
            finally:
                remove_tree(path)
        lock_file.unlink(missing_ok=True)

    def _remove_abandoned_workspaces(self) -> None:
        for path in filter(Path.is_dir, (self.root / "work").iterdir()):
            with contextlib.suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=False):
                remove_tree(path)

    def _path(self, name: str, recipe: object) -> Path:
        return self.root / "tools" / f"{name}-{_digest(repr(recipe))}"


def remove_tree(path: Path) -> None:
    """Remove a folder if it is there, also where a build left read-only folders in it."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def link_tree(source: Path, destination: Path) -> None:
    """Copy a folder as hard links, or as files where the file system has none."""

    def link(file: str, copy: str) -> None:
        try:
            os.link(file, copy)
        except FileExistsError:
            pass  # the first stays, since writing through a link would change the cache
        except OSError:
            shutil.copy2(file, copy)

    marks = shutil.ignore_patterns(_COMPLETE)
    shutil.copytree(source, destination, symlinks=True, ignore=marks, copy_function=link, dirs_exist_ok=True)


def replace_text(file: Path, text: str) -> None:
    file.unlink()  # it may be a link into the downloads
    file.write_text(text, encoding="utf-8")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
