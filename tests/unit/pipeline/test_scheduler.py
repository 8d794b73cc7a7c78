import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from wheelkiln.errors import InputError
from wheelkiln.pipeline.facts import ProjectFacts
from wheelkiln.pipeline.scheduler import Budget, Scheduler
from wheelkiln.toolchain.capacity import usable_cores, usable_memory


@pytest.fixture
def scheduler_on(monkeypatch):
    def make(cores, gibibytes):
        monkeypatch.setattr("wheelkiln.pipeline.scheduler.usable_cores", lambda: cores)
        monkeypatch.setattr("wheelkiln.pipeline.scheduler.usable_memory", lambda: gibibytes << 30)
        return Scheduler()

    monkeypatch.delenv("MAX_JOBS", raising=False)
    return make


def test_tasks_never_take_more_than_the_budget_and_all_get_their_turn():
    whole, seeded = Counter(cores=4, memory=8), random.Random(6)
    claims = [Counter(cores=seeded.randint(1, 5), memory=seeded.randint(0, 9)) for _ in range(200)]
    budget, running, seen = Budget(**whole), [], []

    def task(claim):
        with budget.taking(**claim):
            running.append(claim & whole)
            seen.append(sum(list(running), Counter()))
            time.sleep(0.001)
            running.remove(claim & whole)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(task, claims))
    assert len(seen) == 200
    assert all(taken <= whole for taken in seen)


def test_a_task_that_stands_aside_lets_another_run_and_then_has_its_share_again():
    budget, order = Budget(cores=1), []

    def other():
        with budget.taking(cores=1):
            order.append("other")

    with ThreadPoolExecutor(1) as pool, budget.taking(cores=1):
        with budget.standing_aside():
            pool.submit(other).result(timeout=60)
        with pytest.raises(TimeoutError):
            pool.submit(other).result(timeout=0.05)
        order.append("own")
    assert order == ["other", "own", "other"]


def test_what_a_task_gives_back_early_is_free_at_once_and_counts_once():
    budget = Budget(cores=1)

    def other():
        with budget.taking(cores=1):
            return "ran"

    with ThreadPoolExecutor(1) as pool:
        with budget.taking(cores=1):
            budget.give_back()
            assert pool.submit(other).result(timeout=60) == "ran"
        with budget.taking(cores=1), pytest.raises(TimeoutError):
            pool.submit(other).result(timeout=0.05)


def test_a_test_runs_beside_a_compilation(scheduler_on):
    both = threading.Barrier(2, timeout=60)

    def meet(claim):
        with claim:
            both.wait()

    with scheduler_on(2, 16) as scheduler:
        compiling = scheduler.compiling(scheduler.compilers_for(ProjectFacts(source_count=9), with_nvcc=False))
        tasks = [
            scheduler.start_build(lambda: meet(compiling)),
            scheduler.start_test(lambda: meet(scheduler.running_python())),
        ]
        assert [task.result() for task in tasks] == [None, None]


@pytest.mark.parametrize(
    ("cores", "gibibytes", "with_nvcc", "jobs"),
    [(64, 256, False, 64), (64, 16, False, 8), (64, 16, True, 4), (2, 1, True, 1)],
)
def test_the_job_count_respects_memory(scheduler_on, cores, gibibytes, with_nvcc, jobs):
    assert scheduler_on(cores, gibibytes).compilers_for(ProjectFacts(), with_nvcc=with_nvcc).jobs == jobs


def test_max_jobs_decides(scheduler_on, monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "12")
    assert scheduler_on(2, 1).compilers_for(ProjectFacts(), with_nvcc=True).jobs == 12
    monkeypatch.setenv("MAX_JOBS", "many")
    with pytest.raises(InputError, match="MAX_JOBS is 'many'"):
        scheduler_on(2, 1)


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "100000 100000", "memory.max": "4096"},
        {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000", "memory/memory.limit_in_bytes": "4096"},
    ],
    ids=["version 2", "version 1"],
)
def test_a_containers_limits_count(tmp_path, files):
    assert usable_memory(tmp_path) > 4096
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (usable_cores(tmp_path), usable_memory(tmp_path)) == (1, 4096)


def test_threads_that_start_at_once_all_find_uv():
    """In a new process, whose first look at its build settings is made slow."""
    code = """
import sys, time
sys.addaudithook(lambda event, names: event == "import" and "_sysconfigdata" in names[0] and time.sleep(0.3))
from uv import find_uv_bin
from wheelkiln.pipeline.scheduler import Scheduler
with Scheduler() as scheduler:
    for future in [scheduler.start_test(find_uv_bin) for _ in range(4)]:
        future.result()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
