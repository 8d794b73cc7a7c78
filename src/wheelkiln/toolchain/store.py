"""The store of toolchains and torch environments, each in a folder that is named by its recipe.

Toolchains cannot be moved, so a folder is filled in place. An inventory of its files then marks it complete, and shows
any later change.
"""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from wheelkiln.atomic import replacing
from wheelkiln.process import check_stop, progress
from wheelkiln.toolchain.files import WALKING, folders_named, remove_download, remove_tree, statuses_under
from wheelkiln.toolchain.locks import Locks, Memo, short_hash
from wheelkiln.toolchain.sharing import UV_DOWNLOADS, is_torch_environment, share_files

INVENTORY = ".wheelkiln-inventory"
_REFILLED = ".wheelkiln-refilled"
UNPACKED_DOWNLOADS = (UV_DOWNLOADS, "conda/packages/*")
_CHANGED_BY_USE = ("__pycache__", ".lock", INVENTORY)


class Store:
    def __init__(self, root: Path, locks: Locks) -> None:
        self._root, self._locks, self._memo = root, locks, Memo()
        self._outdated: set[tuple[Path, int]] = set()

    def entries(self) -> list[Path]:
        return folders_named(self._root / "tools", r".+-[0-9a-f]{12}")

    def path_of(self, name: str, recipe: object) -> Path:
        return self._root / "tools" / f"{name}-{short_hash(repr((name, recipe)))}"

    def has(self, name: str, recipe: object) -> bool:
        return stamp_of(self.path_of(name, recipe)) is not None

    def mark_outdated(self, entry: Path, stamp: int) -> None:
        """Neither use nor trust that filling of the entry for the rest of this run."""
        self._outdated.add((entry, stamp))

    def current_stamp(self, entry: Path) -> int | None:
        stamp = stamp_of(entry)
        return None if (entry, stamp) in self._outdated else stamp

    def provide(self, name: str, recipe: object, fill: Callable[[Path], None]) -> tuple[Path, int | None]:
        """The folder made from `recipe`, and its stamp. It is filled on first use, and if it is damaged or outdated."""
        path = self.path_of(name, recipe)
        with self._locks.holding(path.name, what=name):
            stamp = stamp_of(path)
            is_whole = stamp is not None and self._memo.once((path, stamp), lambda: self._is_whole(path))
            if not is_whole or self.current_stamp(path) is None:
                self._fill(path, fill, is_refill=stamp is not None)
            os.utime(path)  # when it was last used
            return path, stamp_of(path)

    def discard_if_changed(self, entry: Path) -> list[Path]:
        """The files of an entry that were changed in place. If there are any, it is made again for its next use."""
        with self._locks.holding(entry.name, what=entry.name):
            if changed := _changed_files(entry):
                self._remove_downloads_holding(changed)
                self.remove(entry)
                self._memo = Memo()  # other entries may link the same files
            return changed

    def free(self, entry: Path) -> None:
        """Remove an entry, and the downloads that it alone shows to be changed."""
        with self._locks.holding(entry.name, what=entry.name):
            self._remove_downloads_holding(_changed_files(entry))
            self.remove(entry)

    def remove(self, entry: Path) -> None:
        for mark in entry.glob(".wheelkiln-*"):  # first, so that a half-removed folder is not taken for whole
            mark.unlink()
        remove_tree(entry)

    def _fill(self, entry: Path, fill: Callable[[Path], None], *, is_refill: bool) -> None:
        self.remove(entry)
        self._memo.once("downloads checked", self._remove_changed_downloads)
        try:
            fill(entry)
            if is_refill and (entry / "conda-meta").exists():
                (entry / _REFILLED).touch()
            shared = self._share(entry) if is_torch_environment(entry) else {}
            with replacing(entry / INVENTORY) as partial:
                partial.write_text(json.dumps(_inventory_of(entry) | shared), encoding="utf-8")
        except Exception:
            with contextlib.suppress(OSError):
                self.remove(entry)  # the disk may be full
            raise

    def _share(self, entry: Path) -> dict[str, str]:
        """Store once what a torch environment has in common with others. Gives the inventory of those files."""
        with self._locks.holding("sharing", what="the cache"):  # or two new ones might swap their files
            others = [other for other in self.entries() if is_torch_environment(other) and other != entry]
            shared = share_files(self._root, entry, others)
        return {file.relative_to(entry).as_posix(): _state_of(status) for file, status in shared.items()}

    def _remove_changed_downloads(self) -> None:
        """Remove the downloads that any entry has changed, since a new entry's inventory would vouch for them."""
        for other in self.entries():
            check_stop()
            if (stamp := stamp_of(other)) and (changed := _changed_files(other)) and stamp_of(other) == stamp:
                self._remove_downloads_holding(changed)

    def _is_whole(self, entry: Path) -> bool:
        if changed := _changed_files(entry):
            progress.info("%s was changed in the cache, so %s is installed again", changed[0].name, entry.name)
            self._remove_downloads_holding(changed)
        return not changed

    def _remove_downloads_holding(self, files: list[Path]) -> None:
        """Remove the downloads that a change to these files has reached through a hard link."""
        statuses = [status for file in files for status in statuses_under(file)]
        inodes = {status.st_ino for status in statuses if status.st_nlink > 1}
        for pattern in UNPACKED_DOWNLOADS if inodes else ():
            for package in filter(Path.is_dir, self._root.glob(pattern)):
                if any(status.st_ino in inodes for status in statuses_under(package)):
                    remove_download(package)


def stamp_of(folder: Path) -> int | None:
    """A number that differs for each filling of a folder, or None for one that is not complete."""
    try:
        return (folder / INVENTORY).stat().st_mtime_ns
    except OSError:
        return None


def identity_of(prefix: Path) -> str:
    """A text that is the same for all installations of one recipe that have the same conda packages.

    One that replaces a damaged installation has an identity of its own, so that what the damaged one made is not used.
    """
    packages = sorted(file.stem for file in prefix.glob("conda-meta/*.json"))  # name, version and build
    is_standard = packages and not (prefix / _REFILLED).exists()
    return short_hash(repr((prefix.name, packages if is_standard else stamp_of(prefix))))


def _changed_files(folder: Path) -> list[Path]:
    """What was changed, added or removed since the inventory was written."""
    try:
        listed = json.loads((folder / INVENTORY).read_bytes()).items()
        return [folder / name for name in sorted({name for name, _ in listed ^ _inventory_of(folder).items()})]
    except (OSError, ValueError, AttributeError, TypeError):
        return [folder / INVENTORY]


def _inventory_of(top: Path) -> dict[str, str]:
    inventory, folders = {}, [(str(top), "")]
    with WALKING:
        for folder, prefix in folders:  # which grows
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name in _CHANGED_BY_USE:
                        continue
                    if entry.is_symlink():
                        inventory[prefix + entry.name] = "link"
                    elif entry.is_dir():
                        folders.append((entry.path, f"{prefix}{entry.name}/"))
                    else:  # on Windows, entry.stat misses a write through another link
                        inventory[prefix + entry.name] = _state_of(os.lstat(entry.path))
    return inventory


def _state_of(status: os.stat_result) -> str:
    return f"{status.st_size} {int(status.st_mtime)}"  # archives keep whole seconds
