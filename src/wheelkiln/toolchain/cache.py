"""The cache that all projects and runs share."""

import contextlib
import hashlib
import itertools
import os
import re
import secrets
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from wheelkiln.errors import InputError
from wheelkiln.process import POLL_SECONDS, check_stop, progress
from wheelkiln.toolchain.files import remove_download, remove_tree, statuses_under
from wheelkiln.toolchain.inventory import changed_files, stamp_of, write_inventory

T = TypeVar("T")

_OWN_NAMES = {"results": r"[0-9a-f]{32}", "tools": r".+-[0-9a-f]{12}", "work": r"tmp[0-9a-f]{8}"}
UNPACKED_DOWNLOADS = ("uv/archive-v*/*", "conda/packages/*")


@dataclass
class Used:
    """What some steps took from the cache and from package indexes. Their result holds while all of it is the same."""

    entries: dict[str, int | None] = field(default_factory=dict)  # each folder's name, and its stamp
    resolutions: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)  # uv's arguments, and its answer
    files: dict[str, str] = field(default_factory=dict)  # each use of a path on the host, and its state
    untracked: bool = False  # something whose changes cannot be seen


@dataclass(frozen=True)
class Cache:
    root: Path
    used: Used = field(default_factory=Used)
    _outdated: set[tuple[Path, int]] = field(default_factory=set)
    _answers: dict[Hashable, Any] = field(default_factory=dict)
    _thread_locks: dict[Hashable, threading.Lock] = field(default_factory=dict)

    @classmethod
    def from_environment(cls) -> "Cache":
        default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "wheelkiln")
        root = Path(os.environ.get("WHEELKILN_CACHE") or default).expanduser().resolve()
        if os.pathsep in str(root):
            raise InputError(
                f"the cache {root} has a `{os.pathsep}` in its path, which PATH cannot hold; set WHEELKILN_CACHE"
            )
        try:
            for folder in ("locks", "results", "tools", "work"):
                (root / folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot keep a cache in {root}: {error.strerror}; set WHEELKILN_CACHE") from error
        return cls(root)

    def watched(self) -> "Cache":
        """The same cache, with an empty `used`."""
        return replace(self, used=Used())

    def once(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Answers each question once in a run, whichever threads ask it."""
        with self._among_threads(question):
            if question not in self._answers:
                self._answers[question] = answer()
            known: T = self._answers[question]
            return known

    def forget(self, question: Hashable) -> None:
        with self._among_threads(question):
            self._answers.pop(question, None)

    def folders(self, part: str) -> list[Path]:
        """By their names, since WHEELKILN_CACHE may be a folder that holds other things too."""
        found = (self.root / part).iterdir()
        return sorted(path for path in found if re.fullmatch(_OWN_NAMES[part], path.name) and path.is_dir())

    def path_of(self, name: str, recipe: object) -> Path:
        return self.root / "tools" / f"{name}-{_digest(repr((name, recipe)))}"

    def has(self, name: str, recipe: object) -> bool:
        return stamp_of(self.path_of(name, recipe)) is not None

    def mark_outdated(self, entry: Path, stamp: int) -> None:
        """For the rest of this run, that filling of the entry is neither used nor trusted."""
        self._outdated.add((entry, stamp))

    def current_stamp(self, entry: Path) -> int | None:
        stamp = stamp_of(entry)
        return None if (entry, stamp) in self._outdated else stamp

    def entry(self, name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
        """The folder made from `recipe`, filled on first use, and again if it is damaged or outdated.

        Toolchains cannot be moved, so a folder is filled in place and marked complete afterwards.
        """
        path = self.path_of(name, recipe)
        with self.lock(path.name, what=name):
            stamp = stamp_of(path)
            is_whole = stamp is not None and self.once((path, stamp), lambda: self._is_whole(path))
            if not is_whole or self.current_stamp(path) is None:
                self._fill(path, fill)
            self.used.entries[path.name] = stamp_of(path)
            os.utime(path)  # when it was last used
        return path

    def discard_if_changed(self, entry: Path) -> list[Path]:
        """The files of an entry that were changed in place. If there are any, it is made again for its next use."""
        with self.lock(entry.name, what=entry.name):
            changed = changed_files(entry)
            if changed:
                self._remove_downloads_holding(changed)
                self.remove_entry(entry)
            return changed

    @contextlib.contextmanager
    def lock(self, key: str, *, what: str) -> Iterator[None]:
        lock = FileLock(self.root / "locks" / _digest(key))
        with self._among_threads(key):
            for waited in itertools.count():
                with contextlib.suppress(Timeout):
                    lock.acquire(timeout=POLL_SECONDS)
                    break
                check_stop()
                if waited == 2 / POLL_SECONDS:
                    progress.info("waiting for another run that is using %s", what)
            try:
                yield
            finally:
                lock.release()

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Path]:
        """A scratch folder that can hold hard links into the cache. It is removed afterwards."""
        self.once("swept", self.sweep_workspaces)
        path = self.root / "work" / f"tmp{secrets.token_hex(4)}"
        lock_file = path.with_suffix(".lock")
        with FileLock(lock_file):
            with self.lock("workspaces", what="the cache"):  # which pruning holds
                path.mkdir()
            try:
                yield path
            finally:
                # A later run sweeps what is left. Windows cannot remove an open lock file, and does so on release.
                with contextlib.suppress(OSError):
                    remove_tree(path)
                    lock_file.unlink()

    def sweep_workspaces(self) -> int:
        """Remove the workspaces of runs that were killed, and count those in use."""
        in_use = 0
        for path in self.folders("work"):
            try:
                with FileLock(path.with_suffix(".lock"), blocking=False):
                    remove_tree(path)
                path.with_suffix(".lock").unlink(missing_ok=True)
            except Timeout:
                in_use += 1
            except OSError:  # such as another user's files, which must not stop every later run
                continue
        return in_use

    @contextlib.contextmanager
    def _among_threads(self, key: Hashable) -> Iterator[None]:
        lock = self._thread_locks.setdefault(key, threading.Lock())
        while not lock.acquire(timeout=POLL_SECONDS):
            check_stop()
        try:
            yield
        finally:
            lock.release()

    def _fill(self, entry: Path, fill: Callable[[Path], None]) -> None:
        self.remove_entry(entry)
        self.once("downloads checked", self._remove_changed_downloads)
        try:
            fill(entry)
            write_inventory(entry)
        except Exception:
            with contextlib.suppress(OSError):
                self.remove_entry(entry)  # the disk may be full
            raise

    def _remove_changed_downloads(self) -> None:
        """A new entry may share downloads with any other, and its inventory would vouch for a changed file."""
        for other in self.folders("tools"):
            check_stop()
            if (stamp := stamp_of(other)) and (changed := changed_files(other)) and stamp_of(other) == stamp:
                self._remove_downloads_holding(changed)

    def _is_whole(self, entry: Path) -> bool:
        if changed := changed_files(entry):
            progress.info("%s was changed in the cache, so %s is installed again", changed[0].name, entry.name)
            self._remove_downloads_holding(changed)
        return not changed

    def remove_entry(self, entry: Path) -> None:
        for mark in entry.glob(".wheelkiln-*"):  # first, so that a half-removed folder is not taken for whole
            mark.unlink()
        remove_tree(entry)

    def _remove_downloads_holding(self, files: list[Path]) -> None:
        """Through a hard link, a change also reaches the download that the entry would be made from again."""
        statuses = [status for file in files for status in statuses_under(file)]
        inodes = {status.st_ino for status in statuses if status.st_nlink > 1}
        for pattern in UNPACKED_DOWNLOADS if inodes else ():
            for package in filter(Path.is_dir, self.root.glob(pattern)):
                if any(status.st_ino in inodes for status in statuses_under(package)):
                    remove_download(package)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
