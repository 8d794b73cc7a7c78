"""Reads what a workflow's jobs uploaded. None of it is trusted.

build/JOB/ATTEMPT/run.json       from `wheelkiln build`, with its logs and wheels
gpu/JOB/ATTEMPT/WHEEL/run.json   from `wheelkiln smoke`, once for each wheel
"""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from wheelkiln.digest import sha256_of
from wheelkiln.errors import InputError
from wheelkiln.flows.workflow_jobs import WorkflowJob
from wheelkiln.matrix.plan import Plan
from wheelkiln.matrix.settings import CellSettings
from wheelkiln.record import Conclusion, Job, Proof, RunRecord, read_record, short_commit

_ENDINGS = (Conclusion.SUCCESS, Conclusion.UNAVAILABLE, Conclusion.TIMED_OUT, Conclusion.FAILURE)  # the best first

# The entries that share a name and a number, the worst last. They are no reruns of each other.
Entries = list[Job]


@dataclass(frozen=True, kw_only=True)
class JobOutput:
    """One record of one attempt of the workflow run."""

    attempt: int
    folder: Path
    record: RunRecord
    problem: str | None = None  # why it proves nothing; the record is then empty

    def attempts_at(self, cell: str) -> list[Entries]:
        jobs = (job for job in self.record.jobs if job.name == cell)
        ordered = sorted(jobs, key=lambda job: (job.attempt, _ENDINGS.index(job.conclusion)))
        return [list(entries) for _, entries in groupby(ordered, key=lambda job: job.attempt)]


class Results:
    def __init__(self, folder: Path, commit: str | None, plan: Plan) -> None:
        """Expect records of `commit`. Without one, as outside git, they must agree with the first that names one."""
        self._folder = folder.resolve()
        self.commit = commit
        self._settings = {cell.id: settings for cell, settings in plan.cells.items()}

    def of_build_job(self, job: WorkflowJob) -> list[JobOutput]:
        return [self._read(attempt, folder, job, has_wheels=True) for attempt, folder in self._attempts("build", job)]

    def of_gpu_job(self, job: WorkflowJob) -> list[JobOutput]:
        return [
            self._read(attempt, file.parent, job, has_wheels=False)
            for attempt, folder in self._attempts("gpu", job)
            for file in sorted(folder.glob("*/run.json"))
        ]

    def _attempts(self, kind: str, job: WorkflowJob) -> list[tuple[int, Path]]:
        folders = (self._folder / kind / job.id).glob("*")
        return sorted((int(folder.name), folder) for folder in folders if folder.name.isdecimal())

    def _read(self, attempt: int, folder: Path, job: WorkflowJob, *, has_wheels: bool) -> JobOutput:
        try:
            if not (folder / "run.json").resolve().is_relative_to(self._folder):
                raise InputError("it is a link to a file outside the results")
            record = read_record(folder / "run.json")
            self._check_record(record, job)
            if has_wheels:
                _check_wheels(record, folder)
        except InputError as error:
            problem = str(error).replace(str(folder), folder.relative_to(self._folder).as_posix())
            return JobOutput(attempt=attempt, folder=folder, record=RunRecord(), problem=problem)
        jobs = tuple(_held_to(self._settings[entry.name], entry) for entry in record.jobs)
        return JobOutput(attempt=attempt, folder=folder, record=replace(record, jobs=jobs))

    def _check_record(self, record: RunRecord, job: WorkflowJob) -> None:
        self.commit = self.commit or record.commit
        if self.commit and record.commit != self.commit:
            raise InputError(
                f"it is of commit {short_commit(record.commit or 'none')}, not {short_commit(self.commit)}"
            )
        cells = {cell.id for build in job.builds for cell in build.cells}
        if strangers := sorted({entry.name for entry in record.jobs} - cells):
            raise InputError(f"it has {strangers[0]}, which the plan does not give to this job")
        if odd := sorted({entry.conclusion for entry in record.jobs} - set(_ENDINGS)):
            raise InputError(f"it has the conclusion {odd[0]}, which no build or smoke test ends with")


def _held_to(settings: CellSettings, job: Job) -> Job:
    """Give a job the config's allowances in place of its own. A pass with too little proof is none."""
    job = replace(
        job,
        optional=settings.optional,
        release_proof=Proof(settings.release_proof),
        release_stand_ins=settings.release_stand_ins,
    )
    needed = Proof.AUDITED if job.release_proof == Proof.AUDITED else Proof.RAN  # only a release needs a device
    if not job.passed or needed.is_met_by(job.proof):
        return job
    reason = f"Its proof is {job.proof or 'not recorded'}, and the config asks for {needed}."
    return replace(job, conclusion=Conclusion.UNAVAILABLE, reason=reason)


def _check_wheels(record: RunRecord, folder: Path) -> None:
    present = {file.name for file in folder.glob("*.whl") if file.is_file() and not file.is_symlink()}
    for name, sha256 in {(job.wheel, job.wheel_sha256) for job in record.jobs if job.wheel}:
        if name not in present:
            raise InputError(f"its wheel {name} was not uploaded with it")
        if sha256 and sha256 != sha256_of(folder / name):
            raise InputError(f"{name} is not the file that was proven")
