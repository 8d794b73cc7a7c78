"""The cache that all projects and runs share: its place, its parts, and its scratch folders."""

import contextlib
import copy
import os
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from wheelkiln.errors import InputError
from wheelkiln.toolchain.disk import Disk
from wheelkiln.toolchain.files import SET_ASIDE, folders_named, remove_tree
from wheelkiln.toolchain.locks import Locks, Memo
from wheelkiln.toolchain.store import Store


@dataclass
class Usage:
    """What some steps took from the store, package indexes and the host. Their result holds while it is the same."""

    entries: dict[str, int | None] = field(default_factory=dict)  # each folder's name, and its stamp
    resolutions: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)  # uv's arguments, and its answer
    files: dict[str, str] = field(default_factory=dict)  # each use of a path on the host, and its state
    opened: set[Path] = field(default_factory=set)  # those of the paths that were there
    compiled: set[Path] | None = None  # what compilers and linkers read of them, and every archive; None if not traced
    packages: dict[str, str] = field(default_factory=dict)  # the versions in their environment, for the record
    untracked: bool = False  # something whose changes cannot be seen


class Cache:
    def __init__(self, root: Path, objects: Path | None = None) -> None:
        self.root = root
        self.objects = objects or root  # holds what projects' builds made: ccache/, stages/ and results/
        self.locks = Locks(root / "locks")
        self.store = Store(root, self.locks)
        self.disk = Disk(self)
        self.memo = Memo()
        self.used = Usage()

    @classmethod
    def from_environment(cls) -> "Cache":
        root = Path(os.environ.get("WHEELKILN_CACHE") or user_cache_path("wheelkiln", False)).expanduser().resolve()
        if os.pathsep in str(root):
            raise InputError(
                f"the cache {root} has a `{os.pathsep}` in its path, which PATH cannot hold; set WHEELKILN_CACHE"
            )
        objects = Path(os.environ.get("WHEELKILN_OBJECTS") or root).expanduser().resolve()
        for folder in (root / "locks", root / "tools", root / "work", objects / "results"):
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                variable = "WHEELKILN_CACHE" if folder.parent == root else "WHEELKILN_OBJECTS"
                raise InputError(f"cannot keep a cache in {folder.parent}: {error.strerror}; set {variable}") from error
        return cls(root, objects)

    @property
    def folders(self) -> list[Path]:
        """Those that it writes to, which are no source even inside a checkout."""
        return [self.root, self.objects]

    def watched(self) -> "Cache":
        """The same cache, with an empty `used`."""
        view = copy.copy(self)
        view.used = Usage()
        return view

    def entry(self, name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
        """Take a folder from the store, and note its use."""
        with self.disk.taking(self.store.path_of(name, recipe)):
            path, stamp = self.store.provide(name, recipe, fill)
        self.used.entries[path.name] = stamp
        return path

    def results(self) -> list[Path]:
        return folders_named(self.objects / "results", r"[0-9a-f]{32}")

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Path]:
        """A scratch folder that can hold hard links into the store. It is removed afterwards."""
        self.memo.once("swept", self.sweep_workspaces)
        path = self.root / "work" / f"tmp{secrets.token_hex(4)}"
        lock_file = path.with_suffix(".lock")
        with FileLock(lock_file):
            with self.locks.holding("workspaces", what="the cache"):  # which pruning holds
                path.mkdir()
            try:
                yield path
            finally:
                # A later run sweeps what is left. Windows cannot remove an open lock file, and does so on release.
                with contextlib.suppress(OSError):
                    remove_tree(path)
                    lock_file.unlink()

    def sweep_workspaces(self) -> int:
        """Remove what earlier runs could not, such as those that were killed, and count the workspaces in use."""
        for folder in ("results", "tools", "work", "uv/archive-v*", "conda/packages") if os.name == "nt" else ():
            for file in self.root.glob(f"{folder}/{SET_ASIDE}"):
                with contextlib.suppress(OSError):  # it is still loaded
                    file.unlink()
        in_use = 0
        for path in folders_named(self.root / "work", r"tmp[0-9a-f]{8}"):
            try:
                with FileLock(path.with_suffix(".lock"), blocking=False):
                    remove_tree(path)
                path.with_suffix(".lock").unlink(missing_ok=True)
            except Timeout:
                in_use += 1
            except OSError:  # such as another user's files, which must not stop every later run
                continue
        return in_use
