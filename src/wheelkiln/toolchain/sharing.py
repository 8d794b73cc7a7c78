"""The wheels in a torch environment, uv's unpacked copies of them, and the files that environments have in common."""

import contextlib
import csv
import filecmp
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.process import check_stop
from wheelkiln.toolchain.files import paths_like

UV_DOWNLOADS = "uv/archive-v*/*"
_SMALLEST_SHARED = 16 << 10


@dataclass(frozen=True)
class UnpackedWheel:
    """What tells one wheel from another, in an environment or in uv's cache."""

    info: str  # the name of its .dist-info
    tags: bytes  # its WHEEL file

    @property
    def is_for_one_python(self) -> bool:
        return bool(re.search(rb"(?m)^Tag: cp\d+-cp", self.tags))


def is_torch_environment(entry: Path) -> bool:
    return "-torch" in entry.name


def site_packages_of(entry: Path) -> Path:
    return next(iter(paths_like(entry, "lib/*/site-packages")), entry / "Lib" / "site-packages")


def wheels_in(folder: Path, pattern: str = ".") -> Iterator[tuple[UnpackedWheel, Path]]:
    """Each wheel that is unpacked in a folder, or in its subfolders that fit a pattern, with its .dist-info."""
    for info in paths_like(folder, f"{pattern}/*.dist-info"):
        with contextlib.suppress(OSError):  # another run is adding or removing it
            yield UnpackedWheel(info.name, (info / "WHEEL").read_bytes()), info


def sizes_in(info: Path) -> dict[str, int]:
    """The size of each file of an unpacked wheel."""
    return {name: int(size) for name, _, size in _record_of(info)}


def _record_of(info: Path) -> list[list[str]]:
    """The name, hash and size of each file that a wheel lists."""
    try:
        rows = csv.reader((info / "RECORD").read_text(encoding="utf-8").splitlines())
        return [row for row in rows if len(row) == 3 and row[2].isdecimal()]
    except (OSError, ValueError, csv.Error):
        return []


def share_files(root: Path, entry: Path, others: Sequence[Path]) -> dict[Path, os.stat_result]:
    """Link a new environment's files, and uv's copies of them, to those of other environments with the same bytes.

    Gives each linked file's status from before the comparison, so that a write since then shows as a change.
    """
    site_packages, places, shared = site_packages_of(entry), list(map(site_packages_of, others)), {}
    downloads = list(wheels_in(root, UV_DOWNLOADS)) if others else []
    for wheel, info in wheels_in(site_packages) if others else ():
        if not wheel.is_for_one_python:  # uv has linked the one download into each environment
            continue
        copies = [found.parent for each, found in downloads if each == wheel]
        hashes = {place: {row[0]: row[1] for row in _record_of(place / wheel.info)} for place in places}
        for name, digest, size in _record_of(info):
            # A .pyc file holds the time of its source, and pruning goes by the links of a .dist-info.
            if int(size) < _SMALLEST_SHARED or name.endswith(".py") or name.startswith(("..", wheel.info)):
                continue
            check_stop()
            # Listed hashes only rule a file out: torch's libraries may differ first after hundreds of megabytes.
            candidates = [place / name for place in places if hashes[place].get(name, digest) == digest]
            with contextlib.suppress(OSError):  # such as a file system without hard links
                if found := _find_twin(site_packages / name, candidates):
                    twin, status = found
                    own = [copy / name for copy in copies if _are_equal(copy / name, site_packages / name)]
                    for file in (site_packages / name, *own):
                        _replace_by_link(file, twin, entry / ".wheelkiln-link")
                        shared[site_packages / name] = status
    return shared


def _find_twin(file: Path, candidates: Sequence[Path]) -> tuple[Path, os.stat_result] | None:
    own, alike = file.lstat(), {}
    for candidate in candidates:
        with contextlib.suppress(OSError):
            status = candidate.lstat()
            if (status.st_size, status.st_mode) == (own.st_size, own.st_mode):
                alike[status.st_ino] = candidate, status
    if own.st_ino in alike:
        return None
    return next((found for found in alike.values() if _are_equal(found[0], file)), None)


def _are_equal(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other) or filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False


def _replace_by_link(file: Path, twin: Path, scratch: Path) -> None:
    scratch.hardlink_to(twin)
    try:
        scratch.replace(file)
    finally:
        scratch.unlink(missing_ok=True)
