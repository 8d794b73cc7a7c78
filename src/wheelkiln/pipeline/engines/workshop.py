"""What an engine is asked for, and what it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.survey import Survey
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.cuda import default_architectures
from wheelkiln.wheel.repair import Bundling


@dataclass(frozen=True, kw_only=True)
class Order:
    build: Build
    pypi_backend: str
    cache: Cache
    work: Path  # an empty folder, the engine's own
    top: Path  # where a fresh copy of the checkout lies whenever the engine compiles
    source: Path  # the project in that copy
    survey: Survey
    jobs: int
    reuse: bool = True  # object files of earlier builds

    @property
    def builds_gpu_code(self) -> bool:
        return self.survey.needs_nvcc and self.build.target.backend.family in ("cuda", "rocm")

    @property
    def architectures(self) -> tuple[str, ...]:
        return architectures_of(self.build, self.survey)


@dataclass(frozen=True, kw_only=True)
class Workshop:
    compile: Callable[[Path, Log], Path]  # given an empty folder for the wheel
    variables: Mapping[str, str]  # for the repair's tools
    bundling: Bundling | None  # None if the engine repairs the wheel itself
    stand_ins: tuple[str, ...]


def architectures_of(build: Build, survey: Survey) -> tuple[str, ...]:
    """None outside GPU cells, since some projects take the list for a switch."""
    if cuda := build.target.backend.cuda:
        return build.settings.gpu_architectures or (default_architectures(cuda) if survey.needs_nvcc else ())
    return build.settings.gpu_architectures if build.target.backend.family == "rocm" else ()
