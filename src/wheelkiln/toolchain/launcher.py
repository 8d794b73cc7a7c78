"""The ways to run a cell's Python. To add one, write a class with `Launcher`'s methods, and list it in LAUNCHERS."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.platforms import BinaryFormat, Platform, host_platform
from wheelkiln.process import Command, Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.host import driver_folders, join_paths, project_environment
from wheelkiln.toolchain.wine import Wine, find_wine, running_wine, windows_path


@dataclass(frozen=True)
class Interpreter:
    """A Python that is ready to be run."""

    command: Command
    variables: Mapping[str, str]
    cwd: Path  # an empty folder
    spell: Callable[[Path], str] = str  # gives a path as this Python knows it

    def run(self, arguments: Command, log: Log, variables: Mapping[str, str] | None = None, timeout: int = 600) -> None:
        environment = {**self.variables, **(variables or {})}
        log.run([*self.command, "-I", "-u", *arguments], env=environment, cwd=self.cwd, timeout=timeout)


class Launcher(Protocol):
    def serves(self, platform: Platform, host: Platform) -> bool:
        """Whether it runs that platform's programs on such a host."""

    def check(self) -> tuple[str, ...]:
        """What stands in for the real platform here. Raises UnavailableError if this machine lacks something."""

    def start(
        self, python: Path, cache: Cache, work: Path, log: Log, prefixes: Sequence[Path] = ()
    ) -> contextlib.AbstractContextManager[Interpreter]:
        """Make an environment's Python ready, with the programs and libraries of `prefixes`, until the block ends."""


class Native:
    def serves(self, platform: Platform, host: Platform) -> bool:
        return platform is host

    def check(self) -> tuple[str, ...]:
        return ()

    @contextlib.contextmanager
    def start(
        self, python: Path, cache: Cache, work: Path, log: Log, prefixes: Sequence[Path] = ()
    ) -> Iterator[Interpreter]:
        variables = project_environment(work, python.parent, *(prefix / "bin" for prefix in prefixes))
        if folders := [*driver_folders(), *(prefix / "lib" for prefix in prefixes)]:
            variables["LD_LIBRARY_PATH"] = join_paths(*folders)
        yield Interpreter([python], variables, _empty_folder(work))


class UnderWine:
    def serves(self, platform: Platform, host: Platform) -> bool:
        return platform.binary_format is BinaryFormat.PE and platform.local_host is host

    def check(self) -> tuple[str, ...]:
        return (f"Wine {self._wine.version} stood in for Windows",)

    @contextlib.contextmanager
    def start(
        self, python: Path, cache: Cache, work: Path, log: Log, prefixes: Sequence[Path] = ()
    ) -> Iterator[Interpreter]:
        with running_wine(self._wine, cache, work, log) as variables:
            variables["WINEPATH"] = ";".join(windows_path(prefix / "bin") for prefix in prefixes)
            yield Interpreter([self._wine.loader, python], variables, _empty_folder(work), windows_path)

    @property
    def _wine(self) -> Wine:
        if wine := find_wine():
            return wine
        raise UnavailableError(
            "running a Windows wheel here needs Wine; install it, as in `apt-get install --no-install-recommends "
            "wine wine64` or `dnf install wine`"
        )


LAUNCHERS: tuple[Launcher, ...] = (Native(), UnderWine())


def launcher_for(platform: Platform, host: Platform | None = None) -> Launcher:
    """The first launcher that runs a platform on `host`, which by default is this machine."""
    host = host or host_platform()
    for launcher in LAUNCHERS:
        if host and launcher.serves(platform, host):
            return launcher
    raise UnavailableError(f"this host cannot run {platform.name} cells; use {platform.local_host.title}")


def can_launch(platform: Platform) -> bool:
    try:
        launcher_for(platform).check()
    except UnavailableError:
        return False
    return True


def _empty_folder(work: Path) -> Path:
    (work / "run").mkdir()
    return work / "run"
