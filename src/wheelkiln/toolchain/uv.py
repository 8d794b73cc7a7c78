"""Runs uv, with its cache inside wheelkiln's."""

from collections.abc import Mapping

from uv import find_uv_bin

from wheelkiln.process import Command, Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.host import installer_environment

WINDOWS_WHEELS = ("--python-platform", "x86_64-pc-windows-msvc", "--only-binary", ":all:")


def run_uv(cache: Cache, log: Log, arguments: Command, variables: Mapping[str, str] | None = None) -> None:
    settings = {"UV_CACHE_DIR": str(cache.root / "uv"), "UV_PYTHON_DOWNLOADS": "never", **(variables or {})}
    log.run([find_uv_bin(), *arguments], env=installer_environment() | settings, cwd=cache.root)
