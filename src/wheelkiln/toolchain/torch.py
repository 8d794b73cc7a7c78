"""The cached environment that holds a cell's torch, or its stand-in."""

from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.matrix.axes import Cell
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.environment import Environment, installer_python
from wheelkiln.toolchain.launcher import can_launch, launcher_for
from wheelkiln.toolchain.python import python_of
from wheelkiln.toolchain.store import stamp_of
from wheelkiln.toolchain.torch_source import InstalledTorch, TorchSource, choose_source, read_torch
from wheelkiln.toolchain.uv import resolve, run_uv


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
