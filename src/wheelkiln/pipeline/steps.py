"""The steps that the cells of one build share. Each can be repeated, and starts clean when it is."""

import shutil
from pathlib import Path

from wheelkiln.matrix.axes import backend_family
from wheelkiln.matrix.config import Config
from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.engines import provision
from wheelkiln.pipeline.engines.workshop import Order, Workshop
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.pipeline.trail import Trail
from wheelkiln.toolchain.cache import Cache, remove_tree
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.repair import Repair, repair_wheel


class BuildSteps:
    """Each step leaves what the next one needs."""

    _workshop: Workshop
    _compiled: Path
    _repaired: Path

    def __init__(
        self, build: Build, config: Config, snapshot: Snapshot, cache: Cache, work: Path, trail: Trail
    ) -> None:
        self._build = build
        self._config = config
        self._snapshot = snapshot
        self._cache = cache
        self._work = work
        self._trail = trail

    def run(self) -> Path | None:
        """The repaired wheel, or None if a step did not pass."""
        steps = {"provision": self._provision, "compile": self._compile, "repair": self._repair}
        return self._repaired if all(self._trail.take_step(name, action) for name, action in steps.items()) else None

    def _provision(self) -> None:
        top = self._copy_source()
        order = Order(
            build=self._build,
            pypi_backend=self._config.compatibility.pypi_backend(self._build.target),
            cache=self._cache,
            work=self._emptied("engine"),
            top=top,
            source=top / self._config.source.relative_to(self._snapshot.original),
        )
        self._workshop = provision(order, self._trail.log)
        self._trail.add_stand_ins(self._workshop.stand_ins)

    def _compile(self) -> None:
        if (self._work / "compiled").exists():  # an earlier attempt has used the source
            self._copy_source()
        self._compiled = self._workshop.compile(self._emptied("compiled"), self._trail.log)
        self._trail.proof = "built"

    def _repair(self) -> None:
        settings = self._build.settings
        oldest = self._build.oldest_python.replace(".", "")
        repair = Repair(
            label=Label.planned(self._build),
            local_version=settings.local_version,
            python_tags={"cpython": None, "abi3": f"cp{oldest}-abi3", "none": "py3-none"}[settings.python_abi],
            family=backend_family(self._build.target.backend),
            bundling=self._workshop.bundling,
            environment=self._workshop.variables,
            build_folder=self._work,
        )
        self._repaired = repair_wheel(self._compiled, repair, self._emptied("repair"), self._trail.log)

    def _copy_source(self) -> Path:
        return shutil.copytree(self._snapshot.copy, self._emptied("source"), symlinks=True, dirs_exist_ok=True)

    def _emptied(self, name: str) -> Path:
        remove_tree(self._work / name)
        (self._work / name).mkdir()
        return self._work / name
