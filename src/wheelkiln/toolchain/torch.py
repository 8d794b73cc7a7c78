"""Provides a cell's torch in a cached environment: from PyPI, else from PyTorch's index, else a stand-in."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import httpx

from wheelkiln.errors import InputError, StepError
from wheelkiln.matrix.axes import Cell
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.environment import Environment, installer_python, python_of
from wheelkiln.toolchain.launcher import can_launch, launcher_for
from wheelkiln.toolchain.store import stamp_of
from wheelkiln.toolchain.uv import resolve, run_uv

_DEFAULT_INDEX = "https://download.pytorch.org/whl/{backend}"


@dataclass(frozen=True)
class TorchSource:
    backend: str
    index: str | None = None  # None is PyPI


@dataclass(frozen=True)
class InstalledTorch:
    release: str  # 2.10.0
    backend: str

    def __str__(self) -> str:
        return f"{self.release}+{self.backend}"


def read_torch(site_packages: Path) -> InstalledTorch:
    text = (site_packages / "torch" / "version.py").read_text(encoding="utf-8")
    match = re.search(r"^__version__\b.*['\"]([^+'\"]+)\+([\w.]+)", text, re.MULTILINE)
    if match is None:
        raise StepError(f"the torch in {site_packages} does not name its version and backend")
    return InstalledTorch(release=match[1], backend=match[2])


def stand_ins_for(cell: Cell, backend: str) -> tuple[str, ...]:
    """What a record says of a torch with this backend in the cell."""
    if backend == cell.backend:
        return ()
    return (f"the {backend} build of torch {cell.torch} stood in for the {cell.backend} build",)


def choose_source(
    cell: Cell, is_cached: Callable[[TorchSource], bool] = lambda source: False
) -> tuple[TorchSource, str | None]:
    """The source, and why an index that was asked is not it."""
    source, reason = exact_source(cell), None
    if source is not None:
        reason = None if source.index is None or is_cached(source) else why_index_lacks(cell, source.index)
        if reason is None:
            return source, None
    return TorchSource(str(cell.pypi_backend)), reason


def index_template() -> str | None:
    template = os.environ.get("WHEELKILN_TORCH_INDEX") or _DEFAULT_INDEX
    if template.lower() == "off":
        return None
    if not re.match(r"https?://", template) or "{backend}" not in template:
        raise InputError("WHEELKILN_TORCH_INDEX must be `off`, or an http or https URL with {backend} in it")
    return template


def exact_source(cell: Cell) -> TorchSource | None:
    """Where the cell's own torch would be, or None when that is an index and indexes are off."""
    if cell.backend == cell.pypi_backend:
        return TorchSource(cell.backend)
    template = index_template()
    return None if template is None else TorchSource(cell.backend, template.replace("{backend}", cell.backend))


def why_index_lacks(cell: Cell, index: str) -> str | None:
    page, cause = _torch_page(index)
    if cause:
        return f"the {cell.backend} index cannot be read ({cause})"
    wheel = rf"torch-{re.escape(cell.torch)}\.\d+(\+[\w.]+)?(-\d+)?-cp\d+-{cell.cpython_tag}-"
    if re.search(f"{wheel}({cell.platform.tag_pattern})", page):
        return None
    return f"the {cell.backend} index has no torch {cell.torch} for Python {cell.python}"


@functools.cache
def _torch_page(index: str) -> tuple[str, str | None]:
    """The page, or why it cannot be read."""
    try:
        response = httpx.get(f"{index.rstrip('/')}/torch/", follow_redirects=True, timeout=15)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return "", str(error) or type(error).__name__
    return unquote(response.text), None if response.is_success else f"HTTP {response.status_code}"


@dataclass(frozen=True)
class TorchTemplate:
    """Where a cell's torch is kept. Making one installs nothing."""

    cache: Cache
    cell: Cell
    source: TorchSource
    why_stand_in: str | None = None

    @classmethod
    def of(cls, cache: Cache, cell: Cell) -> "TorchTemplate":
        source, reason = choose_source(cell, lambda source: cls(cache, cell, source).is_cached)
        return cls(cache, cell, source, reason)

    @property
    def path(self) -> Path:
        return self.cache.store.path_of(*self._key)

    @property
    def is_cached(self) -> bool:
        return self.cache.store.has(*self._key)

    def check_for_update(self) -> None:
        """Mark the cached torch as outdated if a patch release has come out, and with it each result that used it."""

        def ask() -> None:
            if (stamp := stamp_of(self.path)) is None:
                return
            place = self._environment(python_of(self.cache, self.cell.python)).uv_options
            found = resolve(self.cache, (*place, "--upgrade", "--no-deps", self._requirement), self._index)
            # With no network, a release that was only heard of must not cost the torch that works.
            if found and found.changes and not found.offline:
                self.cache.store.mark_outdated(self.path, stamp)

        self.cache.memo.once(("update", self.path), ask)

    def provide(self, log: Log) -> tuple[Environment, InstalledTorch]:
        """The template itself, which is only to be read and copied."""
        if self.why_stand_in:
            log.warning(self.why_stand_in)
        template = self._environment(installer_python(self.cache, log, self.cell.python))

        def fill(_: Path) -> None:
            self._fill(template, log)

        self.check_for_update()
        self.cache.entry(*self._key, fill)
        torch = read_torch(template.site_packages)
        return replace(template, held=(f"torch=={torch.release}",), torch_index=self.source.index), torch

    @property
    def _key(self) -> tuple[str, object]:
        cell = self.cell
        name = f"py{cell.python}-torch{cell.torch}-{self.source.backend}-{cell.os}"
        return name, (self._requirement, self.source, can_launch(cell.platform), python_of(self.cache, cell.python))

    @property
    def _requirement(self) -> str:
        return f"torch=={self.cell.torch}.*"

    @property
    def _index(self) -> dict[str, str]:
        """The index as a variable, so that no password in its URL reaches the log."""
        return {"UV_INDEX": self.source.index} if self.source.index else {}

    def _environment(self, installer: Path) -> Environment:
        return Environment(self.cache, self.path, self.cell.platform, installer)

    def _fill(self, template: Environment, log: Log) -> None:
        cell, backend = self.cell, self.source.backend
        template.create(log, cell.python)
        log.announce(f"installing torch {cell.torch} ({backend}) for Python {cell.python} on {cell.os}")
        run_uv(self.cache, log, ["pip", "install", *template.uv_options, self._requirement], self._index)
        # torch requires it from Python 3.12 on, and before that counts on `venv` to have put it there.
        metadata = next(template.site_packages.glob("torch-*.dist-info/METADATA")).read_bytes()
        if b"Requires-Dist: setuptools" in metadata and not (template.site_packages / "setuptools").exists():
            run_uv(self.cache, log, ["pip", "install", *template.uv_options, "setuptools"])
        template.place_data_files()
        found = read_torch(template.site_packages)
        if found.backend != backend:
            raise StepError(f"asked for the {backend} build of torch {cell.torch}, but got {found}")
        if can_launch(cell.platform):  # leaves the .pyc files that every copy needs
            launcher = launcher_for(cell.platform)
            with self.cache.workspace() as work, launcher.start(template.python, self.cache, work, log) as python:
                python.run(["-W", "ignore", "-c", "import gc, os; gc.disable(); import torch; os._exit(0)"], log)


def make_torch_environment(
    cache: Cache, log: Log, cell: Cell, path: Path, *, with_own_headers: bool = True
) -> tuple[Environment, InstalledTorch]:
    """A new environment at `path`, and its torch, which may be a stand-in."""
    while True:
        template, torch = TorchTemplate.of(cache, cell).provide(log)
        name = template.path.name
        with cache.locks.holding(name, what=name):
            if stamp_of(template.path) == cache.used.entries[name]:  # else another run has just replaced it
                return template.copy(path, with_own_headers=with_own_headers), torch
