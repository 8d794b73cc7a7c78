"""Starts an environment's Python: directly, or under Wine for a Windows one on Linux."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.platforms import host_system
from wheelkiln.process import Command, Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.host import driver_folders, join_paths, project_environment, require_linux_host
from wheelkiln.toolchain.wine import Wine, find_wine, running_wine, windows_path


@dataclass(frozen=True)
class Launcher:
    command: Command
    variables: Mapping[str, str]
    cwd: Path  # an empty folder
    wine: Wine | None = None

    def spell(self, path: Path) -> str:
        """A path as this Python knows it."""
        return windows_path(path) if self.wine else str(path)

    def run(self, arguments: Command, log: Log, variables: Mapping[str, str] | None = None, timeout: int = 600) -> None:
        environment = {**self.variables, **(variables or {})}
        log.run([*self.command, "-I", "-u", *arguments], env=environment, cwd=self.cwd, timeout=timeout)


def check_can_launch(os: str) -> None:
    if os == "linux" or host_system() != "windows":
        require_linux_host(f"this host cannot run {os} cells; use x86-64 Linux")
    if os != host_system() and find_wine() is None:
        raise UnavailableError(
            "running a Windows wheel here needs Wine; install it, as in `apt-get install --no-install-recommends "
            "wine wine64` or `dnf install wine`"
        )


def can_launch(os: str) -> bool:
    try:
        check_can_launch(os)
    except UnavailableError:
        return False
    return True


@contextlib.contextmanager
def launch(python: Path, os: str, cache: Cache, work: Path, log: Log) -> Iterator[Launcher]:
    check_can_launch(os)
    (work / "run").mkdir()
    variables = project_environment(work, python.parent)
    if os != host_system() and (wine := find_wine()):
        with running_wine(wine, cache, work, log) as wine_variables:
            yield Launcher([wine.loader, python], wine_variables, work / "run", wine)
    else:
        if drivers := driver_folders():
            variables["LD_LIBRARY_PATH"] = join_paths(*drivers)
        yield Launcher([python], variables, work / "run")
