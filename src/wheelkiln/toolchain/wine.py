"""The system's Wine, with a prefix and a server that belong to one use alone."""

import contextlib
import ctypes
import functools
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.process import Log, capture
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.files import link_tree
from wheelkiln.toolchain.host import project_environment

# Wine's own versions lack functions that torch calls, so those that come with Python are preferred.
_MICROSOFT_RUNTIME = (
    "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,concrt140,vcomp140"
)
WINE_VARIABLES = {"KMP_AFFINITY": "disabled"}  # Intel's OpenMP cannot read Wine's processor topology
_SETTINGS = {
    "WINEARCH": "win64",
    "WINEDEBUG": "-all",
    # No installer prompts, no crash dialog, and no WMI, whose half-implemented calls abort Python.
    "WINEDLLOVERRIDES": f"mscoree,mshtml,winedbg.exe,winemenubuilder.exe,wbemprox=;{_MICROSOFT_RUNTIME}=n,b",
    **WINE_VARIABLES,
}
_IDLE_SECONDS = 60  # a server that outlives a killed wheelkiln ends by itself after this


@dataclass(frozen=True)
class Wine:
    loader: Path
    server: Path
    version: str


@functools.cache
def find_wine() -> Wine | None:
    loader, server = shutil.which("wine") or shutil.which("wine64"), shutil.which("wineserver")
    if loader is None or server is None:
        return None
    try:
        banner = capture([loader, "--version"], env={"WINEDEBUG": "-all"}, cwd=Path.cwd())
    except StepError:  # a wrapper script whose 64-bit package is missing
        return None
    version = re.search(r"\d+(\.\d+)+", banner)
    return Wine(Path(loader), Path(server), version[0] if version else "of unknown version")


def wine_around() -> str | None:
    """The version of the Wine under which wheelkiln itself runs, if it does."""
    if sys.platform == "win32" and (get_version := getattr(ctypes.CDLL("ntdll"), "wine_get_version", None)):
        get_version.restype = ctypes.c_char_p
        return str(get_version().decode())
    return None


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


@contextlib.contextmanager
def running_wine(wine: Wine, cache: Cache, work: Path, log: Log) -> Iterator[dict[str, str]]:
    """The environment in which to start programs. Every process of this Wine ends with the block."""

    def fill(template: Path) -> None:
        log.announce(f"preparing Wine {wine.version}")
        with _server(wine, template, work, log) as variables:
            log.run([wine.loader, "winecfg", "-v", "win10"], env=variables, cwd=work, timeout=600, quiet=True)

    template = cache.entry("wine", wine, fill)
    prefix = work / "wine"
    link_tree(template, prefix)
    for registry in template.glob("*.reg"):  # the server writes these in place
        (prefix / registry.name).unlink()
        shutil.copyfile(registry, prefix / registry.name)
    with _server(wine, prefix, work, log) as variables:
        yield variables


@contextlib.contextmanager
def _server(wine: Wine, prefix: Path, work: Path, log: Log) -> Iterator[dict[str, str]]:
    prefix.mkdir(exist_ok=True)
    variables = project_environment(work) | _SETTINGS | {"WINEPREFIX": str(prefix)}
    try:
        # The first client starts Wine's services, which would hold its output open for ever.
        log.run([wine.server, f"-p{_IDLE_SECONDS}"], env=variables, cwd=work, quiet=True)
        log.run([wine.loader, "cmd", "/c", "exit"], env=variables, cwd=work, timeout=600, quiet=True)
        yield variables
    finally:
        for option in ("-k", "-w"):
            with contextlib.suppress(StepError):  # the server has already gone
                capture([wine.server, option], env=variables, cwd=work)
