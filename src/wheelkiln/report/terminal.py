"""A judgement for the terminal. Errors, names and commands stay on one line, so that they can be copied."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from wheelkiln.report import wording
from wheelkiln.report.grid import Grid, lay_out
from wheelkiln.report.text import align, safe
from wheelkiln.report.timing import time_table
from wheelkiln.report.wording import count, name_some
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.judgement import Cause, JobResult, Judgement

T = TypeVar("T")
Row = list[tuple[str, str]]  # pieces of text, each with its style

_GATE_STYLES = {"fail": "red", "pending": "cyan", "rerun": "yellow", "pass": "green"}
_MOST_CAUSES = 20
_MOST_ITEMS = 12
_MOST_GRID_ROWS = 60
_LONGEST_LINE = 2000
_WIDEST_PROSE = 100


def print_judgement(judgement: Judgement, *, base_branch: str = "main", notes: Sequence[str] = ()) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    for line in _Screen(judgement, base_branch, console.width).lines(notes):
        console.print(Text.assemble(*line))


class _Screen:
    def __init__(self, judgement: Judgement, branch: str, width: int) -> None:
        self._judgement = judgement
        self._branch = branch
        self._width = width

    def lines(self, notes: Sequence[str]) -> Iterator[Row]:
        """Yield the whole report. The answers come last, where the eye rests when the command ends."""
        causes, rest = self._judgement.causes[:_MOST_CAUSES], self._judgement.causes[_MOST_CAUSES:]
        blocks = [
            self._grid(),
            *(self._cause(cause) for cause in causes),
            self._prose(f"{count(len(rest), 'more cause')} left out; --format json lists all.") if rest else [],
            self._unsettled(),
            self._suites(),
            self._times(),
            self._wheels(),
            self._sentences("Warnings", wording.warnings(self._judgement)),
            self._sentences("Stand-ins", wording.stand_ins(self._judgement)),
            [line for note in notes for line in self._prose(f"Note: {note}")],
        ]
        for block in filter(None, blocks):
            yield from block
            yield []
        yield from self._answers()

    def _grid(self) -> list[Row]:
        for most_columns in range(6, 0, -1):
            grid = lay_out(self._judgement.jobs, most_columns)
            if grid is None or len(grid.rows) > _MOST_GRID_ROWS:
                return []
            lines, legend = _draw(grid), grid.legend
            if max(sum(len(text) for text, _ in line) for line in lines) <= self._width:
                break
        return lines + [line for note in legend for line in self._prose(note, style="dim")]

    def _cause(self, cause: Cause) -> list[Row]:
        first, failure = cause.jobs[0], cause.failure
        heading = f"{wording.kind_of(cause).upper()}: {wording.spread(cause)}"
        lines = self._prose(heading, style=f"bold {_GATE_STYLES[first.gate]}")
        lines += _quoted(failure, style="bold")
        lines += _some(cause.other_failures, lambda other: _quoted(other, "also: "), 3)
        if failure.hint:
            lines += self._prose(f"Hint: {failure.hint}", indent=2)

        def describe_job(result: JobResult) -> list[Row]:
            remarks = ", ".join(wording.job_remarks(result, cause))
            return [_whole(f"{result.name} ({remarks})" if remarks else result.name, indent=4)]

        groups = list(wording.group_by_reason(cause.jobs).items())
        lines += _some(groups, lambda group: self._prose(group[0], indent=2) + _some(group[1], describe_job))
        if cause.blocked:
            lines += self._prose("Blocked by this:", indent=2)
            lines += _some(cause.blocked, lambda result: [_whole(result.name, indent=4, style="dim")])
        if changed := wording.what_changed(cause):
            lines.append(_whole(changed, indent=2))
        if advice := wording.rebase_advice(cause, self._branch):
            lines += self._prose(advice, indent=2)
        is_in_log = failure.line or first.job.suite
        if first.job.log and is_in_log and not first.job.passed and first.failures[0] is failure:
            lines.append(_whole(f"Log: {first.job.log}{f':{failure.line}' if failure.line else ''}", indent=2))
        if command := wording.reproduce_command(cause):
            lines.append(_whole(f"Reproduce: {command}", indent=2))
        if command := wording.bisect_command(cause):
            lines.append(_whole(f"Find the commit: {command}", indent=2))
        return lines

    def _unsettled(self) -> list[Row]:
        def describe(group: tuple[str, list[JobResult]]) -> list[Row]:
            reason, jobs = group
            names = _some(jobs, lambda job: [_whole(f"{job.name} ({wording.state(job)})", indent=4)])
            return self._prose(reason, indent=2) + names

        groups = wording.group_by_reason(wording.unsettled(self._judgement))
        return _headed("Without a result", _some(list(groups.items()), describe))

    def _suites(self) -> list[Row]:
        groups = list(wording.suites(self._judgement).items())
        return _headed(
            "Tests", _some(groups, lambda group: self._prose(f"{group[0]} ({name_some(group[1])})", indent=2))
        )

    def _times(self) -> list[Row]:
        if not (table := time_table(self._judgement.head, _MOST_ITEMS)):
            return []
        heading, *rows = align([[safe(name, 60), *rest] for name, *rest in table.rows])
        lines = [_whole(heading, indent=2, style="dim"), *(_whole(row, indent=2) for row in rows)]
        return _headed(f"Time: {table.summary}", lines)

    def _wheels(self) -> list[Row]:
        lines = []
        for name, cells in wording.wheels(self._judgement).items():
            lines.append(_whole(name, indent=2))
            lines += self._prose(f"{wording.weakest_proof(cells)}, for {name_some(cells)}", indent=4, style="dim")
        for reason, cells in wording.withheld(self._judgement).items():
            lines += self._prose(f"No wheel for {name_some(cells)}: {reason}", indent=2)
        return _headed("Wheels", lines)

    def _sentences(self, heading: str, jobs: dict[str, list[JobResult]]) -> list[Row]:
        lines = [
            line
            for sentence, cells in jobs.items()
            for line in self._prose(f"{sentence} ({name_some(cells)})", indent=2, style="yellow")
        ]
        return _headed(heading, lines)

    def _answers(self) -> list[Row]:
        judgement = self._judgement
        head, base = judgement.head, judgement.base
        commits = [f"Head {wording.commit_of(head)}{wording.changes_in(head)}"] if head.commit else []
        if base and base.commit:
            commits.append(f"merge base {wording.commit_of(base)} on {self._branch}")
        title = f"{wording.title(judgement)} (gate: {judgement.gate})"
        return [
            *self._prose(title, style=f"bold {_GATE_STYLES[judgement.gate]}"),
            *self._prose(", ".join(commits), style="dim"),
            *self._prose(f"Can I merge?   {' '.join(wording.merge_answer(judgement))}", hang=15),
            *self._prose(f"Can I release? {' '.join(wording.release_answer(judgement))}", hang=15),
        ]

    def _prose(self, text: str, *, indent: int = 0, hang: int = 0, style: str = "") -> list[Row]:
        wrapped = textwrap.wrap(
            safe(text, _LONGEST_LINE),
            min(self._width, _WIDEST_PROSE),
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hang),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return [[(line, style)] for line in wrapped]


def _draw(grid: Grid) -> list[Row]:
    rows = [[(safe(name, 60), "bold") for name in (grid.corner, *grid.columns)]]
    for name, squares in grid.rows:
        cells = [(each.text, _GATE_STYLES[each.result.gate]) if each else ("-", "dim") for each in squares]
        rows.append([(safe(name, 60), ""), *cells])
    widths = [max(len(text) for text, _ in column) + 2 for column in zip(*rows, strict=True)]
    widths[-1] = 0
    return [[(text.ljust(width), style) for (text, style), width in zip(row, widths, strict=True)] for row in rows]


def _whole(text: str, *, indent: int, style: str = "") -> Row:
    return [(" " * indent + safe(text, _LONGEST_LINE), style)]


def _quoted(failure: Failure, label: str = "", *, style: str = "") -> list[Row]:
    """The failure's line, or all of its message with that line in `style`."""
    quote = wording.quote(failure)
    first, *rest = failure.message if quote in map(str.strip, failure.message) else (quote, *failure.message)
    return [_whole(line, indent=2, style=style if line.strip() == quote else "") for line in (label + first, *rest)]


def _some(items: Sequence[T], describe: Callable[[T], list[Row]], most: int = _MOST_ITEMS) -> list[Row]:
    lines = [line for item in items[:most] for line in describe(item)]
    if len(items) > most:
        lines.append(_whole(f"and {len(items) - most:,} more", indent=4, style="dim"))
    return lines


def _headed(heading: str, lines: list[Row]) -> list[Row]:
    return [[(heading, "bold")], *lines] if lines else []
