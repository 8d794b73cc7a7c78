"""A job that the deadline stopped is `rerun` as long as each attempt gets further."""

from dataclasses import replace

import pytest
from unit.triage.runs import COMPILE, NETWORK, Runs, cell, job, judged, outcome, result_of

from wheelkiln import record
from wheelkiln.record import OUT_OF_TIME, Progress, Suite, Timing
from wheelkiln.report.markdown import render_markdown
from wheelkiln.triage.suite import ENDED_DURING_TEST, Raised, describe_test

COMPILING = (
    "[wheelkiln] step: compile",
    "[1/40] /cache/work/x/engine/compilers/c++ -Werror=format -c csrc/error.cpp -o error.o",
    "csrc/error.cpp:3:7: warning: unused variable 'failed' [-Wunused-variable]",
    "ptxas warning : Value of threads per SM is out of range",
)
RERUN, NEW = ("flaky", "rerun"), ("new", "fail")


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


@pytest.fixture
def stopped(runs):
    def make(*counts, lines=(), step="compile", **fields):
        """An attempt for each count of (reused, compiled), or for None without progress."""
        log = runs.log(*COMPILING, *lines, "[wheelkiln] timed out after 20513 s", f"[wheelkiln] note: {OUT_OF_TIME}")
        progresses = (
            each and Progress(**dict(zip(("reused", "compiled", "before"), each, strict=False))) for each in counts
        )
        stop = job("timed_out", log=log, reason=OUT_OF_TIME, step=step, **fields)
        return [replace(stop, attempt=at, timing=Timing(progress=each)) for at, each in enumerate(progresses, 1)]

    return make


@pytest.mark.parametrize("step", ["provision", "compile", "smoke"])
@pytest.mark.parametrize(
    ("counts", "expected", "words"),
    [
        ([(0, 40)], RERUN, "with 40 files and stages done. Re-run the failed jobs"),
        ([(0, 40), (40, 30), (70, 1)], RERUN, "71 files and stages done, up from 70"),
        ([None, (0, 40)], RERUN, "40 files"),
        ([None], NEW, "saved no objects"),
        ([(0, 0)], NEW, "compiled nothing new"),
        ([(40, 0)], NEW, "compiled nothing new"),
        ([(0, 40), (40, 0)], NEW, "no further than the 40"),
        ([(0, 40), (0, 41)], NEW, "reused none of the 40"),
        ([(0, 40), (5, 10), (5, 30)], NEW, "no further than the 40"),
        ([(5, 35, 40)], NEW, "no further than the 40"),
    ],
)
def test_only_an_attempt_that_gets_further_earns_a_rerun(stopped, step, counts, expected, words):
    judgement = judged(stopped(*counts, step=step), [job()])
    assert outcome(judgement) == expected
    assert words in result_of(judgement).reason
    assert not judgement.releasable


def test_the_merge_base_excuses_nothing_that_the_deadline_stopped(stopped, runs):
    stuck = stopped((0, 40), (40, 0))
    assert outcome(judged(stuck, stuck)) == ("unclassified", "fail")
    assert outcome(judged(stuck)) == ("unclassified", "fail")
    assert outcome(judged(stopped((0, 40), lines=[COMPILE]), [runs.failed(COMPILE)])) == ("unclassified", "fail")


def test_a_deadline_on_the_merge_base_excuses_no_hang(stopped, runs):
    hang = [runs.failed("[wheelkiln] timed out after 20513 s", conclusion="timed_out", step="smoke")]
    assert outcome(judged(hang, stopped((0, 40)))) == ("unclassified", "fail")
    assert outcome(judged(hang, [*stopped((0, 40)), job(attempt=2)])) == NEW


def test_the_configs_own_limit_is_a_failure(stopped):
    (first,) = stopped((0, 40))
    assert outcome(judged([replace(first, reason=None)], [job()])) == NEW


def test_a_real_failure_stands_in_this_attempt_and_in_earlier_ones(stopped, runs):
    (broken,) = stopped((0, 40), lines=[COMPILE])
    further = stopped((0, 40), (40, 30))[1]
    for attempts in ([broken], [broken, further], [runs.failed(COMPILE), further]):
        judgement = judged(attempts, [job()])
        assert (outcome(judgement), judgement.causes[0].failure.text) == (NEW, COMPILE)


def test_passing_trouble_spoils_no_rerun_until_it_repeats(stopped, runs):
    further = stopped((0, 40), (40, 30))[1]
    assert outcome(judged([runs.failed(NETWORK), further], [job()])) == RERUN
    assert outcome(judged(stopped((0, 40), lines=[NETWORK]), [job()])) == RERUN
    assert outcome(judged(stopped((0, 40), (40, 30), lines=[NETWORK]), [job()])) == NEW


def test_the_test_that_was_running_has_not_failed_but_another_may_have(stopped):
    def with_tests(*failures):
        suite = Suite(passed=3, failed=len(failures), failures=failures, problem="pytest's process failed: timed out")
        return judged(stopped((0, 40), step="smoke", tested=record.Tested(suite=suite)), [job()])

    cut, wrong = Raised(message=f"{ENDED_DURING_TEST}: timed out after 9 s"), Raised(message="assert 1", phase="call")
    assert outcome(with_tests(describe_test("test_b", [cut]))) == RERUN
    assert outcome(with_tests(describe_test("test_a", [wrong]), describe_test("test_b", [cut]))) == NEW
    assert outcome(with_tests(describe_test("test_b", [wrong, cut]))) == NEW


def test_the_summary_says_how_far_it_got_and_what_to_do_and_calls_nothing_flaky(stopped):
    attempts = stopped((0, 40), (40, 30))
    waiting = render_markdown(judged(attempts))
    assert waiting.startswith("## 🔁 1 out of time\n")
    assert "Re-run the failed jobs" in waiting
    assert "70 files and stages done, up from 40" in waiting

    finished = judged([*attempts, cell("build", attempt=3)])
    assert (outcome(finished), finished.releasable) == (("flaky", "pass"), True)
    assert "flaky" not in (waiting + render_markdown(finished)).lower()


def test_a_job_that_needs_it_waits(stopped):
    attempts = [*stopped((0, 40)), job("skipped", "upload", needs=("build",))]
    assert outcome(judged(attempts), "upload") == ("blocked", "rerun")
    assert outcome(judged([*attempts, job(attempt=2)]), "upload") == ("blocked", "rerun")
