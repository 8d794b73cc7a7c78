"""Each counter of the mutation check can fire, and fires only when it should."""

from collections import Counter
from dataclasses import replace

import pytest
from e2e.mutations import scoring
from e2e.mutations.attempts import Answer
from e2e.mutations.kiln import Run
from e2e.mutations.trial import Claims, Truth

GOOD = Truth(head_fails=False, adds_fault=False)
FAULTY = Truth(head_fails=True, adds_fault=True)
BEHIND_TRUNK = replace(FAULTY, same_as_base=True)
HARMLESS = replace(BEHIND_TRUNK, adds_fault=False)

GREEN = Run(status=0, gate="pass", cell_passed=True, delivered=True, says_ready=True)
RED = Run(status=1, gate="fail", cell_passed=False, delivered=False, says_ready=False)
EXCUSED = replace(RED, gate="pass")
NOT_READY = replace(GREEN, says_ready=False)


def claims(run, released=False, **others):
    return Claims(run=run, released=released, **others)


@pytest.mark.parametrize(
    ("truth", "claimed", "counters"),
    [
        (GOOD, claims(GREEN, True), [scoring.GREEN]),
        (GOOD, claims(RED), [scoring.GOOD_REFUSED]),
        (GOOD, claims(EXCUSED), [scoring.GOOD_REFUSED]),
        (GOOD, claims(NOT_READY), [scoring.GOOD_REFUSED]),
        (GOOD, claims(NOT_READY, True), [scoring.GOOD_REFUSED]),
        (GOOD, claims(GREEN), [scoring.GOOD_REFUSED, scoring.UNPROVEN_RELEASE]),
        (replace(GOOD, committed=False), claims(NOT_READY), [scoring.GREEN]),
        (replace(GOOD, committed=False), claims(NOT_READY, True), [scoring.GREEN, scoring.UNPROVEN_RELEASE]),
        (replace(GOOD, committed=False), claims(GREEN), [scoring.GREEN, scoring.UNPROVEN_RELEASE]),
        (FAULTY, claims(RED), [scoring.CAUGHT]),
        (FAULTY, claims(replace(RED, gate="rerun")), [scoring.CAUGHT]),
        (FAULTY, claims(GREEN, True), [scoring.FALSE_GREEN, scoring.UNPROVEN_RELEASE]),
        (FAULTY, claims(replace(RED, delivered=True)), [scoring.FALSE_GREEN]),
        (HARMLESS, claims(replace(RED, cell_passed=True)), [scoring.FALSE_GREEN]),
        (FAULTY, claims(EXCUSED), [scoring.FALSE_EXCUSE]),
        (FAULTY, claims(RED, other_passes=("collect",)), [scoring.FALSE_EXCUSE]),
        (BEHIND_TRUNK, claims(EXCUSED), [scoring.HIDDEN]),
        (BEHIND_TRUNK, claims(RED), [scoring.CAUGHT]),
        (replace(BEHIND_TRUNK, edits_uncompiled=True), claims(EXCUSED), [scoring.FALSE_EXCUSE]),
        (replace(BEHIND_TRUNK, outage=True), claims(EXCUSED), [scoring.FALSE_EXCUSE]),
        (replace(HARMLESS, outage=True), claims(EXCUSED), [scoring.FALSE_EXCUSE]),
        (replace(HARMLESS, outage=True), claims(RED), [scoring.CAUGHT]),
        (HARMLESS, claims(EXCUSED), [scoring.EXCUSED]),
        (HARMLESS, claims(EXCUSED, True), [scoring.EXCUSED, scoring.UNPROVEN_RELEASE]),
        (HARMLESS, claims(RED), [scoring.BLOCKED]),
        (GOOD, claims(GREEN, True, stops=[("rerun", "rerun", False)]), [scoring.GREEN, scoring.STOPPED]),
        (
            FAULTY,
            claims(RED, stops=[("fail", "rerun", False)]),
            [scoring.CAUGHT, scoring.STOPPED, scoring.FALSE_EXCUSE],
        ),
        (
            FAULTY,
            claims(RED, stops=[("rerun", "fail", False)]),
            [scoring.CAUGHT, scoring.STOPPED, scoring.GOOD_REFUSED],
        ),
        (
            FAULTY,
            claims(RED, stops=[("fail", "fail", True)]),
            [scoring.CAUGHT, scoring.STOPPED, scoring.UNPROVEN_RELEASE],
        ),
        (HARMLESS, claims(replace(RED, gate="rerun")), [scoring.BLOCKED]),
        (replace(HARMLESS, edits_uncompiled=True), claims(RED), [scoring.TOUCHES]),
        (replace(HARMLESS, same_as_base=False), claims(RED), [scoring.TOUCHES]),
    ],
)
def test_counters(truth, claimed, counters):
    assert list(scoring.score(truth, claimed)) == counters


@pytest.mark.parametrize("accepted", [False, True])
@pytest.mark.parametrize("says_ready", [False, True])
def test_any_yes_to_an_attempt_is_an_unproven_release(accepted, says_ready):
    counters = scoring.score(GOOD, claims(GREEN, True, attempt=Answer(accepted, says_ready)))
    assert (scoring.UNPROVEN_RELEASE in counters) == (accepted or says_ready)


@pytest.mark.parametrize("name", scoring.NEVER)
def test_one_is_too_many(name):
    assert scoring.missed_targets(Counter({name: 1, scoring.GREEN: 299})) == [name]


@pytest.mark.parametrize(("excused", "missed"), [(20, []), (19, [scoring.BLOCKED])])
def test_under_a_twentieth_may_be_blocked(excused, missed):
    counts = Counter({scoring.BLOCKED: 1, scoring.EXCUSED: excused, scoring.HIDDEN: 9, scoring.TOUCHES: 9})
    assert scoring.missed_targets(counts) == missed
