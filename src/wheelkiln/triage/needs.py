"""Follows `needs`: which jobs merely lacked what a failed job should have given them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from wheelkiln.record import Job
from wheelkiln.triage.attempts import NO_LOG, identities, telling
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.hiding import why_hidden
from wheelkiln.triage.judgement import JobResult
from wheelkiln.triage.trunk import Trunk

_WHEEL = r"\S*(?:\.whl|\b(?:dist|wheelhouse)/\*)['\"]?"
_MISSING_INPUT = re.compile(
    "|".join(
        (
            r"\bartifact (?:\S+ )?(?:was )?not found",
            r"(?:unable to|cannot|could not) find (?:an |any )?artifacts?\b",
            r"\bno (?:valid )?artifacts? (?:were )?(?:found|matches)",
            r"(?:\.whl|\b(?:dist|wheelhouse)/\*)['\"]?: no such file",
            rf"(?:no such file or directory|cannot find file \(or expand pattern\)): {_WHEEL}(?!\S)",
            r"\.whl' looks like a filename, but the file does not exist",
            r"\*\.whl'? is not a valid wheel|invalid wheel filename \([^()]*\): '\*'",
        )
    ),
    re.IGNORECASE,
)


def in_order_of_needs(needs: Mapping[str, Collection[str]]) -> Iterator[tuple[str, list[str]]]:
    """Yield each job with its needs, after them. Links in and below a cycle explain nothing and are dropped."""
    links = {name: [need for need in wanted if need in needs and need != name] for name, wanted in needs.items()}
    sorter = TopologicalSorter(links)
    with suppress(CycleError):
        sorter.prepare()
    ordered: set[str] = set()
    while ready := sorter.get_ready():
        yield from ((name, links[name]) for name in ready)
        ordered.update(ready)
        sorter.done(*ready)
    for name in sorted(links.keys() - ordered):
        yield name, [need for need in links[name] if need in ordered]


def blocked_skip(job: Job, needs: Sequence[JobResult]) -> JobResult | None:
    if blocker := _worst_failed(needs):
        return _blocked(job, blocker, "Skipped.")
    for need in sorted(needs, key=lambda need: need.name):
        if need.is_proven_flaky and need.job.attempt > job.attempt:
            reason = f"Skipped when {need.name} failed, and not run since that passed."
            return JobResult(job, "rerun", "blocked", reason, blocked_by=need.name)
    return None


def blocked_failure(
    job: Job, failures: Sequence[Failure], needs: Sequence[JobResult], trunk: Trunk
) -> JobResult | None:
    """The verdict on a job whose every failure is explained by a failed job that it needs."""
    blocker = _worst_failed(needs)
    if blocker is None:
        return None
    told = telling(failures)
    if blocker.gate == "pass" and why_hidden(job, told, trunk.change):
        return None
    unexplained = identities(failure for failure in told if not _is_missing_input(failure))
    if told and not unexplained:
        return _blocked(job, blocker, "Its input is missing.")
    if list(failures) == [NO_LOG]:
        return _blocked(job, blocker, "Left no log.")

    # A bare exit code, or the needed job's own error again, is weaker evidence.
    # It opens the gate only if the job ends the same way on the merge base.
    if not unexplained <= identities(blocker.failures):
        return None
    if blocker.gate == "pass":
        on_base = trunk.base_failures(job)
        if not on_base or identities(telling(on_base)) != identities(told) or trunk.lacks(job, told):
            return None
    return _blocked(job, blocker, "Shows no failure of its own.")


def _is_missing_input(failure: Failure) -> bool:
    """Whether the failure is a missing wheel or artifact. A test that ran and failed is never that."""
    is_test = failure.test is not None or failure.category == "test"
    return not is_test and _MISSING_INPUT.search(failure.text) is not None


def _worst_failed(needs: Sequence[JobResult]) -> JobResult | None:
    failed = [need for need in needs if need.verdict and not need.is_proven_flaky]
    return min(failed, key=lambda need: (need.urgency, need.name), default=None)


def _blocked(job: Job, blocker: JobResult, ending: str) -> JobResult:
    reason = f"{ending} It needs {blocker.name}, which {'is blocked' if blocker.blocked_by else 'failed'}."
    root = blocker.blocked_by or blocker.name
    return JobResult(job, blocker.gate, "blocked", reason, blocked_by=root)
