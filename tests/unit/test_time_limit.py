"""When a build's program is stopped."""

import pytest

from wheelkiln.pipeline import scheduler
from wheelkiln.process import deadline
from wheelkiln.process.deadline import Slots, TimeLimit


def test_the_time_lost_to_another_build_does_not_count(monkeypatch):
    now = 0
    monkeypatch.setattr(scheduler.time, "monotonic", lambda: now)
    sharing = scheduler.Sharing()
    with sharing.taking_turns():
        with sharing.taking_turns():
            now = 1000  # before the program starts
            limit = TimeLimit(100, Slots(lambda: pytest.fail("the slots must stay open"), sharing.seconds_lost))
            now = 1060
        now = 1500
        assert (limit.allows(129), limit.allows(131)) == (True, False)


@pytest.mark.parametrize(("left", "last"), [(3600, 3900), (20, 40)])
def test_a_running_compiler_may_finish_after_the_deadline_but_not_for_ever(monkeypatch, left, last):
    monkeypatch.setattr(deadline, "seconds_to_deadline", lambda: left)
    limit = TimeLimit(10**6, Slots(lambda: True, lambda: 0))
    assert (limit.seconds, limit.allows(last - 1), limit.allows(last)) == (left, True, False)
    assert not TimeLimit(10**6, None).allows(left)


def test_the_program_is_stopped_a_moment_after_its_last_compiler(monkeypatch):
    monkeypatch.setattr(deadline, "seconds_to_deadline", lambda: 100)
    limit = TimeLimit(10**6, Slots(iter([True, False, False]).__next__, lambda: 0))
    assert [limit.allows(seconds) for seconds in (110, 110.5, 111.5)] == [True, True, False]
