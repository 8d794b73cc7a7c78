"""Takes every build of a plan through its steps, whatever happens to the others, and keeps the run record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.errors import InputError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.pipeline.crew import Crew, result_of
from wheelkiln.pipeline.prover import Candidate, Prover
from wheelkiln.pipeline.results import trim_results
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.pipeline.trail import Attempt, Trail
from wheelkiln.pipeline.wheelhouse import Wheelhouse, build_key
from wheelkiln.record import Built, Conclusion, Job, Proof, RunRecord, write_record
from wheelkiln.release.provenance import planned_tests, settings_of
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.capacity import jobs_asked_for
from wheelkiln.toolchain.torch_source import index_template
from wheelkiln.wheel.label import Label


def check_before_running(plan: Plan) -> None:
    """Refuse bad input while the output folder is still untouched."""
    index_template()
    jobs_asked_for()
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
    reuse: bool = True  # the results of earlier runs

    def build_all(self, *, publish: bool) -> RunRecord:
        record = self._start_record()
        for build in self.plan.builds if publish else ():
            self.wheelhouse.withdraw(build_key(self.plan.config.source, build.id))
        with self.cache.workspace() as wheels, Crew() as crew:
            prover = Prover(self.plan, self.snapshot, self.cache, crew, wheels, self.reuse, keep=True)
            prover.ask_for_torch_updates()
            trails = [self._start_trail(build) for build in self.plan.builds]
            started = [prover.start_build(build, trail) for build, trail in zip(self.plan.builds, trails, strict=True)]
            for build, trail, future in zip(self.plan.builds, trails, started, strict=True):
                candidate = result_of(future)
                passed = candidate is not None and self._passed(candidate, trail, must_run=False)
                if candidate and passed and publish:
                    self.wheelhouse.publish(candidate.file, build_key(self.plan.config.source, build.id))
                elif candidate:
                    self.wheelhouse.remove(candidate.file.name)
                built = Built(commit=record.commit, dirty=record.dirty, settings=settings_of(self.plan, build))
                record = self._extend(record, build, trail, candidate if passed else None, built)
        trim_results(self.cache)
        return record

    def prove_finished(self, wheel: Path, label: Label, origin: Sequence[Job]) -> RunRecord:
        """Audit and smoke-test a wheel that was built elsewhere. `origin` holds the jobs that made it, if known."""
        record, built = self._start_record(), origin[0].built if origin else None
        with self.cache.workspace() as wheels, Crew() as crew:
            prover = Prover(self.plan, self.snapshot, self.cache, crew, wheels, reuse=False, keep=False)
            for build in self.plan.builds:
                trail = self._start_trail(build)
                trail.add_stand_ins(stand_in for job in origin for stand_in in job.stand_ins)
                candidate = prover.start_proof(wheel, label, build, trail)
                passed = candidate is not None and self._passed(candidate, trail, must_run=True)
                record = self._extend(record, build, trail, candidate if passed else None, built)
        return record

    def _passed(self, candidate: Candidate, trail: Trail, *, must_run: bool) -> bool:
        """Waits for the smoke tests. Whether each cell that must pass did."""
        endings = []
        for own in map(result_of, candidate.tests):
            settings = self.plan.cells[own.cells[0]]
            if own.attempts[-1].conclusion == "unavailable" and settings.release_proof == "audited" and not must_run:
                own.attempts[-1] = replace(own.attempts[-1], conclusion="success", step=None)  # as the config allows
            trail.attempts += own.attempts
            if not (own.attempts[-1].conclusion == "unavailable" and settings.optional):
                endings.append(own.attempts[-1].conclusion)
        return set(endings) == {"success"}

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

    def _extend(
        self, record: RunRecord, build: Build, trail: Trail, wheel: Candidate | None, built: Built | None
    ) -> RunRecord:
        attempts = sorted(trail.attempts, key=lambda attempt: build.cells.index(attempt.cell))
        jobs = (self._job(attempt, build, wheel, built) for attempt in attempts)
        record = replace(record, jobs=(*record.jobs, *jobs))
        write_record(record, self.wheelhouse.record)
        return record

    def _job(self, attempt: Attempt, build: Build, wheel: Candidate | None, built: Built | None) -> Job:
        settings = self.plan.cells[attempt.cell]
        passed = attempt.conclusion == "success"
        withheld = "its wheel was withheld: another cell that shares it did not pass"
        return Job(
            name=attempt.cell.id,
            conclusion=Conclusion(attempt.conclusion),
            attempt=attempt.number,
            log=attempt.log,
            axes=attempt.cell.axes,
            proof=Proof(attempt.proof) if attempt.proof else None,
            step=attempt.step,
            reason=withheld if passed and not wheel else attempt.reason,
            optional=settings.optional,
            wheel=wheel.file.name if wheel and passed else None,
            wheel_sha256=wheel.sha256 if wheel and passed else None,
            stand_ins=attempt.stand_ins,
            settings={
                "engine": build.settings.engine,
                "python-abi": build.settings.python_abi,
                "torch-abi": build.settings.torch_abi,
            },
            reproduce=self.reproduce(build, attempt.cell),
            release_proof=Proof(settings.release_proof),
            release_stand_ins=settings.release_stand_ins,
            built=built,
            tested=replace(planned_tests(self.plan, attempt.cell, self.snapshot.locate), passed=attempt.tests_passed),
            warnings=attempt.warnings,
        )
