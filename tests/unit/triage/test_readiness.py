import pytest
from unit.triage.runs import COMPILE, Runs, cell, job, judged, run

from wheelkiln.record import Proof
from wheelkiln.report.wording import release_answer


@pytest.mark.parametrize(
    ("other", "obstacles"),
    [
        (cell("x"), []),
        (cell("x", proof="ran-on-device"), []),
        (job(name="lint"), []),
        (job("skipped", "docs"), []),
        (job("unavailable", "x", optional=True, proof="audited"), []),
        (job("unavailable", "x", proof="audited"), ["not green"]),
        (job("failure", "x", optional=True), ["not green"]),
        (job("pending", "x"), ["not green"]),
        (cell("x", proof="audited"), ["not run"]),
        (cell("x", wheel=None), ["no wheel"]),
        (cell("x", stand_ins=("Wine stood in for Windows",)), ["stand-in"]),
        (cell("x", stand_ins=("Wine stood in for Windows",), release_stand_ins=True), []),
        (cell("x", proof="audited", release_proof=Proof.AUDITED), []),
        (cell("x", proof="built", release_proof=Proof.AUDITED), ["not audited"]),
        (cell("x", release_proof=Proof.RAN_ON_DEVICE), ["not on device"]),
    ],
)
def test_what_a_release_needs(other, obstacles):
    assert list(judged([cell(), other]).release_obstacles) == obstacles


@pytest.mark.parametrize("jobs", [[], [job()], [job("unavailable", optional=True)]])
def test_a_run_that_proves_no_wheel_is_not_releasable(jobs):
    assert list(judged(jobs).release_obstacles) == ["no proof"]


def test_every_planned_cell_needs_its_proof():
    judgement = judged(run(cell("a"), job(name="b"), planned=("a", "b", "c")))
    assert judgement.release_obstacles == {"not run": ("b",), "not green": ("c",)}


def test_broken_trunk_may_merge_but_not_release(tmp_path):
    jobs = [cell(), Runs(tmp_path).failed(COMPILE)]
    judgement = judged(jobs, jobs)
    assert (judgement.gate, judgement.releasable) == ("pass", False)


@pytest.mark.parametrize(
    ("record", "answer", "why"),
    [
        (run(cell()), "Yes.", "has its wheel and passed its smoke test."),
        (run(cell(), partial=True), "Not from this run alone.", "smoke test. A release needs the rest of the matrix"),
        (run(cell(), dirty=True), "Not yet.", "Commit the changes"),
        (run(cell(wheel=None), partial=True), "No.", "1 cell has no wheel."),
        (run(cell(release_proof=Proof.RAN_ON_DEVICE)), "No.", "1 cell has yet to run on its device."),
        (run(cell(proof="audited", release_proof=Proof.AUDITED)), "Yes.", "passed its audit, which the config accepts"),
        (run(cell(stand_ins=("Wine",), release_stand_ins=True)), "Yes.", "a stand-in, which the config allows"),
    ],
)
def test_the_answer_claims_no_more_than_was_proven(record, answer, why):
    actual = release_answer(judged(record))
    assert actual[0] == answer
    assert why in actual[1]
    assert judged(record).releasable == (answer == "Yes.")
