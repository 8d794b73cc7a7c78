"""The pull request comment, which is also `summary.md`."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from wheelkiln.record import Suite
from wheelkiln.report import wording
from wheelkiln.report.grid import Square, lay_out
from wheelkiln.report.markup import code, code_block, details, html_code, link, prose, table_cell
from wheelkiln.report.timing import time_table
from wheelkiln.report.wording import count
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.judgement import Cause, JobResult, Judgement

T = TypeVar("T")

# GitHub takes 65,536 characters. Counting bytes is safe however it counts, and the rest is left for a bot's marker.
LONGEST_COMMENT = 64_000

_LONGEST_COMMAND = 1000
_WRAPPER = textwrap.TextWrapper(120, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
_GRID_COLUMNS = 6
_CAUSES_AT_THE_TOP = 3
_MOST_TIMED_BUILDS = 20
_LINES_UNFOLDED = 4  # more would push the failures off the screen
_GATE_ICONS = {"fail": "❌", "pending": "⏳", "rerun": "🔁", "pass": "✅"}
_STATE_ICONS = {
    "unavailable": "🚫",
    "blocked": "⛔",
    "broken trunk": "🚧",
    "optional": "⚪",
    "skipped": "⚪",
    "neutral": "⚪",
}
_SECTIONS = {
    "new": "New failures",
    "unclassified": "Unclassified failures",
    wording.STOPPED: "Out of time",
    "flaky": "Flaky",
    "broken trunk": "Broken trunk",
}


@dataclass(frozen=True)
class _Limits:
    causes: int
    items: int  # in any one list
    grid_rows: int


# Tried in turn until the comment fits. The last one fits whatever the record holds.
_LIMITS = (
    _Limits(100, 100, 60),
    _Limits(60, 20, 40),
    _Limits(30, 10, 20),
    _Limits(10, 5, 0),
    _Limits(3, 2, 0),
    _Limits(1, 1, 0),
)


def render_markdown(judgement: Judgement, *, base_branch: str = "main", notes: Sequence[str] = ()) -> str:
    for limits in _LIMITS:
        text = "\n\n".join(filter(None, _Page(judgement, base_branch, notes, limits).blocks())) + "\n"
        if len(text.encode()) <= LONGEST_COMMENT:
            break
    return text


@dataclass(frozen=True)
class _Page:
    judgement: Judgement
    branch: str
    notes: Sequence[str]
    limits: _Limits

    def blocks(self) -> Iterator[str]:
        yield f"## {_GATE_ICONS[self.judgement.gate]} {wording.title(self.judgement)}"
        yield "\n".join(self._answers())
        yield self._commits()
        yield from (f"> **Note:** {prose(note)}" for note in self.notes[: self.limits.items + 2])
        yield self._grid()
        yield self._suites()
        yield self._warnings()
        yield self._stand_ins()
        yield self._section("new")
        yield self._section("unclassified")
        yield self._unsettled()
        yield self._section(wording.STOPPED)
        yield self._section("flaky")
        yield self._section("broken trunk")
        yield self._wheels()
        yield self._times()

    @cached_property
    def _urgent_causes(self) -> list[Cause]:
        return [cause for cause in self.judgement.causes if cause.jobs[0].gate != "pass"]

    def _answers(self) -> Iterator[str]:
        for question, (answer, why) in (
            ("Can I merge?", wording.merge_answer(self.judgement)),
            ("Can I release?", wording.release_answer(self.judgement)),
        ):
            yield f"- **{question} {answer}** {prose(why, 1000)}"
        lacking = [result for result in self.judgement.jobs if wording.state(result) == "unavailable"]
        if lacking:
            yield f"- **What is lacking?** {prose(lacking[0].reason)}"
        causes = self._urgent_causes
        if not causes:
            if on_trunk := [cause for cause in self.judgement.causes if cause.verdict == "broken_trunk"]:
                advice = {wording.rebase_advice(cause, self.branch) or "" for cause in on_trunk}
                remedy = prose(advice.pop()) if len(advice) == 1 else "See below whether a rebase helps."
                yield f"- **What broke?** Trunk, in {_count_jobs(on_trunk)}; the merge need not wait. {remedy}"
                yield from self._versions()
            return
        if len(causes) == 1:
            yield f"- **What broke?** {_headline(causes[0])}"
        else:
            more = ", led by" if len(causes) > _CAUSES_AT_THE_TOP else ""
            yield f"- **What broke?** {count(len(causes), 'cause')}{more}:"
            yield from (f"  - {_summary(cause)}" for cause in causes[:_CAUSES_AT_THE_TOP])
        yield from self._versions()
        if wording.kind_of(causes[0]) == wording.STOPPED:
            first = causes[0].jobs[0]
            yield f"- **How far did it get?** {_job_link(first)}: {prose(first.reason)}"
        elif command := _command(wording.reproduce_command(causes[0])):
            yield f"- **How do I reproduce {'it' if len(causes) == 1 else 'the first'}?**"
            yield textwrap.indent(command, "  ", bool)
        else:
            yield f"- **How do I reproduce it?** The run gives no command; start from {_job_link(causes[0].jobs[0])}."

    @cached_property
    def _cause_outside_git(self) -> Cause | None:
        """The only cause at the top, if it broke a commit that had passed."""
        causes = self._urgent_causes or [cause for cause in self.judgement.causes if cause.verdict == "broken_trunk"]
        return causes[0] if len(causes) == 1 and wording.broke_a_commit_that_passed(causes[0]) else None

    def _versions(self) -> Iterator[str]:
        if (cause := self._cause_outside_git) and (changed := wording.what_changed(cause)):
            yield f"- **What changed?** {prose(changed, 800)}"

    def _commits(self) -> str:
        head, base = self.judgement.head, self.judgement.base
        parts = []
        if head.commit:
            parts.append(f"Head {link(code(wording.commit_of(head), 40), head.url)}{wording.changes_in(head)}")
        if base:
            commit = link(code(wording.commit_of(base), 40), base.url)
            parts.append(f"merge base {commit} on {code(self.branch)}")
        elif parts and self.judgement.causes:
            parts.append("no merge base")
        if (artifacts := link("artifacts", head.artifacts_url)) != "artifacts":
            parts.append(artifacts)
        return " · ".join(parts)

    def _grid(self) -> str:
        grid = lay_out(self.judgement.jobs, _GRID_COLUMNS)
        if grid is None:
            return ""
        if len(grid.rows) > self.limits.grid_rows:
            return f"_The grid of {count(len(grid.rows), 'row')} is left out._"
        rows = [
            [prose(name, 80) for name in (grid.corner, *grid.columns)],
            ["---"] * (len(grid.columns) + 1),
            *([prose(name, 80), *map(_square, squares)] for name, squares in grid.rows),
        ]
        table = _table(rows)
        return f"{table}\n\n<sub>{' '.join(grid.legend)}</sub>" if grid.legend else table

    def _suites(self) -> str:
        suites = wording.suites(self.judgement)
        listed = self._list(
            list(suites.items()), lambda item: f"🧪 **Tests** of {_name_some(item[1])}: {item[0]}", "result"
        )
        if len(suites) <= _LINES_UNFOLDED:
            return listed
        ran = [result.job.suite for result in self.judgement.jobs if result.job.suite]
        passed, failed, skipped = map(
            sum, zip(*((each.passed, each.failed, each.skipped) for each in ran), strict=True)
        )
        total = Suite(passed=passed, failed=failed, skipped=skipped)
        return details(f"🧪 <b>Tests</b> of {count(len(ran), 'cell')} together: {total.counts}", listed)

    def _warnings(self) -> str:
        return self._list(
            list(wording.warnings(self.judgement).items()),
            lambda item: f"⚠️ **Warning** for {_name_some(item[1])}: {code(item[0], 600)}",
            "warning",
        )

    def _stand_ins(self) -> str:
        stand_ins = wording.stand_ins(self.judgement)
        listed = self._list(
            list(stand_ins.items()),
            lambda item: f"⚠️ **Stand-in:** {prose(item[0], 300)} ({_name_some(item[1])})",
            "stand-in",
        )
        if len(stand_ins) <= _LINES_UNFOLDED:
            return listed
        cells = sum(bool(result.job.stand_ins) for result in self.judgement.jobs)
        return details(f"⚠️ <b>Stand-ins</b>: {len(stand_ins):,}, in {count(cells, 'cell')}", listed)

    def _section(self, verdict: str) -> str:
        causes = [cause for cause in self.judgement.causes if wording.kind_of(cause) == verdict]
        if not causes:
            return ""
        shown = [cause for cause in self.judgement.causes[: self.limits.causes] if wording.kind_of(cause) == verdict]
        # A lone cause is named at the top, and once is enough.
        is_named = len(causes) == 1 and causes == self._urgent_causes
        blocks = [self._cause(cause, with_headline=not is_named) for cause in shown]
        if left_out := causes[len(shown) :]:
            blocks.append(f"_Left out for length: {count(len(left_out), 'cause')} in {_count_jobs(left_out)}._")
        summary = f"<b>{_SECTIONS[verdict]}</b>: {count(len(causes), 'cause')} in {_count_jobs(causes)}"
        if verdict == "broken trunk" and all(map(wording.is_fixed_on_trunk, causes)):
            summary += f"; rebase onto {html_code(self.branch)} for the fix"
        return details(summary, "\n\n---\n\n".join(blocks), is_open=verdict in ("new", "unclassified"))

    def _cause(self, cause: Cause, *, with_headline: bool) -> str:
        failure = cause.failure
        blocks = [_summary(cause)] if with_headline else []
        blocks += self._messages([failure])
        if failure.hint:
            blocks.append(f"💡 {prose(failure.hint)}")
        blocks.append(self._by_reason(cause.jobs, lambda result: _job_with_remarks(result, cause)))
        if cause is not self._cause_outside_git and (changed := wording.what_changed(cause)):
            blocks.append(f"📦 {prose(changed, 800)}")
        if advice := wording.rebase_advice(cause, self.branch):
            blocks.append(f"👉 {prose(advice)}")
        if command := _command(wording.bisect_command(cause)):
            blocks += ["Several commits may have broken trunk. To find the one:", command]
        if cause.blocked:
            blocked = self._list(cause.blocked, _job_item, "job")
            blocks.append(details(f"{count(len(cause.blocked), 'job')} blocked by this", blocked))
        if cause.other_failures:
            others = self._list(cause.other_failures, lambda other: code(wording.quote(other)), "failure")
            others = "\n\n".join([others, *self._messages(cause.other_failures)])
            blocks.append(details(f"{count(len(cause.other_failures), 'other failure')} in these jobs", others))
        if not failure.message and (excerpt := wording.surroundings(failure)):
            blocks.append(details("Log excerpt", code_block(excerpt[: self.limits.items + 5])))
        if [cause] != self._urgent_causes[:1] and (command := _command(wording.reproduce_command(cause))):
            blocks.append(details("Reproduce", command))
        return "\n\n".join(blocks)

    def _messages(self, failures: Sequence[Failure]) -> list[str]:
        """The errors that span lines, as far as the limits have room."""
        blocks = []
        for message in [failure.message for failure in failures if failure.message][: self.limits.items]:
            lines = [part for line in message for part in _WRAPPER.wrap(line)]
            most = 3 * self.limits.items
            blocks.append(code_block([*lines[:most], "…"] if len(lines) > most else lines, limit=400))
        return blocks

    def _by_reason(self, results: Sequence[JobResult], describe: Callable[[JobResult], str]) -> str:
        groups = list(wording.group_by_reason(results).items())
        blocks = [
            f"🔎 {prose(reason)}\n\n{self._list(jobs, describe, 'job')}" for reason, jobs in groups[: self.limits.items]
        ]
        if rest := sum(len(jobs) for _, jobs in groups[self.limits.items :]):
            blocks.append(f"_{count(rest, 'more job')} left out._")
        return "\n\n".join(blocks)

    def _unsettled(self) -> str:
        results = wording.unsettled(self.judgement)
        if not results:
            return ""
        body = self._by_reason(results, lambda result: f"{_job_item(result)} ({wording.state(result)})")
        is_open = any(result.gate == self.judgement.gate != "pass" for result in results)
        return details(f"<b>Without a result</b>: {count(len(results), 'job')}", body, is_open=is_open)

    def _wheels(self) -> str:
        wheels, withheld = wording.wheels(self.judgement), wording.withheld(self.judgement)
        if not wheels and not withheld:
            return ""

        def describe(item: tuple[str, list[JobResult]]) -> str:
            name, cells = item
            stand_in = " with a stand-in" if any(cell.job.stand_ins for cell in cells) else ""
            proof = wording.weakest_proof(cells)
            return f"📦 {code(name)}: **{proof}**{stand_in}, for {_name_some(cells)}"

        made = self._list(list(wheels.items()), describe, "wheel")
        held = self._list(
            list(withheld.items()),
            lambda item: f"✋ No wheel for {_name_some(item[1])}: {prose(item[0])}",
            "withheld wheel",
        )
        summary = f"<b>Wheels</b>: {len(wheels):,} made{', some withheld' if withheld else ''}"
        return details(summary, f"{made}\n{held}".strip(), is_open=self.judgement.gate == "pass")

    def _times(self) -> str:
        if not (table := time_table(self.judgement.head, min(self.limits.items, _MOST_TIMED_BUILDS))):
            return ""
        heading, *rows = ([prose(name, 80), *rest] for name, *rest in table.rows)
        return details(f"<b>Time</b>: {table.summary}", _table([heading, ["---"] * len(heading), *rows]))

    def _list(self, items: Sequence[T], describe: Callable[[T], str], noun: str) -> str:
        lines = [f"- {describe(item)}" for item in items[: self.limits.items]]
        if len(items) > len(lines):
            lines.append(f"- _{count(len(items) - len(lines), f'more {noun}')} left out_")
        return "\n".join(lines)


def _table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(map(table_cell, row))} |" for row in rows)


def _icon(result: JobResult) -> str:
    if result.is_proven_flaky:
        return "✅"
    return _STATE_ICONS.get(wording.state(result), _GATE_ICONS[result.gate])


def _summary(cause: Cause) -> str:
    return f"{_icon(cause.jobs[0])} {_headline(cause)}"


def _headline(cause: Cause) -> str:
    """Say where a cause shows, and quote it. A lone job is named, which says more than "1 of 40 jobs"."""
    is_alone = len(cause.jobs) == 1 and not cause.blocked
    where = _job_link(cause.jobs[0]) if is_alone else prose(wording.spread(cause))
    return f"{where}<br>{code(wording.quote(cause.failure), 400)}"


def _job_link(result: JobResult) -> str:
    return link(code(result.name), result.job.url)


def _job_item(result: JobResult) -> str:
    # The icon also keeps a bracket from starting the line, where it could open a link definition.
    return f"{_icon(result)} {_job_link(result)}"


def _job_with_remarks(result: JobResult, cause: Cause) -> str:
    remarks = ", ".join(wording.job_remarks(result, cause))
    return f"{_job_item(result)} ({prose(remarks, 80)})" if remarks else _job_item(result)


def _square(square: Square | None) -> str:
    if square is None:
        return ""
    text = square.text.replace("*", r"\*")
    url = None if wording.state(square.result) == "passed" else square.result.job.url
    return f"{_icon(square.result)}&nbsp;{link(text, url)}"


def _command(command: str | None) -> str:
    """Render a command. One that is too long is left out, since cut it would be another."""
    if not command or len(command) > _LONGEST_COMMAND:
        return ""
    return code_block([command], "sh", _LONGEST_COMMAND)


def _name_some(results: Sequence[JobResult]) -> str:
    return prose(wording.name_some(results, as_code=True))


def _count_jobs(causes: Sequence[Cause]) -> str:
    return count(len({result.name for cause in causes for result in cause.jobs}), "job")
