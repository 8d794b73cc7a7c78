"""The sentences that the comment and the terminal share. They are plain text, and may hold untrusted parts."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from wheelkiln.matrix.axes import AXES, parse_cell_id
from wheelkiln.record import PROOFS, Conclusion, Proof, RunRecord, short_commit
from wheelkiln.triage import readiness
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.hiding import stopped_before_tests
from wheelkiln.triage.judgement import Breakage, Cause, JobResult, Judgement, VersionChange
from wheelkiln.triage.trunk import same_commit

Groups = dict[str, list[JobResult]]

STOPPED = "out of time"  # the state of a job that the deadline stopped, and that a rerun takes further

_MOST_VERSIONS = 8
_HASH = re.compile(r"[0-9a-f]{4,64}")
_ERROR_MARKER = ">>> the error quoted above"
_CONCLUSION_STATES = {
    Conclusion.SUCCESS: "passed",
    Conclusion.ACTION_REQUIRED: "awaiting approval",
    Conclusion.STALE: "cancelled",
}
_UNSETTLED = (
    *(Conclusion.PENDING, Conclusion.ACTION_REQUIRED, Conclusion.CANCELLED, Conclusion.STALE),
    *(Conclusion.MISSING, Conclusion.UNAVAILABLE),
)
# The order of the title's counts.
_STATES = (
    *("new", "unclassified", "unavailable", "blocked", "pending", "awaiting approval", "cancelled", "missing"),
    *(STOPPED, "flaky", "broken trunk", "passed", "optional", "neutral", "skipped"),
)
# What decides the gate, by the state of the jobs. A blocked job is counted under the one that it needs.
_MERGE_REASONS = {
    "new": "failed in a way that the merge base does not",
    "unclassified": "failed, and the merge base cannot show whether this change is at fault",
    "unavailable": "could not be built or tested on the machine at hand",
    "broken trunk": "failed the same way on the merge base",
    "flaky": "passed on a rerun",
}
_OBSTACLES = {
    readiness.NOT_GREEN: ("{} job is not green", "{} jobs are not green"),
    readiness.NOT_RUN: ("{} cell was never installed and run", "{} cells were never installed and run"),
    readiness.NOT_ON_DEVICE: ("{} cell has yet to run on its device", "{} cells have yet to run on their devices"),
    readiness.NOT_AUDITED: ("{} cell was never audited", "{} cells were never audited"),
    readiness.NO_WHEEL: ("{} cell has no wheel", "{} cells have no wheel"),
    readiness.STAND_IN: (
        "{} cell used a stand-in, which a release refuses",
        "{} cells used stand-ins, which a release refuses",
    ),
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def state(result: JobResult) -> str:
    """A word or two for how a job stands: its verdict, unless a rerun has overtaken that."""
    if result.verdict == "flaky" and result.job.is_out_of_time:
        return STOPPED
    if result.verdict == "flaky" and result.job.passed and not result.failures:  # it only needed more time
        return "passed"
    if result.verdict and not is_unsettled(result):
        return result.verdict.replace("_", " ")
    if result.job.is_optional_and_unavailable:
        return "optional"
    return _CONCLUSION_STATES.get(result.job.conclusion, result.job.conclusion)


def is_unsettled(result: JobResult) -> bool:
    """Whether a job's last attempt neither passed nor failed, where that matters."""
    if result.job.is_optional_and_unavailable:
        return result.verdict is None
    if result.job.conclusion == Conclusion.SKIPPED:
        return result.verdict is None and result.gate != "pass"
    return result.job.conclusion in _UNSETTLED


def title(judgement: Judgement) -> str:
    counts = Counter(state(result) for result in judgement.jobs)
    if not judgement.head.jobs:
        return "No job ran"
    if counts.keys() == {"passed"}:
        return "1 job passed" if counts["passed"] == 1 else f"All {counts['passed']:,} jobs passed"
    return _list_states(counts)


def commit_of(record: RunRecord) -> str:
    return short_commit(record.commit or "unknown")


def changes_in(record: RunRecord) -> str:
    return " with uncommitted changes" if record.dirty else ""


def merge_answer(judgement: Judgement) -> tuple[str, str]:
    """Answer "Can I merge?" in a word or two, and say why."""
    deciding = [result for result in judgement.jobs if result.gate == judgement.gate]
    counts = Counter(state(result) for result in deciding if result.verdict != "blocked")
    if not judgement.head.jobs:
        return "No.", "A run with no jobs proves nothing."
    if judgement.gate == "pending":
        approval = f" ({counts['awaiting approval']:,} awaiting approval)" if counts["awaiting approval"] else ""
        return "Not yet.", f"Wait for {count(counts.total(), 'unfinished job')}{approval}."
    if judgement.gate == "rerun":
        why = _list_states(counts).replace("flaky", "probably flaky") or "skipped for a job that has since passed"
        resume = " Re-run the failed jobs, which go on from their saved objects." if counts[STOPPED] else ""
        return "Not yet.", f"Rerun {count(counts.total() or len(deciding), 'job')} first: {why}.{resume}"
    reasons = [f"{count(counts[name], 'job')} {reason}" for name, reason in _MERGE_REASONS.items() if counts[name]]
    if judgement.gate == "fail":
        return "No.", f"{'; '.join(reasons)}."
    if counts["broken trunk"]:
        return "Yes.", f"No new failure showed: {'; '.join(reasons)}. {_what_excuses_leave_open(deciding)}"
    if reasons:
        return "Yes.", f"No failure is due to this change: {'; '.join(reasons)}."
    return "Yes.", "Nothing failed."


def release_answer(judgement: Judgement) -> tuple[str, str]:
    """Answer "Can I release?" in a word or two, and say why."""
    obstacles = judgement.release_obstacles
    if readiness.NO_PROOF in obstacles:
        return "No.", "Nothing in this run shows that a wheel was installed and run."
    if obstacles:
        problems = [
            forms[len(obstacles[obstacle]) > 1].format(f"{len(obstacles[obstacle]):,}")
            for obstacle, forms in _OBSTACLES.items()
            if obstacle in obstacles
        ]
        return "Not yet." if _only_waits(judgement) else "No.", f"{'; '.join(problems)}."
    proven = _what_is_proven(judgement)
    if judgement.head.partial:
        commit = ", from a commit with no uncommitted changes" if judgement.head.dirty else ""
        return "Not from this run alone.", f"{proven}. A release needs the rest of the matrix too{commit}."
    if judgement.head.dirty:
        return "Not yet.", f"{proven}. Commit the changes and build again: a release is made from a commit."
    if refusals := judgement.head.release_refusals:
        more = f" It has {count(len(refusals) - 1, 'more reason')}." if refusals[1:] else ""
        return "No.", f"{proven}, but `wheelkiln release` refuses: {refusals[0]}.{more}"
    return "Yes.", f"{proven}."


def quote(failure: Failure) -> str:
    """The failure's line, without the runner's marker or ours, and with its test if the line does not name it."""
    text = failure.text.removeprefix("##[error]").removeprefix("[wheelkiln] error: ")
    text = next((line.strip() for line in failure.message if text in line), text)  # a wrapped line's whole paragraph
    return f"{failure.test}: {text}" if failure.test and failure.test not in text else text


def surroundings(failure: Failure) -> list[str]:
    """The lines around a failure, if there are any. The failure is named once, so a marker takes its place."""
    lines = [_ERROR_MARKER if line.strip() == failure.text else line for line in failure.context]
    return lines if any(line != _ERROR_MARKER for line in lines) else []


def kind_of(cause: Cause) -> str:
    """A cause's verdict in words. A job that only needs more time is not called flaky."""
    return STOPPED if state(cause.jobs[0]) == STOPPED else (cause.verdict or "").replace("_", " ")


def spread(cause: Cause) -> str:
    """Say which jobs a cause hits, and how many more it holds up."""
    blocks = f"; blocks {count(len(cause.blocked), 'more job')}" if cause.blocked else ""
    return f"{cause.scope[:1].upper()}{cause.scope[1:]}{blocks}."


def job_remarks(result: JobResult, cause: Cause) -> list[str]:
    """What sets a job apart among those of its cause."""
    remarks = [state(result)] if result.verdict != cause.verdict or is_unsettled(result) else []
    if result.job.conclusion == Conclusion.TIMED_OUT and state(result) != STOPPED:
        remarks.append("timed out")
    if result.job.step and not result.job.passed:
        remarks.append(f"{result.job.step} step")
    return remarks


def reproduce_command(cause: Cause) -> str | None:
    return next((result.job.reproduce for result in cause.jobs if result.job.reproduce), None)


def broke_a_commit_that_passed(cause: Cause) -> bool:
    return any(job.earlier_pass and job.earlier_pass.fails_now for job in cause.jobs)


def what_changed(cause: Cause) -> str | None:
    """Say which versions differ from those with which a cause's jobs passed."""
    passes = [result.earlier_pass for result in cause.jobs if result.earlier_pass]
    if not passes:
        return None
    first = min(passes, key=lambda each: not each.fails_now)
    alike = [each for each in passes if (each.commit, each.fails_now) == (first.commit, first.fails_now)]
    commit = short_commit(first.commit or "")
    if not first.fails_now:
        when = f"It passed{f' at {commit}' if commit else ' before'} with other versions"
    elif first.fails_now == "head":
        when = "This same commit passed before. Changed since"
    else:
        when = f"The merge base {commit} passed before, and now fails. Changed since"
    # What all of the jobs have comes first.
    changes = [change for change, _ in Counter(change for each in alike for change in each.changes).most_common()]
    return f"{when}: {list_changes(changes, cause.failure)}."


def list_changes(changes: Sequence[VersionChange], failure: Failure) -> str:
    """List some changes, led by the packages that the failure names."""
    text = " ".join((failure.text, *failure.context)).lower().replace("_", "-")
    ordered = sorted(changes, key=lambda change: change.name.lower().replace("_", "-") not in text)
    more = f" and {len(ordered) - _MOST_VERSIONS:,} more" if ordered[_MOST_VERSIONS:] else ""
    return ", ".join(map(str, ordered[:_MOST_VERSIONS])) + more


def bisect_command(cause: Cause) -> str | None:
    """The command that finds the commit which broke trunk, if history leaves several suspects."""
    if cause.verdict != "broken_trunk" or broke_a_commit_that_passed(cause):
        return None
    broken = [(result, result.breakage) for result in cause.jobs if result.breakage]
    if any(breakage.has_one_suspect for _, breakage in broken):
        return None
    for result, breakage in sorted(broken, key=lambda each: not each[1].last_good):
        good, bad, start = breakage.last_good, breakage.first_bad or "", _bisecting(result)
        if start and (good or breakage.since) and _HASH.fullmatch(bad) and not same_commit(good, bad):
            shown = good[:12] if good and _HASH.fullmatch(good) else "A_COMMIT_THAT_PASSED"
            return f"{start} --good {shown} --bad {bad[:12]}"
    return None


def _bisecting(result: JobResult) -> str | None:
    """The command with the options that select a job's cell, if it is one."""
    cell = parse_cell_id("py{python}-torch{torch}-{backend}-{os}".format_map(defaultdict(str, result.axes)))
    if cell is None:
        return None
    launcher, _, options = (result.job.reproduce or "").partition(" build --")
    if not re.match(r"(?:python \S+ --)+torch ", options):  # another tool's, such as `cargo build --release`
        return "wheelkiln bisect " + " ".join(f"--{axis} {value}" for axis, value in cell.axes.items())
    is_shared = any(f"--{options}".count(f"--{axis} ") > 1 for axis in AXES)
    return f"{launcher} bisect --{options}{f' --cell {cell.id}' if is_shared else ''}"


def is_fixed_on_trunk(cause: Cause) -> bool:
    """Whether trunk passes every job of this cause, in a run known to be newer than the merge base."""
    return all(job.breakage and job.breakage.fixed_in and job.breakage.base_is_placed for job in cause.jobs)


def rebase_advice(cause: Cause, branch: str) -> str | None:
    """Say whether a rebase helps. A fix is promised only where trunk's history shows one for every job of the cause."""
    breakages: list[Breakage] = [result.breakage for result in cause.jobs if result.breakage]
    if cause.verdict != "broken_trunk" or not breakages:
        return None
    if is_fixed_on_trunk(cause):
        return f"Rebase onto `{branch}` to get the fix."
    if all(each.fixed_in for each in breakages):
        return f"Rebase onto `{branch}` to get the fix, unless this change already has that commit."
    if any(each.fixed_in for each in breakages):
        return f"A rebase onto `{branch}` clears only some of these jobs."
    if any(each.still_failing_at for each in breakages):
        return f"A rebase onto `{branch}` will not help yet."
    return f"Rebase onto `{branch}` once it passes there; no run is known to show that yet."


def unsettled(judgement: Judgement) -> list[JobResult]:
    """The jobs without a result, the most urgent first."""
    return sorted(filter(is_unsettled, judgement.jobs), key=lambda result: result.urgency)


def group_by_reason(results: Sequence[JobResult]) -> Groups:
    return _group(results, lambda result: [result.reason])


def stand_ins(judgement: Judgement) -> Groups:
    return _group(judgement.jobs, lambda result: result.job.stand_ins)


def warnings(judgement: Judgement) -> Groups:
    return _group(judgement.jobs, lambda result: result.job.warnings)


def suites(judgement: Judgement) -> Groups:
    """The cells that ran the project's suite, by its counts. Those with most failures come first."""
    ran = [(result.job.suite, result) for result in judgement.jobs if result.job.suite]
    groups = defaultdict(list)
    for suite, result in sorted(ran, key=lambda each: (each[1].job.passed, -each[0].failed)):
        groups[suite.counts].append(result)
    return groups


def wheels(judgement: Judgement) -> Groups:
    return _group(judgement.jobs, lambda result: filter(None, [result.job.wheel]))


def withheld(judgement: Judgement) -> Groups:
    """Cells that passed and have no wheel, by the reason."""
    cells = [result for result in judgement.jobs if result.job.passed and not result.job.wheel]
    return _group(cells, lambda result: filter(None, [result.job.reason]))


def _group(results: Sequence[JobResult], keys: Callable[[JobResult], Iterable[str]]) -> Groups:
    groups = defaultdict(list)
    for result in results:
        for key in keys(result):
            groups[key].append(result)
    return groups


def weakest_proof(results: Sequence[JobResult]) -> str:
    proofs = [result.job.proof for result in results]
    return "none" if None in proofs else next(proof for proof in PROOFS if proof in proofs)


def name_some(results: Sequence[JobResult], *, as_code: bool = False) -> str:
    """Name a few jobs, or else count them."""
    if len(results) > 2:
        return count(len(results), "cell")
    return " and ".join(f"`{result.name}`" if as_code else result.name.replace("`", "") for result in results)


def _what_excuses_leave_open(results: Sequence[JobResult]) -> str:
    excused = [result for result in results if result.verdict in ("broken_trunk", "blocked")]
    untested = sum(each.verdict == "blocked" or stopped_before_tests(each.job, each.failures) for each in excused)
    if not untested and all(each.job.suite for each in excused):
        return "Every other test of their suites ran."
    if not untested:
        return "What comes after those failures was not tested."
    return f"{count(untested, 'excused job')} stopped before any test, and so tested nothing of this change."


def _only_waits(judgement: Judgement) -> bool:
    """Whether all that holds up a release is jobs that have yet to finish or be rerun."""
    waiting = {result.name for result in judgement.jobs if result.gate in ("pending", "rerun")}
    obstacles = judgement.release_obstacles
    return obstacles.keys() == {readiness.NOT_GREEN} and waiting.issuperset(obstacles[readiness.NOT_GREEN])


def _what_is_proven(judgement: Judgement) -> str:
    cells = [result for result in judgement.jobs if result.job.wheel]
    passed = "its audit, which the config accepts" if weakest_proof(cells) == Proof.AUDITED else "its smoke test"
    if cells and all(result.job.suite for result in cells):
        passed += " and its suite"
    optional = sum(state(result) == "optional" for result in judgement.jobs)
    exception = f", but for {count(optional, 'optional cell')}" if optional else ""
    stood_in = sum(bool(result.job.stand_ins) for result in cells)
    allowance = f"; {count(stood_in, 'cell')} used a stand-in, which the config allows" if stood_in else ""
    return f"Every cell of this run has its wheel and passed {passed}{exception}{allowance}"


def _list_states(counts: Counter[str]) -> str:
    return ", ".join(
        count(counts[name], "new failure") if name == "new" else f"{counts[name]:,} {name}"
        for name in _STATES
        if counts[name]
    )
