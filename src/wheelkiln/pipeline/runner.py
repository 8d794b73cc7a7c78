"""Takes every build of a plan through the steps, whatever happens to the others, and keeps the run record."""

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from wheelkiln.digest import sha256_of
from wheelkiln.errors import InputError, WheelkilnError
from wheelkiln.matrix.axes import NIGHTLY, Cell
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.pipeline.attempts import AttemptLog
from wheelkiln.pipeline.engines import engine_for
from wheelkiln.pipeline.facts import ProjectFacts, read_facts
from wheelkiln.pipeline.inputs import build_result_key, smoke_result_key
from wheelkiln.pipeline.objects import note_progress, progress_note
from wheelkiln.pipeline.results import Result, find_result, forget_result, keep_result, result_key
from wheelkiln.pipeline.scheduler import Scheduler, result_of
from wheelkiln.pipeline.sdist import explain_failure
from wheelkiln.pipeline.smoke.suite import check_test_paths
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.pipeline.steps import BUILD_STEPS, CELL_STEPS, SDIST_STEPS, Stage, Task
from wheelkiln.pipeline.wheelhouse import SDIST, WITHHELD, Wheelhouse, build_key
from wheelkiln.process import seconds_to_deadline
from wheelkiln.record import (
    CPU_FOR_INTEL_GPU,
    Built,
    Conclusion,
    Job,
    Proof,
    RunRecord,
    Step,
    Tested,
    Timing,
    write_record,
)
from wheelkiln.release.provenance import planned_tests, recorded_settings
from wheelkiln.release.sdist import read_sdist
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.capacity import jobs_asked_for
from wheelkiln.toolchain.torch import TorchTemplate
from wheelkiln.toolchain.torch_index import index_template
from wheelkiln.toolchain.upkeep import trim
from wheelkiln.toolchain.versions import versions_used
from wheelkiln.wheel.archive import parse_name
from wheelkiln.wheel.label import Label

T = TypeVar("T")


def check_before_running(plan: Plan) -> None:
    """Refuse bad input while the output folder is still untouched."""
    index_template()
    jobs_asked_for()
    seconds_to_deadline()
    for script in {settings.smoke for settings in plan.cells.values()}:
        if script and not (plan.config.root / script).is_file():
            raise InputError(
                f"the smoke script {plan.config.root / script} does not exist; correct --smoke or the config"
            )
    for arguments in {settings.tests for settings in plan.cells.values()}:
        check_test_paths(plan.config.root, arguments)


def sdist_makers(plan: Plan) -> list[Build]:
    """The builds that start from the sdist, in the order in which they try to make it: the quickest engines first."""
    builds = (build for build in plan.builds if build.settings.sdist)
    return sorted(builds, key=lambda build: (not build.target.platform.is_host, build.settings.engine != "local"))


@dataclass(frozen=True)
class FinishedWheel:
    """A wheel that was built elsewhere, and joins the pipeline at the audit."""

    file: Path
    label: Label
    origin: Sequence[Job]  # the jobs that made it, if they are known


@dataclass(frozen=True)
class _AuditedWheel:
    file: Path
    sha256: str
    tests: Sequence["Future[list[Job]]"]


@dataclass(frozen=True, kw_only=True)
class Runner:
    plan: Plan
    partial: bool  # the plan is less than a release
    snapshot: Snapshot
    cache: Cache
    wheelhouse: Wheelhouse
    worth_retrying: Callable[[Path], bool]  # given the failed attempt's log
    reproduce: Callable[[Build, Cell], str | None]
    reuse: bool = True  # the results and object files of earlier runs
    publish: bool = False  # put the wheels that pass into the wheelhouse
    finished: FinishedWheel | None = None
    _ended: set[Cell] = field(default_factory=set, init=False)

    def run(self) -> RunRecord:
        planned = tuple(cell.id for cell in self.plan.cells)
        record = RunRecord(
            commit=self.snapshot.commit,
            parents=self.snapshot.parents,
            dirty=self.snapshot.dirty,
            partial=self.partial,
            planned=planned,
        )
        self.wheelhouse.prepare(planned)
        write_record(record, self.wheelhouse.record)  # at once, so that an interrupted run shows its missing cells
        outputs = {build.id for build in self.plan.builds} | ({SDIST} if sdist_makers(self.plan) else set())
        for output in outputs if self.publish else ():
            self.wheelhouse.withdraw(build_key(self.plan.config.source, output))

        facts = ProjectFacts() if self.finished else read_facts(self.snapshot.locate(self.plan.config.source))
        with self.cache.workspace() as wheels, Scheduler() as scheduler:
            tasks = [self._task(build, facts, scheduler, wheels / build.id) for build in self.plan.builds]
            # All at once, since every result's key waits for one of the answers.
            for cell in {(cell.python, cell.torch, cell.os): cell for cell in self.plan.cells}.values():
                scheduler.start_test(partial(self._check_for_new_torch, cell))
            tasks = tasks if self.finished else self._with_sdist(tasks)
            started = [scheduler.start_build(partial(self._with_lease, self._build, task)) for task in tasks]
            for task, future in zip(tasks, started, strict=True):
                record = replace(record, jobs=(*record.jobs, *self._finish(task, result_of(future))))
                write_record(record, self.wheelhouse.record)
            if self.publish:
                record = self._with_progress(tasks, record)
                write_record(record, self.wheelhouse.record)
            self._publish_sdist(tasks, record)
        trim(self.cache)
        return record

    def _task(self, build: Build, facts: ProjectFacts, scheduler: Scheduler, out: Path) -> Task:
        out.mkdir()
        return Task(
            plan=self.plan,
            build=build,
            label=replace(self.finished.label, backend=build.target.backend) if self.finished else Label.planned(build),
            engine=None if self.finished else engine_for(build),
            snapshot=self.snapshot,
            facts=facts.under(build.settings),
            scheduler=scheduler,
            cache=self.cache,
            reuse=self.reuse,
            attempts=AttemptLog(build.id, build.cells, self.wheelhouse.logs),
            out=out,
            work=out,
        )

    def _with_progress(self, tasks: list[Task], record: RunRecord) -> RunRecord:
        """If the deadline stopped the run, add how far it got to the last attempt of each cell that saves objects."""
        earlier = progress_note(self.cache, self.plan, self.snapshot)
        if not any(job.is_out_of_time for job in record.jobs):
            earlier.remove()
            return record
        progress = note_progress(filter(None, (task.attempts.objects for task in tasks)), earlier)
        saving = {cell.id for task in tasks if task.build.settings.engine == "local" for cell in task.build.cells}
        jobs = list(record.jobs)
        for at in {job.name: at for at, job in enumerate(jobs) if job.name in saving}.values():
            jobs[at] = replace(jobs[at], timing=replace(jobs[at].timing or Timing(), progress=progress))
        return replace(record, jobs=tuple(jobs))

    def _check_for_new_torch(self, cell: Cell) -> None:
        TorchTemplate.of(self.cache, cell).check_for_update()

    def _with_lease(self, action: Callable[[Task], T], task: Task) -> T:
        """Keep each torch that a build or test takes on the disk until it ends."""
        with self.cache.disk.lease(self._needed_torches, task.scheduler.standing_aside):
            return action(task)

    def _needed_torches(self) -> set[Path]:
        def place_of(cell: Cell) -> Path | None:
            with contextlib.suppress(WheelkilnError):  # which that cell's own step reports
                return TorchTemplate.of(self.cache, cell).path
            return None

        cells = (cell for cell in self.plan.cells if cell not in self._ended)
        return set(filter(None, (self.cache.memo.once(("torch", cell), partial(place_of, cell)) for cell in cells)))

    def _with_sdist(self, tasks: list[Task]) -> list[Task]:
        """Make the run's one sdist, and give it to the builds that want it. One that fails to make it ends there."""
        waiting = {task.build.id: task for task in tasks if task.build.settings.sdist}
        for build in sdist_makers(self.plan):
            maker = waiting[build.id]
            made = result_of(maker.scheduler.start_build(partial(self._with_lease, self._make_sdist, maker)))
            if made and made.sdist:
                sdist, source = read_sdist(made.sdist), self.snapshot.locate(self.plan.config.source)
                for task in waiting.values():
                    task.attempts.log.note(f"the source is {sdist.file.name}, made in the environment of {build.id}")
                    task.attempts.explain = partial(explain_failure, sdist, self.snapshot.copy, source)
                return [replace(task, sdist=sdist) if task.build.id in waiting else task for task in tasks]
            del waiting[build.id]
        return tasks

    def _make_sdist(self, task: Task) -> Result | None:
        key = build_result_key(self.plan, task.build, self.snapshot, self.cache)
        return self._reuse_or_take(SDIST_STEPS, task, Result(), key and result_key(SDIST, key), "an earlier sdist")

    def _publish_sdist(self, tasks: list[Task], record: RunRecord) -> None:
        """Put the sdist into the wheelhouse if it gave a wheel, and every cell that must pass with it did."""
        last = {job.name: job for job in record.jobs}
        jobs = [last[cell.id] for build in sdist_makers(self.plan) for cell in build.cells]
        sdist = next((task.sdist for task in tasks if task.sdist), None)
        if (
            sdist
            and self.publish
            and {bool(job.wheel) for job in jobs if not job.is_optional_and_unavailable} == {True}
        ):
            self.wheelhouse.publish(sdist.file, build_key(self.plan.config.source, SDIST))

    def _build(self, task: Task) -> _AuditedWheel | None:
        """Take a build to an audited wheel, and start its cells."""
        if self.finished:
            earlier = (stand_in for job in self.finished.origin for stand_in in job.stand_ins)
            task.attempts.add_stand_ins(each for each in earlier if each != CPU_FOR_INTEL_GPU)
            audit = [stage for stage in BUILD_STEPS if stage.step is Step.AUDIT]
            result = self._take(audit, task, Result(wheel=self.finished.file))
        elif task.build.settings.sdist and not task.sdist:
            return None
        else:
            key = build_result_key(self.plan, task.build, self.snapshot, self.cache)
            key = result_key(key, task.sdist.sha256) if key and task.sdist else key
            result = self._reuse_or_take(BUILD_STEPS, task, Result(), key, "an earlier build")
        if not (result and result.wheel):
            self._ended.update(task.build.cells)
            return None
        sha256, cells = sha256_of(result.wheel), [replace(task, attempts=own) for own in task.attempts.split()]
        test = partial(self._test, built=result, sha256=sha256)
        tests = [task.scheduler.start_test(partial(self._with_lease, test, cell)) for cell in cells]
        return _AuditedWheel(result.wheel, sha256, tests)

    def _test(self, task: Task, built: Result, sha256: str) -> list[Job]:
        """Take one cell through its own steps, and give its attempts."""
        assert built.wheel
        (cell,), wheel, key = task.attempts.cells, (built.wheel.name, sha256), None
        if not self.finished:
            script = self.snapshot.smoke_script(self.plan, cell)
            key = smoke_result_key(self.plan, task.build, cell, wheel, script, self.snapshot, self.cache)
        if result := self._reuse_or_take(CELL_STEPS, task, built, key, "an earlier smoke test"):
            warnings = tuple(dict.fromkeys((*built.warnings, *result.warnings)))
            task.attempts.end(Conclusion.SUCCESS, replace(result, warnings=warnings))
        self._ended.add(cell)
        return task.attempts.ended

    def _reuse_or_take(
        self, stages: Sequence[Stage], task: Task, so_far: Result, key: str | None, what: str
    ) -> Result | None:
        """Reuse the result that is kept under `key`, or else take the steps and keep theirs."""
        attempts, cache = task.attempts, self.cache.watched()
        if key and self.reuse and (found := find_result(cache, key, task.out)) and found.log:
            attempts.log.announce(f"{what} is reused, since none of its inputs has changed")
            attempts.log.append_file(found.log)
            attempts.note_reuse([stage.step for stage in stages], found.objects)
            attempts.stand_ins = tuple(dict.fromkeys((*attempts.stand_ins, *found.stand_ins)))
            attempts.versions = {**found.versions, **attempts.versions} if so_far.wheel else found.versions
            return found
        if key:  # if the steps fail now, no earlier pass may come back
            forget_result(cache, key)
        log_start = attempts.log.size
        result = self._take(stages, replace(task, cache=cache), so_far)
        # A pass after a failure must not hide that the proof is flaky.
        if key and result and not any(job.step == stages[-1].step for job in attempts.ended):
            result = replace(result, stand_ins=attempts.stand_ins, versions=attempts.versions)
            result = replace(result, objects=attempts.objects, log=attempts.log.path, log_start=log_start)
            keep_result(cache, key, result, cache.used)
        return result

    def _take(self, stages: Sequence[Stage], task: Task, so_far: Result) -> Result | None:
        """Take steps in turn, each when the machine has room for it, until one does not pass."""
        self.cache.disk.tidy()
        with self.cache.workspace() as work:
            task, result = replace(task, work=work), so_far
            for stage in stages:
                with stage.takes(task):
                    passed = task.attempts.run(stage.step, partial(_run_noting_versions, stage, task), result)
                    passed = passed or self._retry(stage, task, result)
                if not passed:
                    return None
                result = passed
        return result

    def _retry(self, stage: Stage, task: Task, so_far: Result) -> Result | None:
        """Repeat a failed step once. A compilation that ran out of time would only take as long again."""
        conclusion = task.attempts.ended[-1].conclusion
        if conclusion is Conclusion.UNAVAILABLE or (conclusion, stage.step) == (Conclusion.TIMED_OUT, Step.COMPILE):
            return None
        if task.attempts.met_outage or not seconds_to_deadline() or not self.worth_retrying(task.log.path):
            return None
        self.cache.disk.recover_from(task.log.path)
        task.attempts.start_again(stage.step)
        run = partial(_run_noting_versions, stage, task)
        return task.attempts.run(stage.step, lambda result: run(stage.reset(task, result)), so_far)

    def _finish(self, task: Task, wheel: _AuditedWheel | None) -> list[Job]:
        """Wait for a build's cells, publish its wheel if each that must pass did, and give their jobs."""
        tested = [result_of(test) for test in wheel.tests] if wheel else []
        endings = {
            jobs[-1].conclusion
            for cell, jobs in zip(task.build.cells, tested, strict=False)
            if not (jobs[-1].conclusion is Conclusion.UNAVAILABLE and self.plan.cells[cell].optional)
        }
        proven = wheel if endings == {Conclusion.SUCCESS} else None
        if proven and self.publish:
            self.wheelhouse.publish(proven.file, build_key(self.plan.config.source, task.build.id))
        elif wheel and not self.finished:
            self.wheelhouse.remove(wheel.file.name)
        jobs = [*task.attempts.ended, *(job for own in tested for job in own)]
        return [
            self._describe(job, task, cell, proven) for cell in task.build.cells for job in jobs if job.name == cell.id
        ]

    def _describe(self, job: Job, task: Task, cell: Cell, wheel: _AuditedWheel | None) -> Job:
        """Add to an attempt its wheel, its settings and what was proven."""
        build, sdist = task.build, task.sdist
        if job.conclusion is Conclusion.SUCCESS and wheel:
            job = replace(job, wheel=wheel.file.name, wheel_sha256=wheel.sha256)
        elif job.conclusion is Conclusion.SUCCESS:
            job = replace(job, reason=WITHHELD)
        built = replace(job.built or Built(), commit=self.snapshot.commit, dirty=self.snapshot.dirty)
        built, tested = replace(built, settings=recorded_settings(self.plan, build)), job.tested or Tested()
        if sdist:
            built = replace(built, sdist=sdist.file.name, sdist_sha256=sdist.sha256, sdist_contents=sdist.contents)
        tests = planned_tests(self.plan, build, cell, self.snapshot.locate)
        own, shared = self.plan.cells[cell], build.settings
        settings = {"engine": shared.engine, "python-abi": shared.python_abi, "torch-abi": shared.torch_abi}
        return replace(
            job,
            settings=settings | ({NIGHTLY: cell.nightly} if cell.nightly else {}),
            reproduce=self.reproduce(build, cell),
            optional=own.optional,
            release_proof=Proof(own.release_proof),
            release_stand_ins=own.release_stand_ins,
            built=next((made.built for made in self.finished.origin), None) if self.finished else built,
            tested=replace(tests, passed=tested.passed, suite=tested.suite, versions=tested.versions),
        )


def _run_noting_versions(stage: Stage, task: Task, so_far: Result) -> Result:
    """Take a step. However it ends, note the versions of what it installed, but for the project's own wheel."""
    try:
        return stage.run(task, so_far)
    finally:
        if stage.versions_for:
            own = so_far.wheel and parse_name(so_far.wheel)[0]
            versions = {name: version for name, version in versions_used(task.cache).items() if name != own}
            task.attempts.versions = {**task.attempts.versions, stage.versions_for: versions}
