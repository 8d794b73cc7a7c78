"""Takes one build to an audited wheel and starts its cells' smoke tests, reusing each result that still holds.

The steps are imported when they are taken, which spares a run that reuses everything a third of its time.
"""

import contextlib
import functools
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.digest import sha256_of
from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.pipeline.crew import Crew
from wheelkiln.pipeline.inputs import build_result_key, one_cell_of_each_torch, smoke_result_key
from wheelkiln.pipeline.results import Result, find_result, forget_result, keep_result
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.pipeline.survey import Survey, survey_project
from wheelkiln.pipeline.trail import Trail
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.host import gpu_families
from wheelkiln.toolchain.torch import TorchTemplate
from wheelkiln.wheel.label import Label

# Python can deadlock when one thread imports a package while another imports a module in it.
_importing = threading.Lock()


@dataclass(frozen=True)
class Candidate:
    """A wheel that passed its audit."""

    file: Path
    sha256: str
    tests: Sequence["Future[Trail]"] = ()


@dataclass(frozen=True)
class Prover:
    plan: Plan
    snapshot: Snapshot
    cache: Cache
    crew: Crew
    wheels: Path  # a folder that outlasts the tests
    reuse: bool
    keep: bool

    def ask_for_torch_updates(self) -> None:
        """All at once, since every result's key waits for one of the answers. A failure shows where that is needed."""

        def ask(cell: Cell) -> None:
            TorchTemplate.of(self.cache, cell, self._pypi_backend(cell)).check_for_update()

        for cell in {(cell.python, cell.torch, cell.os): cell for cell in self.plan.cells}.values():
            self.crew.start_test(functools.partial(ask, cell))

    def start_build(self, build: Build, trail: Trail) -> "Future[Candidate | None]":
        def task() -> Candidate | None:
            file = self._audited_wheel(build, trail)
            return self._start_tests(file, build, trail) if file else None

        return self.crew.start_build(task)

    def start_proof(self, file: Path, label: Label, build: Build, trail: Trail) -> Candidate | None:
        label = replace(label, backend=build.target.backend)
        passed = self._audit(file, label, build, trail, self.cache, Survey())
        return self._start_tests(file, build, trail) if passed else None

    def _audited_wheel(self, build: Build, trail: Trail) -> Path | None:
        key = build_result_key(self.plan, build, self.snapshot, self.cache)
        folder = self.wheels / build.id
        folder.mkdir()
        if (result := self._find(key, folder)) and result.wheel:
            trail.reuse(result, "an earlier build")
            return result.wheel
        with _importing:
            from wheelkiln.pipeline.steps import BuildSteps

        cache, config = self.cache.watched(), self.plan.config
        source = self.snapshot.locate(config.source)
        survey = cache.once(("survey", source), lambda: survey_project(source))
        with cache.workspace() as work:
            steps = BuildSteps(
                build=build,
                config=config,
                snapshot=self.snapshot,
                survey=survey,
                cache=cache,
                crew=self.crew,
                work=work,
                trail=trail,
                reuse=self.reuse,
            )
            repaired = steps.run()
            file = repaired and repaired.rename(folder / repaired.name)
        if not file or not self._audit(file, Label.planned(build), build, trail, cache, survey):
            return None
        if key:
            keep_result(cache, key, trail.as_result(file), cache.used)
        return file

    def _audit(self, file: Path, label: Label, build: Build, trail: Trail, cache: Cache, survey: Survey) -> bool:
        with _importing:
            from wheelkiln.pipeline.audit import audit_step
            from wheelkiln.wheel.audit.model import TargetTorch

        def audit() -> None:
            torches = []
            for cell in one_cell_of_each_torch(build):
                with contextlib.suppress(UnavailableError):  # which that cell's smoke test reports
                    template, torch = TorchTemplate.of(cache, cell, self._pypi_backend(cell)).provide(trail.log)
                    libraries = template.site_packages / "torch" / "lib"
                    torches.append(TargetTorch(str(torch), libraries, torch.backend != cell.backend))
            wheel = audit_step(file, label, build, trail, torches, survey)
            cache.once(("wheel", file), lambda: wheel)

        return trail.take_step("audit", audit)

    def _start_tests(self, file: Path, build: Build, trail: Trail) -> Candidate:
        candidate = Candidate(file, sha256_of(file))
        tasks = [functools.partial(self._test, candidate, build, own) for own in trail.split()]
        return replace(candidate, tests=[self.crew.start_test(task) for task in tasks])

    def _test(self, candidate: Candidate, build: Build, trail: Trail) -> Trail:
        (cell,) = trail.cells
        settings, cache = self.plan.cells[cell], self.cache.watched()
        script = self.snapshot.locate((self.plan.config.root / settings.smoke).resolve()) if settings.smoke else None
        identity = (candidate.file.name, candidate.sha256)
        key = smoke_result_key(self.plan, build, cell, identity, script, self.snapshot, cache) if self.keep else None
        if result := self._find(key, self.wheels):
            trail.reuse(result, "an earlier smoke test")
            trail.end("success")
            return trail

        with _importing:
            from wheelkiln.pipeline.smoke.step import SmokeTest, run_smoke_test
            from wheelkiln.wheel.archive import read_wheel

        def smoke() -> None:
            wheel = cache.once(("wheel", candidate.file), lambda: read_wheel(candidate.file))
            test = SmokeTest(
                cell=cell,
                wheel=wheel,
                script=script,
                build_settings=build.settings,
                settings=settings,
                pypi_backend=self._pypi_backend(cell),
                snapshot=self.snapshot,
                may_be_kept=key is not None,
            )
            run_smoke_test(test, cache, trail)

        log_from = trail.log.path.stat().st_size
        with self.crew.running_python(on_gpu=cell.backend.family in gpu_families()):
            passed = trail.take_step("smoke", smoke)
        if passed:
            if key and not trail.attempts:  # a pass after a failure must not hide that the test is flaky
                keep_result(cache, key, trail.as_result(log_from=log_from), cache.used)
            trail.end("success")
        return trail

    def _find(self, key: str | None, folder: Path) -> Result | None:
        result = find_result(self.cache, key, folder) if key and self.reuse else None
        if key and not result:  # if the steps fail now, no earlier pass may come back
            forget_result(self.cache, key)
        return result

    def _pypi_backend(self, cell: Cell) -> str:
        return self.plan.config.compatibility.pypi_backend(cell)
