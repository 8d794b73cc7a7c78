"""Measures and prunes the cache."""

import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.files import remove_download, remove_tree, statuses_under
from wheelkiln.toolchain.sharing import is_torch_environment
from wheelkiln.toolchain.store import UNPACKED_DOWNLOADS, stamp_of

_DAY = 24 * 3600
_STORED_LOGS = "github/*-" + "[0-9a-f]" * 24
_BISECTS = "bisect/" + "[0-9a-f]" * 12
_STAGES = "stages/" + "[0-9a-f]" * 64
_OBJECTS = ("ccache/?/?/*", _STAGES, "stages/.partial-*", "stages/notes/*.json")
_MOST_BYTES = 5 << 30  # as ccache's own limit
_OBJECT_PARTS = {
    "results": "built wheels and smoke tests that passed",
    "ccache": "object files",
    "stages": "the output of nvcc's stages, and what preprocessors read and made",
}
_OTHER_PARTS = {
    "uv": "other downloads of Python packages",
    "conda": "other downloads from conda-forge",
    "github": "logs of workflow runs",
    "bisect": "logs and notes of `bisect`",
    "work": "builds and tests that are running",
}


@dataclass(frozen=True)
class Part:
    name: str
    holds: str
    size: int  # in bytes; a file that several parts share counts for the first
    idle_days: int | None = None


def measure(cache: Cache) -> list[Part]:
    seen: set[int] = set()
    parts = [
        Part(f"tools/{entry.name}", _describe(entry), _size(entry, seen), int(_idle_seconds(entry) // _DAY))
        for entry in cache.store.entries()
    ]
    others = {cache.objects / name: holds for name, holds in _OBJECT_PARTS.items()}
    others |= {cache.root / name: holds for name, holds in _OTHER_PARTS.items()}
    return parts + [Part(path.name, holds, _size(path, seen)) for path, holds in others.items() if path.exists()]


def trim(cache: Cache, most_bytes: int = _MOST_BYTES) -> None:
    """Remove the results, and the stages, that were used longest ago, until the rest of each fit."""
    _trim(cache.results, most_bytes, 0)
    _trim(partial(cache.objects.glob, _STAGES), most_bytes, _DAY)  # a stopped build needs its stages to resume


def _trim(find: Callable[[], Iterable[Path]], most_bytes: int, least_idle: float) -> None:
    total = 0
    with contextlib.suppress(OSError):  # there are none, or another run is trimming too
        for item in sorted(find(), key=lambda item: -item.lstat().st_mtime):
            total += _size(item, set())
            if total > most_bytes and _idle_seconds(item) >= least_idle:
                remove_tree(item)


def prune(cache: Cache, days: int) -> None:
    """Remove what has not been used for so long, and downloads as old that nothing links. With 0, everything."""
    with cache.locks.holding("workspaces", what="the cache"):  # so that no run starts meanwhile
        if cache.sweep_workspaces():
            raise StepError(f"a build is using {cache.root}; prune it when that has ended")
        for entry in cache.store.entries():
            if _idle_seconds(entry) >= days * _DAY or stamp_of(entry) is None:
                cache.store.remove(entry)
        files = [item for pattern in (_STORED_LOGS, _BISECTS) for item in cache.root.glob(pattern)]
        files += [item for pattern in _OBJECTS for item in cache.objects.glob(pattern)]
        for item in [*cache.results(), *files]:
            if _idle_seconds(item) >= days * _DAY:
                remove_tree(item)
        for package in [package for pattern in UNPACKED_DOWNLOADS for package in cache.root.glob(pattern)]:
            is_old = package.is_dir() and _idle_seconds(package) >= days * _DAY  # a build's own packages are copied
            own = next(package.glob("*.dist-info"), package)  # a wheel's other files may be shared with other wheels
            if is_old and not any(status.st_nlink > 1 for status in statuses_under(own)):
                remove_download(package)
        for folder in [*cache.root.glob("uv/*-v[0-9]*"), cache.root / "conda" / "repodata"] if days == 0 else ():
            remove_tree(folder)


def _describe(entry: Path) -> str:
    if stamp_of(entry) is None:
        return "an unfinished installation"
    return "a torch environment" if is_torch_environment(entry) else "a toolchain"


def _idle_seconds(path: Path) -> float:
    return max(0, time.time() - path.lstat().st_mtime)


def _size(folder: Path, seen: set[int]) -> int:
    sizes = {status.st_ino: status.st_size for status in statuses_under(folder) if status.st_ino not in seen}
    seen.update(sizes)
    return sum(sizes.values())
