"""Expands `*` and `?` in the names of files, which the shells of Windows leave to the program."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from wheelkiln.errors import InputError


def expand_wildcards(paths: Iterable[Path]) -> list[Path]:
    return [match for path in paths for match in _matches_of(path)]


def _matches_of(path: Path) -> list[Path]:
    if os.path.lexists(path) or not {"*", "?"} & set(str(path)):
        return [path]
    pattern = str(path).replace("[", "[[]")  # an ordinary character there
    if matches := sorted(glob.glob(pattern)):  # noqa: PTH207, since Path.glob takes no absolute pattern
        return list(map(Path, matches))
    raise InputError(f"no file matches {path}")
