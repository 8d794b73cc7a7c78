"""Adds the licences of bundled libraries to an unpacked wheel, as PEP 639 lays them out."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from wheelkiln.wheel.metadata import edit_headers

_FIRST_WITH_LICENCES = "2.4"


def add_licences(tree: Path, licences: Mapping[str, Path]) -> None:
    """Copy each file to its name under `licenses/bundled`, and list it in METADATA."""
    (dist_info,) = tree.glob("*.dist-info")
    folder = dist_info / "licenses"
    for name, file in licences.items():
        _copy(file, folder / "bundled" / name)

    def edit(headers: list[str]) -> list[str]:
        kept = []
        for header in headers:
            key, _, value = (part.strip() for part in header.partition(":"))
            if key.lower() == "metadata-version" and Version(value) < Version(_FIRST_WITH_LICENCES):
                kept.append(f"{key}: {_FIRST_WITH_LICENCES}")
            elif key.lower() != "license-file" or _put_in_place(value, dist_info):
                kept.append(header)
        return list(dict.fromkeys([*kept, *(f"License-File: bundled/{name}" for name in sorted(licences))]))

    edit_headers(dist_info / "METADATA", edit)


def _put_in_place(name: str, dist_info: Path) -> bool:
    """Move a file of the project's to where the new version demands it. False if it cannot be listed there."""
    place = dist_info / "licenses" / name
    if Path(name).is_absolute() or ".." in Path(name).parts:
        return False
    for old in (dist_info / Path(name).name, dist_info / "license_files" / name):  # of older backends
        if old.is_file() and not place.exists():
            _copy(old, place)
    return place.is_file()


def _copy(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, copy)
