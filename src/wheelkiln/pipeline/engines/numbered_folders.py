"""Gives a build backend's temporary folders numbers in place of random names.

A backend may generate and compile sources there. Their paths end up in `__FILE__` and in the names of CUDA's symbols,
so a random one would make each build's objects and wheel differ.

A .pth file starts it in the build's Python, which does not have wheelkiln.
"""

import collections
import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_LENGTH = 8  # of a name's random part


def install(site_packages: Path) -> None:
    shutil.copyfile(__file__, site_packages / "_wheelkiln_folders.py")
    line = "import sys; '_in_process.py' in str(sys.argv[:1]) and __import__('_wheelkiln_folders').start()\n"
    (site_packages / "wheelkiln-folders.pth").write_text(line, encoding="utf-8")


def start() -> None:
    make_random = tempfile.mkdtemp
    numbers: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)

    def mkdtemp(suffix: Any = None, prefix: Any = None, dir: Any = None) -> Any:
        random = make_random(suffix, prefix, dir)  # which chooses the place, and reports a bad one
        if not isinstance(random, str):
            return random
        Path(random).rmdir()
        end = len(random) - len(suffix or "")
        before = random[: end - _LENGTH]
        while True:
            folder = f"{before}{next(numbers[before]):0{_LENGTH}}{random[end:]}"
            with contextlib.suppress(FileExistsError):
                Path(folder).mkdir(0o700)
                return folder

    tempfile.mkdtemp = mkdtemp
