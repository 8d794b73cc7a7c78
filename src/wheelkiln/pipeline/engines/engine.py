"""What an engine is asked, and what it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.backends import Backend
from wheelkiln.matrix.plan import Build
from wheelkiln.matrix.platforms import Platform
from wheelkiln.matrix.settings import package_of
from wheelkiln.pipeline.facts import ProjectFacts
from wheelkiln.process import Log
from wheelkiln.project.setup_script import SetupScript
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.cuda import default_architectures
from wheelkiln.toolchain.libraries import Libraries
from wheelkiln.toolchain.torch import choose_source
from wheelkiln.wheel.repair import Bundling

OBJECTS_LOG = "objects.log"  # in the engine's folder; each compiler adds what it reused or compiled


@dataclass(frozen=True, kw_only=True)
class BuildRequest:
    build: Build
    cache: Cache
    work: Path  # an empty folder, the engine's own
    top: Path  # a fresh copy of the checkout
    root: Path  # where the config's paths start, in that copy
    source: Path  # the project in that copy
    facts: ProjectFacts
    jobs: int
    locks: Path | None = None  # a file through which the compilers of a run's builds share those jobs
    seconds_lost: Callable[[], float] = lambda: 0  # a clock that runs as other builds take their share
    reuse: bool = True  # object files of earlier builds
    makes_sdist: bool = False  # in place of the wheel

    @property
    def builds_gpu_code(self) -> bool:
        backend, facts = self.build.target.backend, self.facts
        return (facts.needs_nvcc or backend.family in facts.kernels) and bool(backend.facts.architectures_variable)

    @property
    def added_requirements(self) -> list[str]:
        """The config's build requirements, and the other packages that setup.py imports without declaring them."""
        own = self.build.settings.build_requires
        named = set(map(package_of, own))
        return [*own, *(each for each in self.facts.undeclared_requirements if package_of(each) not in named)]

    @property
    def before_build(self) -> tuple[str, ...]:
        """The config's commands. The sdist gets none: what they do for one cell would reach every cell, and twice."""
        return () if self.makes_sdist else self.build.settings.before_build

    @property
    def local_version(self) -> str | None:
        return None if self.makes_sdist else self.build.local_version

    @property
    def architectures(self) -> tuple[str, ...]:
        return architectures_of(self.build, self.facts)


@dataclass(frozen=True, kw_only=True)
class BuildEnvironment:
    compile: Callable[[Path, Log], Path]  # given an empty folder for the wheel, or the sdist
    variables: Mapping[str, str]  # for the repair's tools
    bundling: Bundling | None  # None if the engine repairs the wheel itself
    libraries: Libraries
    sdks: tuple[Path, ...] = ()  # the host's, which the build is meant to use
    stand_ins: tuple[str, ...]  # for the cell's torch


class Engine(Protocol):
    def host_for(self, platform: Platform) -> Platform | None:
        """The kind of machine on which it builds for a platform, or None if it cannot build for that."""

    def check(self, build: Build, source: Path, facts: ProjectFacts) -> tuple[str, ...]:
        """What stands in for the cell's compiler here. Raises UnavailableError, and downloads nothing."""

    def provision(self, request: BuildRequest, log: Log) -> BuildEnvironment:
        """Install all that the build needs, and give the means to compile it."""


def check_local_host(platform: Platform) -> None:
    if not ((host := platform.local_host).is_host or platform.is_emulated):
        raise UnavailableError(f"the local engine runs on {host.title}; use such a machine, or `--engine cibuildwheel`")


def check_torch_has_cuda(cell: Cell, source: Path) -> None:
    """Raise UnavailableError if a CUDAExtension would be given a CPU torch as the stand-in."""
    if cell.backend.cuda and "CUDAExtension" in SetupScript(source).text:
        backend = choose_source(cell)[0].backend
        if not Backend(backend).cuda:
            raise UnavailableError(
                f"a CUDAExtension needs a CUDA torch, and only the {backend} build can be had; "
                "set WHEELKILN_TORCH_INDEX to reach one"
            )


def architectures_of(build: Build, facts: ProjectFacts) -> tuple[str, ...]:
    """The GPU architectures to compile for. Other cells get none, since some projects take the list for a switch."""
    backend, chosen = build.target.backend, build.settings.gpu_architectures
    if not chosen and backend.cuda and facts.needs_nvcc:
        return default_architectures(backend.cuda, build.target.platform)
    return chosen if backend.facts.architectures_variable else ()
