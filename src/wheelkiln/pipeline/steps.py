"""The steps that the cells of one build share. Each can be repeated, and starts clean when it is."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.config import Config
from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.crew import Compilers, Crew
from wheelkiln.pipeline.engines import check_can_build, provision
from wheelkiln.pipeline.engines.workshop import Order, Workshop
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.pipeline.survey import Survey
from wheelkiln.pipeline.trail import Trail
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.files import remove_tree
from wheelkiln.toolchain.torch import TorchTemplate
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.repair import Repair, repair_wheel


@dataclass(kw_only=True)
class BuildSteps:
    """Each step leaves what the next one needs."""

    build: Build
    config: Config
    snapshot: Snapshot
    survey: Survey
    cache: Cache
    crew: Crew
    work: Path
    trail: Trail
    reuse: bool

    def run(self) -> Path | None:
        """The repaired wheel, or None if a step did not pass."""
        if not self.trail.take_step("provision", self._provision):
            return None
        self._fetch_torch_of_other_cells()
        with self.crew.compiling(self._compilers):
            if not self.trail.take_step("compile", self._compile):
                return None
        with self.crew.running_python():
            return self._repaired if self.trail.take_step("repair", self._repair) else None

    @property
    def _compilers(self) -> Compilers:
        with_nvcc = self.survey.has_cuda_sources and self.build.target.backend.family in ("cuda", "rocm")
        return self.crew.compilers_for(self.survey, with_nvcc=with_nvcc)

    def _provision(self) -> None:
        stand_ins = check_can_build(self.build, self.snapshot.locate(self.config.source), self.survey)
        top = self.snapshot.copy_to(self.work / "source")
        order = Order(
            build=self.build,
            pypi_backend=self.config.compatibility.pypi_backend(self.build.target),
            cache=self.cache,
            work=self._emptied("engine"),
            top=top,
            source=top / self.config.source.relative_to(self.snapshot.original),
            survey=self.survey,
            jobs=self._compilers.jobs,
            reuse=self.reuse,
        )
        self._workshop: Workshop = provision(order, self.trail.log)
        self.trail.add_stand_ins([*stand_ins, *self._workshop.stand_ins])

    def _fetch_torch_of_other_cells(self) -> None:
        cache = self.cache.watched()  # the wheel does not depend on them

        def fetch(cell: Cell) -> None:
            template = TorchTemplate.of(cache, cell, self.config.compatibility.pypi_backend(cell))
            if not template.is_cached:
                with cache.workspace() as work:
                    template.provide(Log(work / "log.txt", cell.id))

        for cell in self.build.cells:
            self.crew.fetch_ahead(partial(fetch, cell))

    def _compile(self) -> None:
        if (self.work / "compiled").exists():  # an earlier attempt has used the source, the environment and the home
            self._provision()
        self._compiled: Path = self._workshop.compile(self._emptied("compiled"), self.trail.log)
        self.trail.proof = "built"

    def _repair(self) -> None:
        settings = self.build.settings
        python = f"cp{self.build.oldest_python.replace('.', '').removesuffix('t')}"
        repair = Repair(
            label=Label.planned(self.build),
            local_version=settings.local_version,
            python_tags={"cpython": python, "abi3": f"{python}-abi3", "none": "py3-none"}[settings.python_abi],
            family=self.build.target.backend.family,
            bundling=self._workshop.bundling,
            environment=self._workshop.variables,
            build_folder=self.work,
        )
        self._repaired: Path = repair_wheel(self._compiled, repair, self._emptied("repair"), self.trail.log)

    def _emptied(self, name: str) -> Path:
        remove_tree(self.work / name)
        (self.work / name).mkdir()
        return self.work / name
