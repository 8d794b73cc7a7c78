"""Judges a whole run."""

import datetime
from collections.abc import Sequence
from dataclasses import replace

from wheelkiln.record import Conclusion, Job, RunRecord
from wheelkiln.triage.attempts import Attempts, FailureReader, group_attempts
from wheelkiln.triage.axes import axes_of, natural_order
from wheelkiln.triage.causes import group_by_cause
from wheelkiln.triage.change import Change
from wheelkiln.triage.judgement import JobResult, Judgement, worst_gate
from wheelkiln.triage.known_flakes import KnownFlake
from wheelkiln.triage.logs import Rules
from wheelkiln.triage.needs import in_order_of_needs
from wheelkiln.triage.readiness import find_release_obstacles
from wheelkiln.triage.trunk import Trunk
from wheelkiln.triage.verdicts import VerdictTable


def notes_on_base(base: RunRecord | None) -> list[str]:
    return ["The base was left out: a run with uncommitted changes excuses nothing."] if base and base.dirty else []


def judge(
    head: RunRecord,
    *,
    base: RunRecord | None,
    history: Sequence[RunRecord] = (),
    change: Change | None = None,
    known_flakes: Sequence[KnownFlake] = (),
    rules: Rules,
    today: datetime.date,
) -> Judgement:
    """Give each job of `head` its verdict and gate. `history` holds runs on trunk, oldest first.

    `change` is the diff from `base` to `head`. Without it, line numbers are noise and no file counts as edited.
    """
    if base and base.dirty:  # its uncommitted changes may be this very change
        base = None
    reader = FailureReader(rules)
    table = VerdictTable(
        reader=reader, trunk=Trunk(head, base, history, reader, change), known_flakes=known_flakes, today=today
    )
    planned = {name: Attempts((Job(name=name, conclusion=Conclusion.MISSING),)) for name in head.planned}
    jobs = planned | group_attempts(head)
    links = {name: {need for job in attempts.entries for need in job.needs} for name, attempts in jobs.items()}

    results: dict[str, JobResult] = {}
    for name, needs in in_order_of_needs(links):
        result = table.judge(jobs[name], [results[need] for need in needs])
        if name in planned and result.job.conclusion == Conclusion.SKIPPED and result.verdict is None:
            result = replace(result, gate="rerun", reason="Planned, but skipped.")
        results[name] = replace(result, axes=axes_of(result.job))

    ordered = tuple(results[name] for name in sorted(results, key=natural_order))
    return Judgement(
        gate=worst_gate(result.gate for result in ordered) if head.jobs else "fail",
        head=head,
        base=base,
        jobs=ordered,
        causes=group_by_cause(ordered),
        release_obstacles=find_release_obstacles(ordered, head.planned),
    )
