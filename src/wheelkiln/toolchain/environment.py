"""Clean Python environments, each made for one use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.matrix.axes import Cell, host_os
from wheelkiln.process import Command, Log
from wheelkiln.toolchain.cache import Cache, link_tree
from wheelkiln.toolchain.launcher import can_launch, launch
from wheelkiln.toolchain.python import provide_python
from wheelkiln.toolchain.torch_source import InstalledTorch, TorchSource, choose_source, read_torch
from wheelkiln.toolchain.uv import WINDOWS_WHEELS, run_uv


@dataclass(frozen=True)
class Environment:
    """A virtual environment on Linux. On Windows, a whole copy of CPython."""

    cache: Cache
    path: Path
    os: str
    installer_python: Path  # of the same version, and able to run on this host
    held: tuple[str, ...] = ()  # requirements that no install may change

    @property
    def python(self) -> Path:
        return self.path / ("python.exe" if self.os == "windows" else "bin/python")

    @property
    def site_packages(self) -> Path:
        return next(self.path.glob("Lib/site-packages" if self.os == "windows" else "lib/python*/site-packages"))

    def install(self, requirements: Sequence[str | Path], log: Log, variables: Mapping[str, str] | None = None) -> None:
        if not requirements:
            return
        place: Command = ["--python", self.python]
        if self.os == "windows":
            place = ["--python", self.installer_python, "--target", self.site_packages, *WINDOWS_WHEELS]
        run_uv(self.cache, log, ["pip", "install", *place, "--", *self.held, *requirements], variables)


def make_empty_environment(cache: Cache, log: Log, python: str, path: Path, os: str = "linux") -> Environment:
    environment = Environment(cache, path, os, _installer_python(cache, log, python))
    if os == "windows":
        link_tree(provide_python(cache, log, python, os), path)
    else:
        run_uv(cache, log, ["venv", "--relocatable", "--no-project", "--python", environment.installer_python, path])
    return environment


def make_torch_environment(
    cache: Cache, log: Log, cell: Cell, pypi_backend: str, path: Path
) -> tuple[Environment, InstalledTorch]:
    """A new environment at `path`, as hard links to a cached one, and its torch, which may be a stand-in."""
    runnable = can_launch(cell.os)
    python = _installer_python(cache, log, cell.python)

    def key(source: TorchSource) -> tuple[str, object]:
        return f"py{cell.python}-torch{cell.torch}-{source.backend}-{cell.os}", (source, runnable, python)

    source = choose_source(cell, pypi_backend, log, is_cached=lambda source: cache.has(*key(source)))

    def fill(folder: Path) -> None:
        template = make_empty_environment(cache, log, cell.python, folder, cell.os)
        log.announce(f"installing torch {cell.torch} ({source.backend}) for Python {cell.python} on {cell.os}")
        # Through the environment, so that no password in the URL reaches the log.
        template.install([f"torch=={cell.torch}.*"], log, {"UV_INDEX": source.index} if source.index else None)
        found = read_torch(template.site_packages)
        if found.backend != source.backend:
            raise StepError(f"asked for the {source.backend} build of torch {cell.torch}, but got {found}")
        if runnable:  # leaves the .pyc files that every copy needs
            with cache.workspace() as work, launch(template.python, cell.os, cache, work, log) as launcher:
                launcher.run(["-W", "ignore", "-c", "import torch"], log)

    environment = Environment(cache, path, cell.os, python)
    link_tree(cache.entry(*key(source), fill), path)
    torch = read_torch(environment.site_packages)
    return replace(environment, held=(f"torch=={torch.release}",)), torch


def _installer_python(cache: Cache, log: Log, version: str) -> Path:
    return provide_python(cache, log, version, host_os()) / ("python.exe" if host_os() == "windows" else "bin/python")
