import pytest

from wheelkiln.github.jobs import latest, real_attempts
from wheelkiln.github.model import RunJob


def listed(*entries):
    """Jobs of one name, each as its attempt, start time and conclusion."""
    fixed = {"name": "test", "seconds": 1, "had_runner": True, "has_failed_step": False, "url": None}
    return [
        RunJob(id=number, check_run_id=number, attempt=attempt, started_at=start, conclusion=conclusion, **fixed)
        for number, (attempt, start, conclusion) in enumerate(entries)
    ]


def test_a_job_that_is_listed_again_keeps_its_first_id():
    jobs = listed((1, "a", "failure"), (2, "a", "failure"), (3, "b", "failure"))
    assert real_attempts([*jobs, jobs[0]]) == [jobs[0], jobs[2]]


@pytest.mark.parametrize("other_is_listed", [True, False])
def test_the_rerun_of_one_namesake_does_not_hide_the_other(other_is_listed):
    entries = [(1, "a", "failure"), (1, "b", "failure"), (2, "c", "success")]
    jobs = listed(*entries, *[(2, "b", "failure")] * other_is_listed)
    assert {job.conclusion for job in latest(real_attempts(jobs))} == {"success", "failure"}


def test_namesakes_that_all_recovered_are_green():
    jobs = listed((1, "a", "failure"), (1, "b", "success"), (2, "c", "success"), (2, "b", "success"))
    assert {job.conclusion for job in latest(real_attempts(jobs))} == {"success"}
