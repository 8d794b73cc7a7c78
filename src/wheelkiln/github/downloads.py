"""Downloads that never change, kept so that a refresh does not fetch them again."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Downloads:
    root: Path

    def find(self, kind: str, key: object) -> Path | None:
        path = self._path(kind, key)
        return path if path.exists() else None

    def entry(self, kind: str, key: object, fill: Callable[[Path], object]) -> Path:
        """Find an entry, or have `fill` make it, a file or folder, at a given path. It appears whole or not at all."""
        path = self._path(kind, key)
        if not path.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.root) as scratch:
                fill(Path(scratch, "entry"))
                try:
                    Path(scratch, "entry").replace(path)
                except OSError:
                    if not path.exists():  # else another process was faster
                        raise
        os.utime(path)
        return path

    def text(self, kind: str, key: object, fetch: Callable[[], str]) -> str:
        return self.entry(kind, key, lambda path: path.write_bytes(fetch().encode())).read_bytes().decode()

    def remove_unused(self) -> None:
        for path in self.root.glob("*"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _path(self, kind: str, key: object) -> Path:
        return self.root / f"{kind}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:24]}"
