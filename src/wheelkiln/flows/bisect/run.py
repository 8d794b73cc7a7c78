"""Builds the commits that the search asks about, and checks its two ends and its answer."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from wheelkiln.errors import InputError, StepError, WheelkilnError
from wheelkiln.flows.base.change import read_change
from wheelkiln.flows.bisect.builder import Builder, choose_cell
from wheelkiln.flows.bisect.history import History, read_history
from wheelkiln.flows.bisect.notes import Notes, read_notes, write_notes
from wheelkiln.matrix.axes import day_of
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.nightly import with_nightlies
from wheelkiln.process import progress, seconds_to_deadline
from wheelkiln.record import OUT_OF_TIME, Conclusion, Job, Proof, Step
from wheelkiln.report.bisection import Bisection
from wheelkiln.report.wording import count, list_changes, quote
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.files import remove_tree
from wheelkiln.toolchain.locks import short_hash
from wheelkiln.triage.attempts import FailureReader, telling
from wheelkiln.triage.bisection import Failed, Mark, Marks, Search, has_same_cause
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.hiding import find_outage
from wheelkiln.triage.versions import changes_between

_TRIES = 3  # of a commit that an outage stops


class _NoAnswerError(WheelkilnError):
    """The search cannot go on. The message is the reason."""


def bisect(selection: Selection, good: str, bad: str, cell_name: str | None) -> Bisection:
    history = read_history(selection.project, good, bad)
    cell, plan, rules = choose_cell(selection, cell_name, history.checkout, history.bad)
    cache = Cache.from_environment()
    key = short_hash(repr((selection.project.resolve(), history.good, history.bad, cell.id)))
    folder = cache.root / "bisect" / key
    # The workspace keeps pruning away between two builds.
    with cache.locks.holding(str(folder), what="the same bisect"), cache.workspace():
        notes = read_notes(file := folder / "notes.json")
        cells = tuple(with_nightlies(plan, selection.nightly or notes.nightly).cells)
        nightly = next((each.nightly for each in cells if each.nightly), None)
        if not notes.marks:
            remove_tree(folder)
        folder.mkdir(parents=True, exist_ok=True)

        progress.info("bisecting %s over %s", cell.id, count(len(history.parents), "commit"))
        if nightly:
            progress.info("every commit gets the nightly torch %s", nightly)
        if history.checkout.has_changes(cache.folders):
            progress.info("the checkout's uncommitted changes are not built")
        if notes.marks:
            progress.info("resuming: %s narrow the search", count(len(notes.marks), "earlier result"))

        def save(marks: Marks) -> None:
            write_notes(Notes(marks, day_of(nightly) if nightly else None), file)

        trials = Trials(history, Builder(history.checkout, selection, cell, cells).build, FailureReader(rules), folder)
        found = trials.search(notes.marks, save)
        if found.suspects:  # otherwise it may go on once the trouble has passed
            file.unlink(missing_ok=True)
        return replace(found, cell=cell.id, nightly=nightly)


class Trials:
    """The builds of one search."""

    def __init__(self, history: History, build: Callable[[str, Path], Job], reader: FailureReader, out: Path) -> None:
        self._history, self._build, self._reader, self._out = history, build, reader, out
        self._tried = 0
        self._bad: Failed | None = None
        self._passing_log: Path | None = None  # of `good`
        self._jobs: dict[str, Job] = {}  # each commit's last attempt
        self._skipped: dict[str, str] = {}  # and why
        self._in_outage = False

    def search(self, hints: Marks, save: Callable[[Marks], None]) -> Bisection:
        history, suspects, reason = self._history, [], None
        named = {*history.parents, *(parent for own in history.parents.values() for parent in own)}
        search = Search(history.parents, history.good, history.bad, {c: hints[c] for c in hints if c in named})

        def build(commit: str, left: int) -> Mark:
            save(search.hints | search.marks)
            return self._mark(commit, f"{count(left, 'suspect')} left")

        try:
            self._check_bad()
            self._check_good()
            suspects = search.run(build)
            save(search.marks)
            # The first is owed. The second takes the place of the build that a skipped commit costs.
            for _ in range(1 if self._skipped else 2):
                self._confirm(suspects[-1])
        except _NoAnswerError as error:
            suspects, reason = [], str(error)
        if suspects[1:]:
            reason = f"Any of {len(suspects)} commits may be the first bad one, since skipped commits hide it."
        job = self._jobs.get(suspects[-1] if suspects else history.bad)
        return Bisection(
            culprit=suspects[0] if len(suspects) == 1 else None,
            reason=reason,
            cause=self._bad.cause if self._bad else None,
            tried=self._tried,
            skipped=self._skipped,
            suspects=tuple(suspects),
            titles={commit: history.describe(commit) for commit in (*suspects[-20:], *self._skipped)},
            changes=self._changes_by(suspects[0]) if len(suspects) == 1 else (),
            log=job.log if job else None,
        )

    def _check_bad(self) -> None:
        bad = self._history.bad
        job, failures, outage = self._try(bad, "to learn the cause")
        if job.passed:
            dirty = " without the uncommitted changes" if self._history.checkout.has_changes([]) else ""
            raise InputError(f"--bad {bad[:7]} passes{dirty}, so there is nothing to find; give a commit that fails")
        if job.conclusion is Conclusion.UNAVAILABLE:
            raise InputError(f"{job.name} is unavailable on this host: {job.reason}")
        if outage:
            raise _NoAnswerError(f"A transient failure stopped {bad[:7]} {_TRIES} times: {quote(outage)}")
        self._bad = Failed(job, failures)
        progress.info("%s is bad: %s", bad[:7], quote(self._bad.cause))

    def _check_good(self) -> None:
        good = self._history.good
        mark = self._mark(good, "to check that it is good")
        if self._in_outage:
            raise _NoAnswerError(f"--good {good[:7]} could not be checked: {self._skipped[good]}")
        if mark == Mark.BAD:
            raise InputError(
                f"--good {good[:7]} is bad: it fails in the same way. Give an earlier commit. If this one has passed "
                f"before, the cause lies outside git, as in a requirement's new release; see {self._jobs[good].log}"
            )
        if mark == Mark.SKIPPED:
            raise InputError(f"--good {good[:7]} is not good; give a commit that passes: {self._skipped[good]}")
        assert self._bad
        self._passing_log, cause = self._jobs[good].log, self._bad.cause
        self._bad = Failed(self._bad.job, self._read(self._bad.job))
        if self._bad.cause.text != cause.text:
            progress.info("%s prints that too, so the cause is: %s", good[:7], quote(self._bad.cause))

    def _read(self, job: Job) -> tuple[Failure, ...]:
        """Read an attempt's failures, without the errors that the good commit prints too."""
        failures = self._reader.read(job, self._passing_log, base_passed=True)
        return tuple(each for each in failures if not each.harmless) or failures

    def _confirm(self, commit: str) -> None:
        """Build the bad suspect again, since one failure may be luck."""
        assert self._bad
        failed = self._jobs[commit]
        mark = self._mark(commit, "to see that it fails again")
        if mark == Mark.GOOD:
            changes = changes_between(failed, self._jobs[commit])
            meanwhile = f" Changed meanwhile: {list_changes(changes, self._bad.cause)}." if changes else ""
            raise _NoAnswerError(f"The failure is flaky: {commit[:7]} failed, and then passed.{meanwhile}")
        if mark == Mark.SKIPPED:
            why = self._skipped.pop(commit)
            raise _NoAnswerError(f"The failure may be flaky: {commit[:7]} had it, and then failed otherwise: {why}")

    def _mark(self, commit: str, purpose: str) -> Mark:
        was_in_outage, self._in_outage = self._in_outage, False
        try:
            mark = self._compare(commit, *self._try(commit, purpose))
        except StepError as error:
            mark, self._skipped[commit] = Mark.SKIPPED, str(error)
        progress.info("%s is %s%s", commit[:7], mark, f": {self._skipped[commit]}" if mark == Mark.SKIPPED else "")
        if was_in_outage and self._in_outage:  # so it is not the doing of one commit
            raise _NoAnswerError(f"Two commits in a row met trouble; run this again later: {self._skipped[commit]}")
        return mark

    def _compare(self, commit: str, job: Job, failures: tuple[Failure, ...], outage: Failure | None) -> Mark:
        """Hold an attempt against the bad commit's. Raises StepError with the reason to skip it."""
        assert self._bad
        if outage:
            self._in_outage = True
            raise StepError(f"a transient failure stopped it {_TRIES} times: {quote(outage)}")
        is_untested = job.passed and self._bad.job.step == Step.SMOKE and not Proof.RAN.is_met_by(job.proof)
        if is_untested or job.conclusion is Conclusion.UNAVAILABLE:
            raise StepError(f"it cannot be proven on this host: {job.reason}")
        if job.passed:
            return Mark.GOOD
        checkout, bad, failed = self._history.checkout, self._history.bad, Failed(job, failures)
        if has_same_cause(self._bad, failed, read_change(checkout, commit, bad), read_change(checkout, bad, commit)):
            return Mark.BAD
        raise StepError(quote(failed.cause))

    def _try(self, commit: str, purpose: str) -> tuple[Job, tuple[Failure, ...], Failure | None]:
        """Build a commit until no outage stops it. Gives the last attempt, its failures, and the outage if any."""
        for _ in range(_TRIES):
            self._tried += 1
            progress.info("build %d, %s: %s", self._tried, purpose, self._history.describe(commit))
            job = self._jobs[commit] = self._build(commit, self._out / f"{self._tried}-{commit[:7]}")
            if job.passed or job.conclusion is Conclusion.UNAVAILABLE:
                return job, (), None
            if not seconds_to_deadline():
                raise _NoAnswerError(f"{OUT_OF_TIME.capitalize()}.")
            failures = self._read(job)
            # One test's trouble with the network says nothing against the other tests' failures.
            has_more = self._bad is None and any(not each.transient for each in telling(failures))
            if self._bad:
                has_more = any(each.identity == self._bad.cause.identity for each in failures)
            outage = next((each for each in find_outage(job, failures) if not (each.test and has_more)), None)
            if outage is None:
                break
            purpose = "after a transient failure"
        return job, failures, outage

    def _changes_by(self, culprit: str) -> tuple[str, ...]:
        """The versions that differ from its first parent's, as when it lifts a pin."""
        before = self._jobs.get(self._history.parents[culprit][0]) if self._history.parents[culprit] else None
        return tuple(map(str, changes_between(before, self._jobs[culprit]))) if before else ()
