"""Takes every build of a plan through its steps, whatever happens to the others, and keeps the run record."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.errors import InputError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.pipeline.audit import audit_step
from wheelkiln.pipeline.smoke import SmokeTest, run_smoke_test
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.pipeline.steps import BuildSteps
from wheelkiln.pipeline.trail import Attempt, Trail
from wheelkiln.pipeline.wheelhouse import Wheelhouse, build_key
from wheelkiln.record import Job, RunRecord, write_record
from wheelkiln.release.files import sha256_of
from wheelkiln.toolchain.cache import Cache
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.label import Label


def check_smoke_scripts(plan: Plan) -> None:
    for script in {settings.smoke for settings in plan.cells.values()}:
        if script and not (plan.config.root / script).is_file():
            raise InputError(
                f"the smoke script {plan.config.root / script} does not exist; correct --smoke or the config"
            )


@dataclass(frozen=True, kw_only=True)
class Runner:
    plan: Plan
    partial: bool  # the plan is less than a release
    snapshot: Snapshot
    cache: Cache
    wheelhouse: Wheelhouse
    worth_retrying: Callable[[Path], bool]  # given the failed attempt's log
    reproduce: Callable[[Build, Cell], str | None]

    def build_all(self, *, publish: bool) -> RunRecord:
        record = self._start_record()
        for build in self.plan.builds if publish else ():
            self.wheelhouse.withdraw(build_key(self.plan.config.source, build.id))
        for build in self.plan.builds:
            trail = self._start_trail(build)
            with self.cache.workspace() as work:
                wheel = BuildSteps(build, self.plan.config, self.snapshot, self.cache, work, trail).run()
                passed = wheel is not None and self._prove(wheel, Label.planned(build), build, trail)
                if wheel and passed and publish:
                    self.wheelhouse.publish(wheel, build_key(self.plan.config.source, build.id))
                elif wheel:
                    self.wheelhouse.remove(wheel.name)
                record = self._extend(record, build, trail, wheel if passed else None)
        return record

    def prove_finished(self, wheel: Path, label: Label) -> RunRecord:
        """Audit and smoke-test a wheel that was built elsewhere."""
        record = self._start_record()
        for build in self.plan.builds:
            trail = self._start_trail(build)
            passed = self._prove(wheel, replace(label, backend=build.target.backend), build, trail)
            record = self._extend(record, build, trail, wheel if passed else None)
        return record

    def _prove(self, file: Path, label: Label, build: Build, trail: Trail) -> bool:
        """Whether the wheel passed its audit, and then the smoke test of every cell that must pass."""
        audited: list[Wheel] = []
        if not trail.take_step("audit", lambda: audited.append(audit_step(file, label, build, trail))):
            return False
        endings = []
        for own in trail.split():
            test = self._smoke_test(own.cells[0], build, audited[0])
            if own.take_step("smoke", functools.partial(run_smoke_test, test, self.cache, own)):
                own.end("success")
            elif own.attempts[-1].conclusion == "unavailable" and test.settings.release_proof == "audited":
                own.attempts[-1] = replace(own.attempts[-1], conclusion="success", step=None)  # as the config allows
            trail.attempts += own.attempts
            if not (own.attempts[-1].conclusion == "unavailable" and test.settings.optional):
                endings.append(own.attempts[-1].conclusion)
        return set(endings) == {"success"}

    def _smoke_test(self, cell: Cell, build: Build, wheel: Wheel) -> SmokeTest:
        config, settings = self.plan.config, self.plan.cells[cell]
        return SmokeTest(
            cell=cell,
            wheel=wheel,
            script=self.snapshot.locate((config.root / settings.smoke).resolve()) if settings.smoke else None,
            build_settings=build.settings,
            settings=settings,
            pypi_backend=config.compatibility.pypi_backend(cell),
        )

    def _start_trail(self, build: Build) -> Trail:
        return Trail(build.id, build.cells, self.wheelhouse.logs, self.worth_retrying)

    def _start_record(self) -> RunRecord:
        """Written at once, so that an interrupted run shows its missing cells."""
        planned = tuple(cell.id for cell in self.plan.cells)
        record = RunRecord(
            commit=self.snapshot.commit, dirty=self.snapshot.dirty, partial=self.partial, planned=planned
        )
        self.wheelhouse.prepare(planned)
        write_record(record, self.wheelhouse.record)
        return record

    def _extend(self, record: RunRecord, build: Build, trail: Trail, wheel: Path | None) -> RunRecord:
        digest = sha256_of(wheel) if wheel else None
        attempts = sorted(trail.attempts, key=lambda attempt: build.cells.index(attempt.cell))
        record = replace(
            record, jobs=(*record.jobs, *(self._job(attempt, build, wheel, digest) for attempt in attempts))
        )
        write_record(record, self.wheelhouse.record)
        return record

    def _job(self, attempt: Attempt, build: Build, wheel: Path | None, digest: str | None) -> Job:
        settings = self.plan.cells[attempt.cell]
        passed = attempt.conclusion == "success"
        withheld = "its wheel was withheld: another cell that shares it did not pass"
        return Job(
            name=attempt.cell.id,
            conclusion=attempt.conclusion,
            attempt=attempt.number,
            log=attempt.log,
            axes=attempt.cell.axes,
            proof=attempt.proof,
            step=attempt.step,
            reason=withheld if passed and not wheel else attempt.reason,
            optional=settings.optional,
            wheel=wheel.name if wheel and passed else None,
            wheel_sha256=digest if passed else None,
            stand_ins=attempt.stand_ins,
            settings={
                "engine": build.settings.engine,
                "python-abi": build.settings.python_abi,
                "torch-abi": build.settings.torch_abi,
            },
            reproduce=self.reproduce(build, attempt.cell),
            release_proof=settings.release_proof,
            release_stand_ins=settings.release_stand_ins,
        )
