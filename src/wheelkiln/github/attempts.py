"""Finds the attempts that really took place in GitHub's list of a run's jobs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from wheelkiln.github.model import RunJob
from wheelkiln.record import Conclusion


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
    """A partial rerun lists the untouched jobs again. Only another start time shows that one ran again."""
    kept = [jobs[0]]
    for job in jobs[1:]:
        is_copy = (job.started_at, job.conclusion) == (kept[-1].started_at, kept[-1].conclusion)
        if job.conclusion == Conclusion.SKIPPED or not is_copy:
            kept.append(job)
    return kept


def _with_every_namesake(attempts: Iterable[list[RunJob]]) -> list[RunJob]:
    """Jobs that share a name cannot be told apart, so the rerun of one must not hide the failure of another."""
    kept: list[RunJob] = []
    before: list[RunJob] = []
    for jobs in attempts:
        if len(jobs) < len(before):
            jobs = jobs + [replace(job, attempt=jobs[0].attempt) for job in before]
        if {(job.started_at, job.conclusion) for job in jobs} != {(job.started_at, job.conclusion) for job in before}:
            kept += jobs
        before = jobs
    return kept
