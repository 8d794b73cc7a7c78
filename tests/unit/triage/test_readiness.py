import pytest
from unit.triage.runs import COMPILE, Runs, cell, job, judged, run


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
