"""Groups jobs by the failure that they share, and names the part of the matrix that each failure hits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import combinations

from wheelkiln.triage.axes import AXES, label, natural_order
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.judgement import VERDICTS, Cause, JobResult

_FAMILY = "backend family"
_PREFERRED_AXES = ("os", _FAMILY, *AXES[1:])
_MOST_AXES = 8
_MOST_VALUES = 3


def group_by_cause(results: Sequence[JobResult]) -> tuple[Cause, ...]:
    """Make a cause of each job's most telling failure. It lists every job that has it, even in second place."""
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
        if result.blocked_by in by_name:  # a need that was only out of time, and has since passed, is no cause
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


class Matrix:
    """Describes a set of jobs, as in "all 7 Windows jobs, no Linux job". Jobs that never ran do not count."""

    def __init__(self, results: Iterable[JobResult]) -> None:
        ran = [result for result in results if _ran(result)]
        # Where only cells failed, a job that merely runs on the same system, to plan or to lint, is not their like.
        cells = [result for result in ran if _is_cell(result)]
        if len(cells) > 1 and all(_is_cell(result) for result in ran if result.failures):
            ran = cells
        self._labels = {result.name: _labels_of(result.axes) for result in ran}
        self._jobs_with: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for name, labels in self._labels.items():
            for axis, value in labels.items():
                self._jobs_with[axis][value].add(name)
        others = sorted(self._jobs_with.keys() - _PREFERRED_AXES)
        self._axes = [axis for axis in (*_PREFERRED_AXES, *others) if axis in self._jobs_with][:_MOST_AXES]

    def describe(self, names: Set[str]) -> str:
        total = len(self._labels)
        if total == 1:
            return "the only job that ran"
        values = {axis: found for axis in self._axes if (found := self._values_on(axis, names))}
        shared = {axis: found[0] for axis, found in values.items() if len(found) == 1}
        if len(names) == total:
            return _all_of(total, shared.get("os", ""))

        for axis, value in shared.items():
            if self._jobs_with[axis][value] == names:
                return self._describe_axis(axis, [value], len(names))
        for size in (2, 3) if len(names) > 1 else ():
            for axes in combinations(shared, size):
                if set.intersection(*(self._jobs_with[axis][shared[axis]] for axis in axes)) == names:
                    return f"only {' with '.join(shared[axis] for axis in axes)} ({_all_of(len(names))})"
        for axis, found in values.items():
            covered = sum(len(self._jobs_with[axis][value]) for value in found)
            if covered == len(names) > len(found) and len(found) <= _MOST_VALUES:
                return self._describe_axis(axis, found, len(names))

        if len(names) > 1 and shared:
            size, value = min((len(self._jobs_with[axis][value]), value) for axis, value in shared.items())
            if size < total:
                return f"{len(names)} of {size} {value} jobs"
        system = shared.get("os", "")
        if system and len(self._jobs_with["os"][system]) == total:
            return f"{len(names)} of {total} {system} jobs"
        return f"{len(names)} of {total} jobs"

    def _values_on(self, axis: str, names: Set[str]) -> list[str]:
        """The jobs' values, or none unless every job has one."""
        values = {self._labels[name].get(axis, "") for name in names}
        return [] if "" in values else sorted(values, key=natural_order)

    def _describe_axis(self, axis: str, values: Sequence[str], count: int) -> str:
        hit = " and ".join(values)
        spared = sorted(self._jobs_with[axis].keys() - values, key=natural_order)
        if not spared:
            return _all_of(count, hit)
        if hit == label("os", "linux-aarch64"):  # what sets these apart is the CPU
            hit = "aarch64"
        elif axis in ("os", _FAMILY) and len(spared) <= _MOST_VALUES:
            return f"{_all_of(count, hit)}, no {' or '.join(spared)} job"
        return f"only {hit} ({_all_of(count) if count > 1 else '1 job'})"


def _ran(result: JobResult) -> bool:
    return bool(result.failures) or (result.verdict is None and result.job.passed)


def _is_cell(result: JobResult) -> bool:
    return bool(result.axes.keys() - {"os"})


def _labels_of(axes: Mapping[str, str]) -> dict[str, str]:
    labels = {axis: label(axis, value) for axis, value in axes.items()}
    if backend := axes.get("backend"):
        family = re.sub(r"^cu\d.*", "cuda", re.sub(r"^rocm.*", "rocm", backend))
        labels[_FAMILY] = "ROCm" if family == "rocm" else family.upper()
    return labels


def _all_of(count: int, kind: str = "") -> str:
    quantity = {1: "the one", 2: "both"}.get(count, f"all {count}")
    return " ".join(word for word in (quantity, kind, "job" if count == 1 else "jobs") if word)
