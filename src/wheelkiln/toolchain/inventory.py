"""The list of a cached folder's files, by which a change to any of them shows."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from wheelkiln.atomic import replacing

FILE_NAME = ".wheelkiln-inventory"
_CHANGED_BY_USE = ("__pycache__", ".lock", FILE_NAME)


def write_inventory(folder: Path) -> None:
    with replacing(folder / FILE_NAME) as partial:
        partial.write_text(json.dumps(dict(_describe(str(folder), ""))), encoding="utf-8")


def stamp_of(folder: Path) -> int | None:
    """Differs for each filling of a folder. None for one that is not complete."""
    try:
        return (folder / FILE_NAME).stat().st_mtime_ns
    except OSError:
        return None


def changed_files(folder: Path) -> list[Path]:
    """What was changed, added or removed since the inventory was written."""
    try:
        listed = json.loads((folder / FILE_NAME).read_bytes()).items()
        return [
            folder / name for name in sorted({name for name, _ in listed ^ dict(_describe(str(folder), "")).items()})
        ]
    except (OSError, ValueError, AttributeError, TypeError):
        return [folder / FILE_NAME]


def _describe(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in _CHANGED_BY_USE:
                continue
            if entry.is_symlink():
                yield prefix + entry.name, "link"
            elif entry.is_dir():
                yield from _describe(entry.path, f"{prefix}{entry.name}/")
            else:
                status = entry.stat()
                yield prefix + entry.name, f"{status.st_size} {int(status.st_mtime)}"  # archives keep whole seconds
