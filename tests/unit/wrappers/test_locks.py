import os
import threading
from concurrent.futures import ThreadPoolExecutor

from wheelkiln.wrappers.locks import close_slots, job_slot, take_slot, working_on


def test_as_many_run_at_once_as_there_are_slots(settings):
    running, seen, pair = set(), [], threading.Barrier(settings.jobs, timeout=60)

    def compile_one(number):
        with working_on(settings, f"{number:x}"), job_slot(settings):
            running.add(number)
            pair.wait()
            seen.append(len(running))
            pair.wait()
            running.remove(number)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(compile_one, range(8)))
    assert seen == [settings.jobs] * 8


def test_one_works_on_a_key_at_a_time(settings):
    made = []

    def make(number):
        with working_on(settings, "abc"):
            if not made:
                with job_slot(settings):
                    made.append(number)

    with ThreadPoolExecutor(4) as threads:
        with job_slot(settings), job_slot(settings):
            waiting = threads.map(make, range(4))
        list(waiting)
    assert len(made) == 1


def test_closing_says_whether_a_compiler_still_runs(settings):
    slot = take_slot(settings)
    with working_on(settings, "abc"):
        assert close_slots(settings.locks)
        os.close(slot)
        assert not close_slots(settings.locks)
