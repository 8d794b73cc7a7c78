"""The cache's `stages/` folder: for each key a zip file, which is whole or absent."""

import contextlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping

from wheelkiln.wrappers.settings import Settings


def fetch(settings: Settings, key: str) -> dict[str, bytes] | None:
    """The files kept under a key. A damaged entry counts as none."""
    if not settings.reuse:
        return None
    try:
        with zipfile.ZipFile(path := os.path.join(settings.stages, key)) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
            is_whole = archive.comment.decode() == _seal(key, files)
        os.utime(path)  # when it was last used
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return None
    return files if is_whole else None


def keep(settings: Settings, key: str, files: Mapping[str, bytes], *, compress: bool = True) -> bool:
    """Store files under a key, and say whether that worked. A build goes on without."""
    with contextlib.suppress(OSError):
        os.makedirs(settings.stages, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=settings.stages) as folder:
            partial = os.path.join(folder, "entry.tmp")
            method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
            with zipfile.ZipFile(partial, "w", method, compresslevel=1) as archive:
                archive.comment = _seal(key, files).encode()
                for name, content in files.items():
                    archive.writestr(name, content)
            os.replace(partial, os.path.join(settings.stages, key))
        return True
    return False


def drop(settings: Settings, key: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(os.path.join(settings.stages, key))


def _seal(key: str, files: Mapping[str, bytes]) -> str:
    return " ".join([key, *files])
