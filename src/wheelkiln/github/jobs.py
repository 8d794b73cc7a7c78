"""Turns GitHub's jobs into those of a run record: the attempts that really took place, with their logs."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from wheelkiln.github.client import GitHubError, ShortListError
from wheelkiln.github.downloads import Downloads
from wheelkiln.github.model import Run, RunJob
from wheelkiln.github.repository import Repository
from wheelkiln.record import FAILED, Conclusion, Job, short_commit

T = TypeVar("T")

UNFINISHED = (Conclusion.PENDING, Conclusion.ACTION_REQUIRED)

_LARGEST_LOG = 512 * 2**20
_SHORTEST_TIME_LIMIT = 60
_MOST_PLAIN_CANCELLATIONS = 5
_TIME_OUT_ANNOTATION = "exceeded the maximum execution time"


class JobReader:
    """Reads the jobs of any run, and keeps account of what it could not read."""

    def __init__(self, repository: Repository, store: Downloads) -> None:
        self.repository = repository
        self.store = store
        self.notes: list[str] = []
        self.unlisted: list[Job] = []
        self.may_improve = False  # something that is missing now may be there later

    def listed(self, run: Run) -> Iterator[RunJob]:
        """Yield a run's jobs, from the store if it is finished and unchanged. A short list raises at its end."""
        key = run.url, run.attempt, str(run.conclusion), run.updated_at.isoformat(), list(RunJob.__annotations__)
        if kept := self.store.find("all-jobs", key):
            for saved in json.loads(kept.read_bytes()):
                yield RunJob(**saved | {"conclusion": Conclusion(saved["conclusion"])})
            return
        jobs = []
        for job in self.repository.jobs(run):
            jobs.append(job)
            yield job
        if {run.conclusion, *(job.conclusion for job in jobs)}.isdisjoint(UNFINISHED):
            self.store.text("all-jobs", key, lambda: json.dumps([asdict(job) for job in jobs]))

    def as_far_as_listed(self, items: Iterator[T], name: str) -> list[T]:
        """Read a list about the head. If it is short, a pending job called `name` stands for the rest."""
        found = []
        try:
            for item in items:
                found.append(item)
        except ShortListError as error:
            self.note_unlisted(name, error)
        return found

    def note(self, text: str, error: Exception) -> None:
        """Note what an error kept from being read, and remember whether a later try may get it."""
        self.notes.append(text)
        self.may_improve |= isinstance(error, GitHubError) and error.is_transient

    def note_unlisted(self, name: str, error: ShortListError) -> None:
        reason = f"{error}, and the rest may hold a failure."
        self.unlisted.append(Job(name=name, conclusion=Conclusion.PENDING, reason=reason))

    def with_time_outs(
        self, run: Run, jobs: Sequence[RunJob], time_limit: Callable[[str], int | None] = lambda _: None
    ) -> list[RunJob]:
        """Mark the jobs that GitHub stopped at their time limit, and calls cancelled, as timed out.

        The limit in the workflow file shows that for free. An annotation costs a request, and one failure can
        cancel hundreds of jobs, so the longest are asked about first and only until several were not time-outs.
        """
        timed_out = set()
        misses = 0
        for job in sorted(filter(may_have_timed_out, jobs), key=lambda job: -job.seconds):
            if limit := time_limit(job.name):
                is_time_out = job.seconds >= limit
            else:
                is_time_out = misses < _MOST_PLAIN_CANCELLATIONS and self._is_annotated_as_time_out(run, job)
                misses += not is_time_out
            if is_time_out:
                timed_out.add(job.id)
        return [replace(job, conclusion=Conclusion.TIMED_OUT) if job.id in timed_out else job for job in jobs]

    def to_record(self, run: Run, job: RunJob, label: str, needs: Sequence[str] = ()) -> Job:
        entry = Job(
            name=f"{label} / {job.name}",
            conclusion=job.conclusion,
            attempt=job.attempt,
            url=job.url or run.url,
            needs=tuple(f"{label} / {need}" for need in needs),
        )
        if job.conclusion not in FAILED:
            return entry
        try:
            return replace(entry, log=self._log(run, job))
        except GitHubError as error:
            if error.status == 404 and job.conclusion == Conclusion.FAILURE and not job.has_failed_step:
                return entry  # its runner never came, or never reported back
            self.note(f"Logs of `{label}` at {short_commit(run.commit)} {_describe(error)}, and excuse nothing.", error)
            return replace(entry, log=self.silent_log())

    def silent_log(self) -> Path:
        """An empty log, for a failure whose own is out of reach. With none at all, it would pass for a lost runner."""
        return self.store.entry("silent", None, Path.touch)

    def _log(self, run: Run, job: RunJob) -> Path:
        return self.store.entry(
            "log", (run.url, job.id), lambda path: self.repository.download_log(job, path, most_bytes=_LARGEST_LOG)
        )

    def _is_annotated_as_time_out(self, run: Run, job: RunJob) -> bool:
        try:
            text = self.store.text("notes", (run.url, job.id), lambda: json.dumps(self.repository.annotations(job)))
        except GitHubError as error:
            remedy = "; the token needs `checks: read`" if error.status == 403 else ""
            self.notes.append(f"A cancelled job may have timed out, but its annotations cannot be read{remedy}.")
            return False
        return _TIME_OUT_ANNOTATION in text


def may_have_timed_out(job: RunJob) -> bool:
    return job.conclusion == Conclusion.CANCELLED and job.had_runner and job.seconds >= _SHORTEST_TIME_LIMIT


def _describe(error: GitHubError) -> str:
    known = {404: "are missing", 410: "have expired", 413: "are too large to read"}
    return known.get(error.status or 0, f"could not be downloaded ({error.status or 'no answer'})")


def real_attempts(listed: Sequence[RunJob]) -> list[RunJob]:
    last_attempt = max((job.attempt for job in listed), default=1)
    by_name: defaultdict[str, defaultdict[int, list[RunJob]]] = defaultdict(lambda: defaultdict(list))
    for job in sorted({job.id: job for job in listed}.values(), key=lambda job: (job.attempt, job.id)):
        by_name[job.name][job.attempt].append(job)

    found: list[RunJob] = []
    for attempts in by_name.values():
        jobs = [job for namesakes in attempts.values() for job in namesakes]
        if last_attempt not in attempts and all(map(_never_started, jobs)):
            continue  # it stood for a matrix or a called workflow, which a rerun has since expanded
        found += _without_copies(jobs) if len(jobs) == len(attempts) else _with_every_namesake(attempts.values())
    return found


def latest(jobs: Sequence[RunJob]) -> list[RunJob]:
    last = {job.name: job.attempt for job in sorted(jobs, key=lambda job: job.attempt)}
    return [job for job in jobs if job.attempt == last[job.name]]


def _never_started(job: RunJob) -> bool:
    return job.conclusion == Conclusion.SKIPPED or (job.conclusion == Conclusion.CANCELLED and not job.had_runner)


def _without_copies(jobs: Sequence[RunJob]) -> list[RunJob]:
    """Drop the untouched jobs that a partial rerun lists again. Only another start time shows that one ran again."""
    kept = [jobs[0]]
    for job in jobs[1:]:
        is_copy = (job.started_at, job.conclusion) == (kept[-1].started_at, kept[-1].conclusion)
        if job.conclusion == Conclusion.SKIPPED or not is_copy:
            kept.append(job)
    return kept


def _with_every_namesake(attempts: Iterable[list[RunJob]]) -> list[RunJob]:
    """Carry jobs that share a name into each attempt, so that the rerun of one cannot hide the failure of another."""
    kept: list[RunJob] = []
    before: list[RunJob] = []
    for jobs in attempts:
        if len(jobs) < len(before):
            jobs = jobs + [replace(job, attempt=jobs[0].attempt) for job in before]
        if {(job.started_at, job.conclusion) for job in jobs} != {(job.started_at, job.conclusion) for job in before}:
            kept += jobs
        before = jobs
    return kept
