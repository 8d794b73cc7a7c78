"""Judges a run, job by job, by the rules of `docs/verdicts.md`."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelkiln.matrix.axes import NIGHTLY
from wheelkiln.record import FAILED, Conclusion, Job, RunRecord, short_commit
from wheelkiln.triage.attempts import DEADLINE, Attempts, FailureReader, group_attempts, identities, says_why, telling
from wheelkiln.triage.axes import axes_of, natural_order
from wheelkiln.triage.causes import group_by_cause
from wheelkiln.triage.change import Change
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.hiding import find_outage, why_hidden
from wheelkiln.triage.judgement import GATES, Breakage, Gate, JobResult, Judgement, Verdict
from wheelkiln.triage.known_flakes import KnownFlake
from wheelkiln.triage.logs import Rules
from wheelkiln.triage.needs import blocked_failure, blocked_skip, in_order_of_needs
from wheelkiln.triage.progress import compare_progress
from wheelkiln.triage.readiness import find_release_obstacles
from wheelkiln.triage.trunk import Trunk
from wheelkiln.triage.versions import Passes

_OUTAGE = "The machine or the network stopped it before the build."
_WITHOUT_VERDICT: dict[Conclusion, tuple[Gate, str]] = {
    Conclusion.SUCCESS: ("pass", ""),
    Conclusion.NEUTRAL: ("pass", ""),
    Conclusion.SKIPPED: ("pass", ""),
    Conclusion.PENDING: ("pending", "Not finished yet."),
    Conclusion.ACTION_REQUIRED: ("pending", "Waiting for approval."),
    Conclusion.CANCELLED: ("rerun", "Cancelled before it finished."),
    Conclusion.STALE: ("rerun", "Went stale before it finished."),
    Conclusion.MISSING: ("rerun", "Planned, but left no record."),
    Conclusion.UNAVAILABLE: ("fail", "Cannot be built on this host."),
}


def notes_on_base(base: RunRecord | None) -> list[str]:
    return ["The base was left out: a run with uncommitted changes excuses nothing."] if base and base.dirty else []


def judge(
    head: RunRecord,
    base: RunRecord | None,
    history: Sequence[RunRecord] = (),
    change: Change | None = None,
    *,
    earlier: Sequence[RunRecord] = (),
    known_flakes: Sequence[KnownFlake] = (),
    rules: Rules,
    today: datetime.date,
) -> Judgement:
    """Give each job of `head` its verdict and gate. `history` holds runs on trunk, oldest first.

    `change` is the diff from `base` to `head`. Without it, line numbers are noise and no file counts as edited.
    `earlier` holds any other runs, oldest first. They may explain a failure, and never change a verdict.
    """
    if base and base.dirty:  # its uncommitted changes may be this very change
        base = None
    reader = FailureReader(rules)
    table = VerdictTable(reader, Trunk(head, base, history, reader, change), known_flakes, today)
    planned = {name: Attempts((Job(name=name, conclusion=Conclusion.MISSING),)) for name in head.planned}
    jobs = planned | group_attempts(head)
    links = {name: {need for job in attempts.entries for need in job.needs} for name, attempts in jobs.items()}

    results: dict[str, JobResult] = {}
    for name, needs in in_order_of_needs(links):
        result = table.judge(jobs[name], [results[need] for need in needs])
        if name in planned and result.job.conclusion == Conclusion.SKIPPED and result.verdict is None:
            result = replace(result, gate="rerun", reason="Planned, but skipped.")
        results[name] = replace(result, axes=axes_of(result.job))

    passes = Passes(head, base, [*earlier, *history])
    ordered = tuple(passes.explain(results[name]) for name in sorted(results, key=natural_order))
    return Judgement(
        gate=min((result.gate for result in ordered), key=GATES.index) if head.jobs else "fail",
        head=head,
        base=base,
        jobs=ordered,
        causes=group_by_cause(ordered),
        release_obstacles=find_release_obstacles(ordered, head.planned),
    )


@dataclass(frozen=True)
class VerdictTable:
    reader: FailureReader
    trunk: Trunk
    known_flakes: Sequence[KnownFlake]
    today: datetime.date

    def judge(self, attempts: Attempts, needs: Sequence[JobResult]) -> JobResult:
        """Judge the last attempt. `needs` holds the results of the jobs that this one needs."""
        results = (self._judge_entry(job, attempts.before(job), needs) for job in attempts.last)
        return min(results, key=lambda result: result.urgency)

    def _judge_entry(self, job: Job, earlier: Attempts, needs: Sequence[JobResult]) -> JobResult:
        if job.conclusion in FAILED:
            failures = self._read([job], job)
            blocked = blocked_failure(job, failures, needs, self.trunk)
            if job.is_out_of_time and not blocked:
                return self._judge_stopped(job, failures, earlier, needs)
            return blocked or self._judge_failure(job, failures, earlier)
        if job.passed and earlier.failed:
            real = [each for each in earlier.failed if identities(self._read([each], job)) != {DEADLINE.identity}]
            if not real:
                return JobResult(
                    job, "pass", "flaky", f"Passed on attempt {job.attempt}, after the deadline stopped it."
                )
            failed = real[-1]
            reason = f"Failed on attempt {failed.attempt} and passed on attempt {job.attempt} of the same commit."
            failures = self._read([failed], job)
            return JobResult(job, "pass", "flaky", reason, telling(failures) or failures)
        gate, reason = _WITHOUT_VERDICT[job.conclusion]
        if job.is_optional_and_unavailable:
            gate = "pass"
        if earlier.failed:
            # Only a pass clears a failure. An unfinished rerun decides the gate; a skipped one changes nothing.
            before = self.judge(earlier.passed_or_failed(), needs)
            reason = f"{before.reason} Attempt {job.attempt}: {job.conclusion.replace('_', ' ')}."
            return replace(before, job=job, gate=before.gate if gate == "pass" else gate, reason=reason)
        blocked = blocked_skip(job, needs) if job.conclusion == Conclusion.SKIPPED else None
        return blocked or JobResult(job, gate, reason=job.reason or reason)

    def _judge_stopped(
        self, job: Job, failures: tuple[Failure, ...], earlier: Attempts, needs: Sequence[JobResult]
    ) -> JobResult:
        """Judge an attempt that the deadline stopped. It earns a rerun if it got further, and nothing else failed."""
        unstopped = Attempts(tuple(each for each in earlier.passed_or_failed().entries if not each.is_out_of_time))
        if unstopped.failed and (before := self.judge(unstopped, needs)).gate == "fail":  # only a pass clears that
            return replace(before, job=job, reason=f"{before.reason} The deadline stopped attempt {job.attempt}.")
        is_further, reason = compare_progress(job, earlier)
        past = self._read([each for each in earlier.failed_since_last_pass if each.is_out_of_time], job)
        repeated = identities(past) & identities(failures)
        others = {each.identity: each for each in (*past, *failures) if each.identity != DEADLINE.identity}
        if real := [each for each in others.values() if each.identity in repeated or not self._suspicion(job, each)]:
            failures, reason = (*real, failures[-1]), "It had failed before the deadline stopped it."
        elif is_further:
            return JobResult(job, "rerun", "flaky", reason, (failures[-1], *failures[:-1]))
        own = self.trunk.lacks(job, real or failures[-1:])
        if not own:
            return JobResult(job, "fail", "unclassified", f"{reason} The merge base fails the same way.", failures)
        comparable, comparison = self._compare_with_base(job, failures, own)
        return JobResult(job, "fail", "new" if comparable else "unclassified", f"{reason} {comparison}", failures)

    def _judge_failure(self, job: Job, failures: tuple[Failure, ...], earlier: Attempts) -> JobResult:
        """Judge a failed attempt by rules 3 to 6."""
        own = self.trunk.lacks(job, telling(failures))
        is_shared = says_why(failures) and not own
        hidden = why_hidden(job, telling(failures), self.trunk.change)
        if is_shared and not hidden:
            breakage = self.trunk.breakage(job, telling(failures))
            reason = f"Fails the same way on the merge base.{_describe_breakage(breakage)}"
            return JobResult(job, "pass", "broken_trunk", reason, telling(failures), breakage=breakage)

        outage = find_outage(job, failures)
        if job.log is None and not job.suite:
            suspicions = ["A missing log suggests a lost runner."]
            repeated = any(attempt.log is None for attempt in earlier.failed)
        else:
            suspects = (*own, *outage)
            suspicions = [self._suspicion(job, each) or (_OUTAGE if each in outage else "") for each in suspects]
            repeated = bool(identities(suspects) & identities(self._read(earlier.failed, job)))
            # What nothing excuses is named first.
            own = tuple(sorted(own, key=lambda failure: bool(self._suspicion(job, failure))))
        if suspicions and all(suspicions) and not repeated:
            reason = " ".join(dict.fromkeys(suspicions))
            return JobResult(job, "rerun", "flaky", reason, own or outage or failures)

        if is_shared:
            comparable, reason = False, f"Fails the same way on the merge base, but {hidden}."
        elif outage and set(own) <= set(outage) and self.trunk.had_outage_on_base(job):
            comparable, reason = False, "The machine or the network stopped it, as on the merge base."
        else:
            comparable, reason = self._compare_with_base(job, failures, own)
        if repeated:
            reason += " Failed the same way on a rerun."
        if expired := next((flake for failure in own for flake in self._entries(job, failure, expired=True)), None):
            reason += f" Its entry as a known flake expired on {expired.expires}."
        shown = telling(failures) if is_shared else own or failures
        verdict: Verdict = "new" if comparable else "unclassified"
        return JobResult(job, "fail", verdict, reason, shown)

    def _suspicion(self, job: Job, failure: Failure) -> str:
        """Why this failure may be a flake, or nothing."""
        if failure.vague:
            return ""
        if failure.transient:
            return f"The failure is of a transient kind ({failure.category})."
        if entries := self._entries(job, failure, expired=False):
            return f"A known flake until {entries[0].expires}: {entries[0].reason.rstrip('.')}."
        if self.trunk.comes_and_goes(job, failure):
            return "The same failure comes and goes on trunk."
        return ""

    def _compare_with_base(self, job: Job, failures: Sequence[Failure], own: Sequence[Failure]) -> tuple[bool, str]:
        """Whether the merge base shows that the failure is new, and what it shows."""
        base = self.trunk.on_base(job)
        if not self.trunk.has_base:
            return False, "There is no merge base to compare with."
        if not base.entries:
            return False, "Did not run on the merge base."
        ours, theirs = (each.settings.get(NIGHTLY) for each in (job, base.entries[-1]))
        if ours and theirs and ours != theirs:
            return False, f"The merge base had the nightly {theirs}, not {ours}, so torch may be at fault."
        if not base.failed_since_last_pass:
            if not base.last_pass:
                return False, f"No result on the merge base ({base.entries[-1].conclusion})."
            same_settings = base.comparable_with(job).entries
            return True, f"Passed on the merge base{'' if same_settings else ', under other settings'}."
        if not base.comparable_with(job).failed_since_last_pass:
            return False, "Failed on the merge base too, but under another engine or other ABI settings."
        if not says_why(self.trunk.base_failures(job)):
            return False, "Failed on the merge base too, without saying why."
        if not own:
            return True, "Failed on the merge base too, but nothing shows that this is the same failure."
        if identities(own) <= identities(self.trunk.base_failures(job)):
            return True, "Failed on the merge base too, but at another line."
        if len(own) < len(telling(failures)):
            return True, "Shares some failures with the merge base, but not this one."
        return True, "Failed on the merge base too, but in another way."

    def _entries(self, job: Job, failure: Failure, *, expired: bool) -> list[KnownFlake]:
        return [
            flake
            for flake in self.known_flakes
            if (flake.expires < self.today) == expired and flake.matches(job.name, failure)
        ]

    def _read(self, attempts: Sequence[Job], job: Job) -> tuple[Failure, ...]:
        return tuple(failure for attempt in attempts for failure in self._read_against_base(attempt, job))

    def _read_against_base(self, attempt: Job, job: Job) -> tuple[Failure, ...]:
        """Read an attempt's failures, with the base's log to compare if that passed or failed."""
        base = self.trunk.on_base(job).comparable_with(job)
        if base.failed_since_last_pass:
            return self.reader.read(attempt, self.trunk.base_log(job))
        passing = next((entry.log for entry in reversed(base.entries) if entry.passed), None)
        return self.reader.read(attempt, passing, base_passed=True)


def _describe_breakage(breakage: Breakage) -> str:
    text = ""
    if breakage.since:
        or_earlier = "" if breakage.start_is_known else " or earlier"
        text += f" Trunk has had it since {short_commit(breakage.since)}{or_earlier}."
    if breakage.fixed_in:
        text += f" Trunk fixed it in {short_commit(breakage.fixed_in)}."
    if breakage.still_failing_at:
        text += f" Trunk still fails at {short_commit(breakage.still_failing_at)}."
    return text
