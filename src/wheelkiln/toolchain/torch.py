"""Provides a cell's torch in a cached environment: from PyPI, else from PyTorch's index, else a stand-in."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.errors import OutageError, StepError, UnavailableError
from wheelkiln.matrix.axes import NIGHTLY, Cell, exact_specifier, version_key
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.environment import Environment, installer_python, python_of
from wheelkiln.toolchain.files import replace_text
from wheelkiln.toolchain.launcher import can_launch, launcher_for
from wheelkiln.toolchain.store import stamp_of
from wheelkiln.toolchain.torch_index import Page, index_of, read_page
from wheelkiln.toolchain.uv import resolve, run_uv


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
    """The source, and why an index that was asked is not it. Raises UnavailableError where there is none."""
    source, reason = exact_source(cell), None
    if source is not None:
        reason = None if source.index is None or is_cached(source) else why_index_lacks(cell, source.index)
        if reason is None or (source.index and cell.needs_own_torch and read_page(cell, source.index).is_outage):
            return source, None  # in an outage, the step that installs it fails
    if cell.pypi_backend is None:
        what = "a nightly" if cell.torch == NIGHTLY else "an unconfirmed build"
        remedy = "exclude the cell, or make it optional" if reason else "set it to an index, or unset it"
        raise UnavailableError(
            f"nothing stands in for {what}, and {reason or 'WHEELKILN_TORCH_INDEX is off'}; {remedy}"
        )
    return TorchSource(cell.pypi_backend), reason


def exact_source(cell: Cell) -> TorchSource | None:
    """Where the cell's own torch would be, or None when that is an index and indexes are off."""
    if cell.backend == cell.pypi_backend:
        return TorchSource(cell.backend)
    index = index_of(cell)
    return None if index is None else TorchSource(cell.backend, index)


def why_index_lacks(cell: Cell, index: str) -> str | None:
    page = read_page(cell, index)
    if page.problem:
        return f"the {cell.backend} index cannot be read ({page.problem})"
    if _newest_on(page, cell):
        return None
    torch = "nightly torch of that week" if cell.torch_version == NIGHTLY else f"torch {cell.torch_version}"
    return f"the {cell.backend} index has no {torch} for Python {cell.python} on {cell.os}"


def check_reachable(cell: Cell, source: TorchSource) -> None:
    if source.index and (page := read_page(cell, source.index)).is_outage:
        raise OutageError(f"the {cell.backend} index is out of reach ({page.problem}), and no other torch may stand in")


def _newest_on(page: Page, cell: Cell) -> str | None:
    wanted = rf"{re.escape(cell.torch_version)}(\.\d+)?(\+.*)?"
    return max((each for each in page.versions_for(cell) if re.fullmatch(wanted, each)), key=version_key, default=None)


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
            if not self._requirement.endswith("*") or (stamp := stamp_of(self.path)) is None:
                return
            place = self._environment(python_of(self.cache, self.cell.python, self.cell.platform)).uv_options
            found = resolve(self.cache, (*place, "--upgrade", "--no-deps", self._requirement), self._index)
            # With no network, a release that was only heard of must not cost the torch that works.
            if found and found.changes and not found.offline:
                self.cache.store.mark_outdated(self.path, stamp)

        self.cache.memo.once(("update", self.path), ask)

    def provide(self, log: Log) -> tuple[Environment, InstalledTorch]:
        """The template itself, which is only to be read and copied."""
        if self.why_stand_in:
            log.warning(self.why_stand_in)
        template = self._environment(installer_python(self.cache, log, self.cell.python, self.cell.platform))

        def fill(_: Path) -> None:
            self._fill(template, log)

        self.check_for_update()
        self.cache.entry(*self._key, fill)
        torch = read_torch(template.site_packages)
        return replace(template, held=(f"torch=={torch.release}",), torch_index=self.source.index), torch

    @property
    def _key(self) -> tuple[str, object]:
        cell = self.cell
        name = f"py{cell.python}-torch{cell.torch_version}-{self.source.backend}-{cell.os}"
        python = python_of(self.cache, cell.python, cell.platform)
        return name, (self._requirement, self.source, can_launch(cell.platform), python)

    @property
    def _requirement(self) -> str:
        return f"torch{exact_specifier(self.cell.torch_version)}"

    @property
    def _index(self) -> dict[str, str]:
        """The index as a variable, so that no password in its URL reaches the log."""
        return {"UV_INDEX": self.source.index} if self.source.index else {}

    def _environment(self, installer: Path) -> Environment:
        return Environment(self.cache, self.path, self.cell.platform, installer)

    def _fill(self, template: Environment, log: Log) -> None:
        cell, backend = self.cell, self.source.backend
        check_reachable(cell, self.source)
        # The very build that the index lists. If that index fails now, uv must not settle for PyPI's from its cache.
        listed = self.source.index and _newest_on(read_page(cell, self.source.index), cell)
        requirement = f"torch=={listed}" if listed else self._requirement
        template.create(log, cell.python)
        log.announce(f"installing torch {cell.torch_version} ({backend}) for Python {cell.python} on {cell.os}")
        run_uv(self.cache, log, ["pip", "install", *template.uv_options, requirement], self._index)
        # torch requires it from Python 3.12 on, and before that counts on `venv` to have put it there.
        metadata = next(template.site_packages.glob("torch-*.dist-info/METADATA")).read_bytes()
        if b"Requires-Dist: setuptools" in metadata and not (template.site_packages / "setuptools").exists():
            run_uv(self.cache, log, ["pip", "install", *template.uv_options, "setuptools"])
        template.place_data_files()
        _mend_nvidias_tags(template.site_packages)
        found = read_torch(template.site_packages)
        if found.backend != backend:
            raise StepError(f"asked for the {backend} build of torch {cell.torch}, but got {found}")
        if can_launch(cell.platform):  # leaves the .pyc files that every copy needs
            launcher = launcher_for(cell.platform)
            builds = cell.platform.is_host and (template.site_packages / "setuptools").exists()
            modules = "torch, setuptools.build_meta, setuptools.command.build_ext" if builds else "torch"
            with self.cache.workspace() as work, launcher.start(template.python, self.cache, work, log) as python:
                python.run(["-W", "ignore", "-c", f"import gc, os; gc.disable(); import {modules}; os._exit(0)"], log)


def _mend_nvidias_tags(site_packages: Path) -> None:
    """Some of NVIDIA's wheels say sbsa inside for aarch64, and uv would install those again in every copy."""
    for info in site_packages.glob("nvidia*.dist-info/WHEEL"):
        if "_sbsa" in (text := info.read_text(encoding="utf-8")):
            replace_text(info, text.replace("_sbsa", "_aarch64"))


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
