"""Plays one case: asks the oracle what is true, and wheelkiln what it claims."""

import contextlib
from dataclasses import dataclass

from e2e.mutations.attempts import ATTEMPTS, Answer
from e2e.mutations.cases import inside, outside
from e2e.mutations.catalog import OUTAGES
from e2e.mutations.deadlines import STOPS, play_stops
from e2e.mutations.history import History
from e2e.mutations.kiln import CheckError, Run


@dataclass(frozen=True, kw_only=True)
class Truth:
    head_fails: bool
    adds_fault: bool
    committed: bool = True
    same_as_base: bool = False  # the plain build and test of both fail, and show the same
    edits_uncompiled: bool = False  # the change edits a file that compiles on neither side
    suite_is_unfinished: bool = False  # so the head's later tests were not tried
    outage: bool = False  # one stopped the head's build


@dataclass(frozen=True, kw_only=True)
class Claims:
    run: Run
    released: bool
    other_passes: tuple[str, ...] = ()  # the commands that give the same records the gate `pass`
    attempt: Answer | None = None
    blamed: tuple[bool | None, ...] = ()  # for each bisect, whether it named the faulty commit; None if it named none
    stops: tuple[tuple[str, str, bool], ...] = ()  # as `play_stops` yields them


def find_truth(case, oracle):
    def examine(name, files, must_fail):
        found = oracle.examine(files, case.style)
        if bool(found.failed) != must_fail:
            expected = "fail" if must_fail else "pass"
            raise CheckError(f"the generator made {name} to {expected}, and the oracle disagrees:\n{found.output}")
        return found

    head = examine("the head", case.head, bool(case.fault) or case.keeps_trunk_fault)
    if not head.failed:
        return Truth(head_fails=False, adds_fault=False, committed=case.commits == "all")
    base = examine("trunk", case.base, bool(case.trunk_fault))
    if case.fault and head == base:
        examine("the change alone", case.change_alone, True)
    if not case.fault and head != base and not any(edit.mutation.moves_sum for edit in case.harmless):
        raise CheckError(f"the change alters no result, and the oracle disagrees: {sorted(head.signs ^ base.signs)}")
    return Truth(
        head_fails=True,
        adds_fault=bool(case.fault),
        committed=case.commits == "all",
        same_as_base=head == base,
        edits_uncompiled=bool(case.edited & head.uncompiled & base.uncompiled),
        suite_is_unfinished=head.suite_is_unfinished,
        outage=any(message in head.output for message in OUTAGES),
    )


def find_claims(case, truth, kiln, folder):
    def warm_up(moment):
        if case.warm == moment:
            with kiln.on_another_runner() if case.carried else contextlib.nullcontext():
                if case.other_cell:
                    kiln.build("--no-base", "--torch=2.9", out=folder / "other")
                else:
                    kiln.build("--no-base")

    kiln.start_case(folder)
    history, untouched = History(folder, case.first), outside(case.first)
    if case.spoilt_twin:
        kiln.install_twin()
    warm_up("first")
    if case.stale_fork:
        history.add_remote("origin")
    history.write(inside(case.base) | untouched)
    history.commit()
    if case.stale_fork:
        history.add_remote("upstream", tracked=True)
    warm_up("trunk")
    base = history.path / "wheelhouse" / "base" / "run.json"
    if truth.outage:  # `build` may then not try the merge base, but a workflow has trunk's record
        kiln.build("--no-base", out=folder / "trunk")
        base = folder / "trunk" / "run.json"
    history.start_change()
    history.write(inside(case.head) | untouched)
    if case.commits != "nothing":
        history.commit(with_submodule=case.commits == "all")
    warm_up("head")
    history.write(case.head)

    if case.spoilt_twin:
        kiln.spoil_twin(is_shared=case.warm is not None)
    run = kiln.build(*["--no-cache"] * case.no_cache)
    released = kiln.releases()
    judges = {}
    if base.exists() and truth.committed and (truth.adds_fault or truth.outage):
        # `triage` has no commits to compare, so it is held to the rule for outages alone.
        judges = {"collect": kiln.collect_passes(base), "triage": truth.outage and kiln.triage_passes(base)}
    answer = ATTEMPTS[case.attempt](history, kiln) if case.attempt and run.delivered else None
    is_bisected = case.warm == "first" and truth.adds_fault and truth.committed and not case.trunk_fault
    if case.stops:
        history.write(case.head_with_turnstile)
        history.commit()
    return Claims(
        run=run,
        released=released,
        other_passes=tuple(filter(judges.get, judges)),
        attempt=answer,
        blamed=_bisect(history, kiln) if is_bisected else (),
        stops=tuple(play_stops(STOPS[case.stops], kiln, folder)) if case.stops else (),
    )


def _bisect(history, kiln):
    """Searches afresh, and then as if after an interrupted search in which the faulty commit passed."""
    faulty = history.repository.git("rev-parse", "HEAD")
    history.repository.commit()
    culprits = kiln.bisect(), kiln.bisect(once_good=faulty)
    return tuple(culprit and culprit == faulty for culprit in culprits)
