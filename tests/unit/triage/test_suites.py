"""Verdicts from a suite's outcomes, as they come back from a record."""

from dataclasses import replace

import pytest
from unit.triage.runs import IMPORT, NETWORK, Runs, judged, outcome, run

from wheelkiln import record
from wheelkiln.record import Suite, read_record, write_record
from wheelkiln.triage.change import Change, Edit
from wheelkiln.triage.suite import MOST_LISTED, Raised, describe_test, list_failures

EXCUSED, NEW, HIDDEN = ("broken_trunk", "pass"), ("new", "fail"), ("unclassified", "fail")


def failed(test="test_a[1]", message="AssertionError: 1 == 2", line=5, *more):
    raised = Raised(message=message, phase="call", frames=[("test/test_it.py", line, "check()")])
    return describe_test(f"test/test_it.py::{test}", [raised, *more])


@pytest.fixture
def job(tmp_path):
    def job(*failures, log="", passed=3, **details):
        listed, digest = list_failures(failures)
        suite = Suite(passed=passed, failed=len(failures), failures=listed, digest=digest, **details)
        made = Runs(tmp_path).failed(log, step="smoke", tested=record.Tested(tests=("test",), suite=suite))
        write_record(run(made), tmp_path / "run.json")
        assert read_record(tmp_path / "run.json").jobs == (made,)
        return made

    return job


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ([failed()], EXCUSED),
        ([failed(), failed("test_b")], NEW),
        ([failed("test_a[2]")], NEW),
        ([failed(message="AssertionError: 1 == 3")], NEW),
        ([failed(message="AssertionError: 1 == 2\n" + "x\n" * 50 + "y")], NEW),
        ([failed(line=6)], NEW),
        ([failed(), failed("test_b", NETWORK)], ("flaky", "rerun")),
        ([failed("test_b", NETWORK, 5, Raised(message="OSError: open", phase="teardown"))], NEW),
        ([failed("test_b", "AssertionError: assert 'Connection reset by peer' == ''")], NEW),
    ],
)
def test_a_failed_test_is_excused_only_by_the_same_on_the_base(job, head, expected):
    assert outcome(judged([job(*head)], [job(failed())], change=Change([]))) == expected


def test_a_line_that_moved_is_the_same(job):
    change = Change([Edit("test/test_it.py", "test/test_it.py", "@@ -0,0 +1 @@\n+# a note")])
    assert outcome(judged([job(failed(line=6))], [job(failed())], change=change)) == EXCUSED


@pytest.mark.parametrize(("line", "expected"), [(21, EXCUSED), (22, NEW)])
def test_a_line_that_the_message_names_counts(job, line, expected):
    message = "RuntimeError: API call failed at /cache/work/{}/source/ops.cpp, line {}"
    head, base = job(failed(message=message.format("a1", line))), job(failed(message=message.format("b2", 21)))
    assert outcome(judged([head], [base], change=Change([], ["ops.cpp"]))) == expected


def test_what_tests_printed_is_no_failure(job):
    assert outcome(judged([job(failed(), log=IMPORT)], [job(failed())])) == EXCUSED


@pytest.mark.parametrize(
    "details", [{"stopped_early": True}, {"passed": 0}, {"problem": "a plugin of pytest failed the run"}]
)
def test_an_unfinished_suite_is_never_excused(job, details):
    assert outcome(judged([job(failed(), **details)], [job(failed(), **details)])) == HIDDEN


def test_a_failure_beyond_the_tests_counts(job):
    judgement = judged([job(failed(), problem="pytest ended with status 3", log=IMPORT)], [job(failed())])
    assert (outcome(judgement), judgement.causes[0].failure.text) == (NEW, IMPORT)


def test_a_shared_transient_failure_is_rerun_once(job):
    first = job(failed(message=NETWORK))
    assert outcome(judged([first], [first])) == ("flaky", "rerun")
    assert outcome(judged([first, replace(first, attempt=2)], [first])) == HIDDEN


def test_nothing_hides_among_the_failures_that_are_not_listed(job):
    many = [failed(f"test_{number:04}") for number in range(MOST_LISTED + 50)]
    base = [job(*many)]
    assert outcome(judged([job(*reversed(many))], base)) == EXCUSED
    assert outcome(judged([job(*many[:-1], failed("test_9999"))], base)) == NEW


def test_thousands_of_failures_in_a_hundred_cells_fit_a_record(job, tmp_path):
    long = failed(message="\n".join(f"ValueError: {number} {'é' * 300}" for number in range(9)))
    one = job(*(replace(long, test=f"test_{number}") for number in range(3000)))
    jobs = [replace(one, name=f"cell{number}", attempt=attempt) for number in range(100) for attempt in (1, 2)]
    write_record(run(*jobs), tmp_path / "run.json")
    suites = {each.suite for each in read_record(tmp_path / "run.json").jobs}
    assert [(each.failed, each.digest, bool(each.failures)) for each in suites] == [(3000, one.suite.digest, True)]
