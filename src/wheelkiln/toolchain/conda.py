"""Prefixes of conda-forge packages. No conda is needed on the host."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from wheelkiln.matrix.platforms import Platform, require_host
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.host import installer_environment

GLIBC_FLOOR = "2.28"


def conda_prefix(
    cache: Cache,
    log: Log,
    name: str,
    specs: Sequence[str],
    *,
    platform: Platform | None = None,
    with_headers: bool = False,
    finish: Callable[[Path], None] | None = None,
) -> Path:
    """The cached prefix that holds `specs`. `finish` adjusts a new one; `name` must change when `finish` does.

    `with_headers` adds the headers of what the packages depend on, which conda-forge often keeps apart.
    """
    platform = platform or require_host()
    words = ["--with-headers", *specs] if with_headers else specs

    def fill(prefix: Path) -> None:
        log.announce(f"installing {', '.join(specs)} from conda-forge")
        # In a process of its own, a download has a time limit and stops on Ctrl-C.
        installer = [sys.executable, "-m", "wheelkiln.toolchain.conda_installer"]
        arguments = [str(cache.root / "conda"), str(prefix), platform.conda, GLIBC_FLOOR, *words]
        log.run([*installer, *arguments], env=installer_environment(), cwd=cache.root)
        if finish is not None:
            finish(prefix)

    return cache.entry(name, conda_recipe(words, platform), fill)


def conda_recipe(specs: Sequence[str], platform: Platform) -> tuple[str, ...]:
    return platform.conda, GLIBC_FLOOR, *sorted(specs)
