"""The `rpath` check, and where the Linux loader looks for a binary's libraries."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Finding, subject
from wheelkiln.wheel.binary import Binary

_ABOVE_ENVIRONMENT = ("..",) * 4  # from lib/python3.X/site-packages
_ORIGIN = re.compile(r"\$(?:ORIGIN|\{ORIGIN\})(?=/|$)")


def check_search_paths(wheel: Wheel) -> Iterator[Finding]:
    files = wheel.installed_files
    users_of_foreign = defaultdict(list)
    for binary in wheel.binaries:
        for entry in binary.search_paths:
            if not _ORIGIN.match(entry) or _expand(entry, binary).parts[:4] == _ABOVE_ENVIRONMENT:
                users_of_foreign[entry].append(str(binary.path))
            elif _expand(entry, binary) in files or re.search(r"\.so(\.\d+)*$", entry):
                yield Finding(
                    "rpath",
                    f"{binary.path} searches {entry}, which is a file, so it finds no library there; name its folder",
                )
    for entry, users in users_of_foreign.items():
        yield Finding(
            "rpath",
            f"{subject(users, 'searches')} {entry or 'the current folder'}, so whatever a user's machine has "
            "there gets loaded; keep only entries that start with $ORIGIN and stay in the environment",
        )


def loaders_of(binary: Binary, wheel: Wheel) -> list[Binary]:
    """The binary, and all in the wheel that load it, directly or not."""
    loaders = [binary]
    for loaded in loaders:
        loaders += [other for other in wheel.binaries if loaded.path.name in other.needed and other not in loaders]
    return loaders


def searched_folders(binary: Binary, library: str, wheel: Wheel) -> set[PurePosixPath]:
    """Where a binary finds `library`: on its own path, inherited RPATHs, and those of loaders that loaded it first."""
    return {
        _expand(entry, loader)
        for loader in loaders_of(binary, wheel)
        if library in loader.needed or not (binary.has_runpath or loader.has_runpath)
        for entry in loader.search_paths
        if _ORIGIN.match(entry)
    }


def _expand(entry: str, binary: Binary) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(f"{binary.path.parent}{_ORIGIN.sub('', entry, count=1)}"))
