"""Copies the folder of a smoke script that lies outside the checkout, so that what one attempt writes is lost."""

import contextlib
import shutil
from collections import deque
from pathlib import Path

# The folder may be /tmp or a home. What lies beyond these limits is linked.
_MOST_ENTRIES = 2000
_MOST_BYTES = 100 << 20


def mirror_script(script: Path, root: Path) -> Path:
    """The script's copy under `root`, in a mirror of its folder."""
    copy = root / script.relative_to(script.anchor)
    copy.parent.mkdir(parents=True)
    shutil.copy2(script, copy)
    mirror_folder(script.parent, root)
    return copy


def mirror_folder(folder: Path, root: Path) -> Path:
    """A folder's copy under `root`. The folders above it hold links, so that `../data` leads where it did."""

    def mirrored(path: Path) -> Path:
        return root / path.relative_to(path.anchor)

    mirrored(folder).mkdir(parents=True, exist_ok=True)
    entries, room = 0, _MOST_BYTES
    folders = deque([folder, *folder.parents])
    while folders:
        for path in _entries_of(folders.popleft()):
            with contextlib.suppress(OSError):  # it is there already, cannot be read, or has just gone
                entries += folder in path.parents
                if folder not in path.parents or entries > _MOST_ENTRIES or path.is_symlink():
                    mirrored(path).symlink_to(path)
                elif path.is_dir() and not root.is_relative_to(path):
                    mirrored(path).mkdir()
                    folders.append(path)
                elif path.is_file() and not mirrored(path).exists() and (size := path.stat().st_size) <= room:
                    shutil.copy2(path, mirrored(path))
                    room -= size
                else:
                    mirrored(path).symlink_to(path)
    return mirrored(folder)


def _entries_of(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []
