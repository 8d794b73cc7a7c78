"""A job's attempts at one commit, and the failures of each."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from wheelkiln.record import FAILED, OUT_OF_TIME, Conclusion, Job, RunRecord
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.logs import Rules, find_failures, mask_secrets
from wheelkiln.triage.suite import failures_of, without_interrupted

# Failures that the record shows and the log does not. Their line is 0.
NO_LOG = Failure(text="The job left no log", line=0, category="no-log", identity="<no log>", vague=True)
SILENT = Failure(text="The log does not say why", line=0, category="unknown", identity="<silent>", vague=True)
TIMED_OUT = Failure(text="The job timed out", line=0, category="timeout", identity="<timed out>", vague=True)
# It takes the place of the log's time-out, so that it never equals, or excuses, a step that hung.
DEADLINE = Failure(text=OUT_OF_TIME.capitalize(), line=0, category="timeout", identity="<deadline>", vague=True)


@dataclass(frozen=True)
class Attempts:
    """The entries of one name. Entries that share an attempt number are not reruns of each other."""

    entries: tuple[Job, ...]

    @property
    def last(self) -> tuple[Job, ...]:
        return tuple(job for job in self.entries if job.attempt == self.entries[-1].attempt)

    @property
    def failed(self) -> tuple[Job, ...]:
        return tuple(job for job in self.entries if job.conclusion in FAILED)

    @property
    def last_pass(self) -> int:
        """The number of the last attempt that passed, or 0."""
        return max((job.attempt for job in self.entries if job.passed), default=0)

    @property
    def failed_since_last_pass(self) -> tuple[Job, ...]:
        last_pass = self.last_pass
        return tuple(job for job in self.failed if job.attempt > last_pass)

    def before(self, job: Job) -> "Attempts":
        return Attempts(tuple(entry for entry in self.entries if entry.attempt < job.attempt))

    def passed_or_failed(self) -> "Attempts":
        return Attempts(tuple(entry for entry in self.entries if entry.conclusion in {Conclusion.SUCCESS, *FAILED}))

    def comparable_with(self, job: Job) -> "Attempts":
        return Attempts(tuple(entry for entry in self.entries if entry.settings == job.settings))


NO_ATTEMPTS = Attempts(())


def group_attempts(record: RunRecord) -> dict[str, Attempts]:
    entries: defaultdict[str, list[Job]] = defaultdict(list)
    # Sorted by content too, so that the order of the record cannot matter.
    for job in sorted(record.jobs, key=lambda job: (job.name, job.attempt, job.conclusion, str(job.log))):
        entries[job.name].append(job)
    return {name: Attempts(tuple(jobs)) for name, jobs in entries.items()}


def telling(failures: Iterable[Failure]) -> tuple[Failure, ...]:
    """Keep the failures that need an excuse: all but bare exit codes and their like. A time-out needs one too."""
    return tuple(
        each for each in failures if not each.vague or each.identity in (TIMED_OUT.identity, DEADLINE.identity)
    )


def says_why(failures: Iterable[Failure]) -> bool:
    return any(not failure.vague for failure in failures)


def identities(failures: Iterable[Failure]) -> frozenset[str]:
    return frozenset(failure.identity for failure in failures)


class FailureReader:
    """Reads each log once, and only when a verdict depends on it."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._find = cache(partial(find_failures, rules=rules))

    def read(self, job: Job, base_log: Path | None = None, *, base_passed: bool = False) -> tuple[Failure, ...]:
        """Read the failures of a failed attempt. There is always at least one.

        A suite's come from the record. The log adds only what went wrong beyond its tests.
        """
        suite = job.suite
        if job.is_out_of_time:
            return self._read_stopped(job, telling(self._read_log(job, base_log, base_passed)))
        if suite is None or not (suite.failed or suite.problem):
            return self._read_log(job, base_log, base_passed)
        tests = tuple(failures_of(suite, self._rules))
        if not suite.problem:
            return tests
        others = tuple(
            each for each in telling(self._read_log(job, base_log, base_passed)) if not (each.test and tests)
        )
        if says_why(others):
            return (*tests, *others)
        problem = Failure(text=mask_secrets(suite.problem), line=0, category="test", identity=f"<{suite.problem}>")
        return (*tests, problem, *others)

    def _read_stopped(self, job: Job, logged: tuple[Failure, ...]) -> tuple[Failure, ...]:
        """List what had failed before the deadline stopped an attempt, and then the deadline."""
        stop = [each for each in logged if each is TIMED_OUT or each.text.startswith("[wheelkiln] timed out")]
        tests = tuple(failures_of(without_interrupted(job.suite), self._rules)) if job.suite else ()
        others = (each for each in logged if each not in stop and not (each.test and tests))
        return (*tests, *others, replace(DEADLINE, line=stop[-1].line if stop else 0))

    def _read_log(self, job: Job, base_log: Path | None, base_passed: bool) -> tuple[Failure, ...]:
        if job.log is None:
            return (TIMED_OUT, NO_LOG) if job.conclusion == Conclusion.TIMED_OUT else (NO_LOG,)
        found = self._find(job.log, base_log=base_log, base_passed=base_passed)
        log_shows_time_out = any(each.category == TIMED_OUT.category for each in telling(found))
        if job.conclusion == Conclusion.TIMED_OUT and not log_shows_time_out:
            return (*telling(found), TIMED_OUT)
        return found or (SILENT,)

    def read_all(self, jobs: Iterable[Job]) -> tuple[Failure, ...]:
        return tuple(failure for job in jobs for failure in self.read(job))
