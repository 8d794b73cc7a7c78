"""Clean Python environments that hold a cell's torch."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from wheelkiln.errors import StepError
from wheelkiln.matrix.axes import Cell
from wheelkiln.process import Command, Log
from wheelkiln.toolchain.cache import Cache, link_tree
from wheelkiln.toolchain.conda import conda_prefix, remove_compiler_runtime
from wheelkiln.toolchain.host import installer_environment, project_environment
from wheelkiln.toolchain.torch_source import TorchSource, exact_source, why_index_lacks


@dataclass(frozen=True)
class InstalledTorch:
    release: str  # 2.10.0
    backend: str

    def __str__(self) -> str:
        return f"{self.release}+{self.backend}"


@dataclass(frozen=True)
class Environment:
    """A virtual environment for one use."""

    cache: Cache
    path: Path
    torch: InstalledTorch

    @property
    def python(self) -> Path:
        return self.path / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return next(self.path.glob("lib/python*/site-packages"))

    def install(self, requirements: Sequence[str | Path], log: Log) -> None:
        """Install with dependencies. torch is held where it is."""
        if requirements:
            constraints = self.path / "constraints.txt"
            constraints.write_text(f"torch=={self.torch.release}\n", encoding="utf-8")
            options: Command = ["--python", self.python, "--constraints", constraints.as_uri()]
            _uv(self.cache, log, ["pip", "install", *options, "--", *requirements])


def make_environment(cache: Cache, log: Log, cell: Cell, pypi_backend: str, path: Path) -> Environment:
    """A new environment at `path`, as hard links to a cached one. Its torch may be a stand-in: see `torch.backend`."""
    source = _choose_source(cache, log, cell, pypi_backend)
    python = provide_python(cache, log, cell.python)

    def fill(template: Path) -> None:
        log.announce(f"installing torch {cell.torch} ({source.backend}) for Python {cell.python}")
        _uv(cache, log, ["venv", "--relocatable", "--no-project", "--python", python, template])
        # Through the environment, so that no password in the URL reaches the log.
        index = {"UV_INDEX": source.index} if source.index else {}
        _uv(cache, log, ["pip", "install", "--python", template, f"torch=={cell.torch}.*"], index)
        found = _read_torch(template)
        if found.backend != source.backend:
            raise StepError(f"asked for the {source.backend} build of torch {cell.torch}, but got {found}")
        with cache.workspace() as work:  # leaves the .pyc files that every copy needs
            command: Command = [template / "bin" / "python", "-I", "-W", "ignore", "-c", "import torch"]
            log.run(command, env=project_environment(work), cwd=work)

    link_tree(cache.entry(_entry_name(cell, source), source, fill), path)
    return Environment(cache, path, _read_torch(path))


def provide_python(cache: Cache, log: Log, version: str) -> Path:
    number = version.removesuffix("t")
    specs = [f"python={number}", f"python_abi {number}.* *_cp{version.replace('.', '')}"]
    return conda_prefix(cache, log, f"python{version}", specs, finish=remove_compiler_runtime) / "bin" / "python"


def _choose_source(cache: Cache, log: Log, cell: Cell, pypi_backend: str) -> TorchSource:
    source = exact_source(cell, pypi_backend)
    if source is None:
        return TorchSource(pypi_backend)
    if source.index is None or cache.has(_entry_name(cell, source), source):
        return source
    if reason := why_index_lacks(cell, source.index):
        log.warning(f"{reason}, so PyPI's {pypi_backend} build stands in")
        return TorchSource(pypi_backend)
    return source


def _entry_name(cell: Cell, source: TorchSource) -> str:
    return f"py{cell.python}-torch{cell.torch}-{source.backend}-{cell.os}"


def _read_torch(environment: Path) -> InstalledTorch:
    for file in environment.glob("lib/python*/site-packages/torch/version.py"):
        if match := re.search(r"^__version__\b.*['\"]([^+'\"]+)\+([\w.]+)", file.read_text(encoding="utf-8"), re.M):
            return InstalledTorch(release=match[1], backend=match[2])
    raise StepError(f"the torch in {environment} does not name its version and backend")


def _uv(cache: Cache, log: Log, arguments: Command, variables: Mapping[str, str] | None = None) -> None:
    settings = {"UV_CACHE_DIR": str(cache.root / "uv"), "UV_PYTHON_DOWNLOADS": "never"}
    log.run(
        [find_uv_bin(), *arguments], env={**installer_environment(), **settings, **(variables or {})}, cwd=cache.root
    )
