"""Where a run's time went, as a table with a row for each build."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wheelkiln.durations import describe_duration
from wheelkiln.record import GPU_JOB, Objects, RunRecord, Step, Timing
from wheelkiln.report.wording import count

_EARLIER, _OTHER = "earlier attempts", "other"
_COLUMNS = (*Step, GPU_JOB, _OTHER, _EARLIER)
_OF_EACH_CELL = (Step.SMOKE, GPU_JOB)  # the cells of a build share its other steps


@dataclass(frozen=True)
class _Row:
    seconds: Counter[str]
    reused: Counter[str]  # by step, how often an earlier run's result replaced it
    objects: Sequence[Objects]


@dataclass(frozen=True)
class TimeTable:
    summary: str
    rows: Sequence[Sequence[str]]  # the heading first. Only the first column is untrusted


def time_table(record: RunRecord, most_builds: int) -> TimeTable | None:
    """List the slowest builds, and sum up the rest. None if the record has no timing."""
    cells: defaultdict[str, defaultdict[str, list[Timing]]] = defaultdict(lambda: defaultdict(list))
    for job in sorted(record.jobs, key=lambda job: job.attempt):
        if job.timing:
            cells[job.timing.build or job.name][job.name].append(job.timing)
    builds = {name: _of_build(attempts.values()) for name, attempts in cells.items()}
    whole = _together(list(builds.values()))
    columns = [step for step in _COLUMNS if step in whole.seconds or step in whole.reused]
    if not columns:
        return None
    ranked = sorted(builds.items(), key=lambda item: (-item[1].seconds.total(), item[0]))
    shown = ranked[:most_builds]
    if rest := [row for _, row in ranked[most_builds:]]:
        shown.append((count(len(rest), "more build"), _together(rest)))
    if len(builds) > 1:
        shown.append(("all", whole))
    rows = [["build", *columns, "objects reused"]]
    rows += ([name, *(_time_of(row, step) for step in columns), _share(row.objects)] for name, row in shown)
    summary = f"{describe_duration(whole.seconds.total())} in the steps of {count(len(builds), 'build')}"
    if unbuilt := whole.reused[Step.COMPILE]:
        summary += f", {unbuilt:,} reused whole"
    if share := _share(whole.objects):
        summary += f"; reused {share}"
    return TimeTable(summary, rows if whole.objects else [row[:-1] for row in rows])


def _of_build(cells: Iterable[Sequence[Timing]]) -> _Row:
    """Count the steps that the cells share once, and each cell's own."""
    rows = [_of_cell(attempts) for attempts in cells]
    seconds: Counter[str] = Counter()
    reused: Counter[str] = Counter()
    for row in rows:
        for total, own in ((seconds, row.seconds), (reused, row.reused)):
            for step, amount in own.items():
                total[step] = total[step] + amount if step in _OF_EACH_CELL else max(total[step], amount)
    return _Row(seconds, reused, rows[0].objects)


def _of_cell(attempts: Sequence[Timing]) -> _Row:
    """Count the attempts since the build last started, and put the time of those before in a column of its own."""
    starts = [at for at, each in enumerate(attempts) if Step.PROVISION in (*each.seconds, *each.reused)]
    start = max(starts, default=0)
    seconds: defaultdict[str, float] = defaultdict(float)
    for at, timing in enumerate(attempts):
        for step, spent in timing.seconds.items():
            seconds[_EARLIER if at < start else step if step in _COLUMNS else _OTHER] += spent
    reused = {step for timing in attempts[start:] for step in timing.reused} - seconds.keys()
    objects = [timing.objects for timing in attempts[start:] if timing.objects]
    return _Row(Counter(seconds), Counter(reused), objects[-1:])


def _together(rows: Sequence[_Row]) -> _Row:
    whole = _Row(Counter(), Counter(), [objects for row in rows for objects in row.objects])
    for row in rows:
        whole.seconds.update(row.seconds)
        whole.reused.update(row.reused)
    return whole


def _time_of(row: _Row, step: str) -> str:
    if step not in row.seconds:
        return "reused" if row.reused[step] else ""
    return describe_duration(row.seconds[step]) + (f", {row.reused[step]:,} reused" if row.reused[step] else "")


def _share(objects: Sequence[Objects]) -> str:
    """Such as "25% of 8 files, 80% of 40 stages". It is rounded down, so that 100% means all."""
    kinds = (
        ("file", sum(each.files_reused for each in objects), sum(each.files for each in objects)),
        ("stage", sum(each.stages_reused for each in objects), sum(each.stages for each in objects)),
    )
    return ", ".join(f"{100 * reused // total}% of {count(total, noun)}" for noun, reused, total in kinds if total)
