"""Groups jobs by the failure that they share, so that it is named once."""

from collections import defaultdict
from collections.abc import Sequence

from wheelkiln.triage.failure import Failure
from wheelkiln.triage.judgement import VERDICTS, Cause, JobResult
from wheelkiln.triage.scope import Matrix


def group_by_cause(results: Sequence[JobResult]) -> tuple[Cause, ...]:
    """A cause is the most telling failure of some job. It lists every job that has it, even in second place."""
    failed = sorted((result for result in results if result.failures), key=lambda each: (each.urgency, each.name))
    jobs_with: defaultdict[str, dict[str, JobResult]] = defaultdict(dict)
    for result in failed:
        for failure in result.failures:
            jobs_with[failure.identity][result.name] = result

    # Failures that hit exactly the same jobs are one cause.
    leading: dict[frozenset[str], Failure] = {}
    groups: dict[str, frozenset[str]] = {}
    for result in failed:
        failure = result.failures[0]
        if failure.identity not in groups:
            groups[failure.identity] = frozenset(jobs_with[failure.identity])
            leading.setdefault(groups[failure.identity], failure)

    by_name = {result.name: result for result in failed}
    blocked: defaultdict[frozenset[str], list[JobResult]] = defaultdict(list)
    for result in results:
        if result.blocked_by:
            blocked[groups[by_name[result.blocked_by].failures[0].identity]].append(result)

    matrix = Matrix(results)
    named = {failure.identity for failure in leading.values()}
    causes = []
    for names, failure in leading.items():
        jobs = tuple(jobs_with[failure.identity].values())
        others = {other.identity: other for job in jobs for other in job.failures if other.identity not in named}
        causes.append(
            Cause(
                failure=failure,
                jobs=jobs,
                blocked=tuple(blocked[names]),
                scope=matrix.describe(names),
                other_failures=tuple(others.values()),
            )
        )
    return tuple(sorted(causes, key=_order))


def _order(cause: Cause) -> tuple[int, tuple[int, int], int, str]:
    return VERDICTS.index(cause.verdict or "new"), cause.jobs[0].urgency, -len(cause.jobs), cause.jobs[0].name
