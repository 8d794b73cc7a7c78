import datetime
from dataclasses import replace

import pytest
from unit.triage.runs import COMPILE, EXIT_CODE, IMPORT, Runs, job, judged, outcome, result_of, run

from wheelkiln.report.wording import rebase_advice


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


@pytest.fixture
def trunk(runs):
    """A run for each letter, at commits c0, c1...: F has the failure, O another, P passes, C is cancelled."""
    jobs = {"F": runs.failed(IMPORT), "O": runs.failed(COMPILE), "P": job(), "C": job("cancelled")}
    return lambda letters: [run(jobs[letter], commit=f"c{index}") for index, letter in enumerate(letters)]


@pytest.mark.parametrize(
    ("letters", "verdict"),
    [
        ("FPF", "flaky"),
        ("PFPPFP", "flaky"),
        ("FCPOF", "flaky"),
        ("PFFP", "new"),
        ("PFP", "new"),
        ("FP", "new"),
        ("PFF", "new"),
        ("FOF", "new"),
        ("FCF", "new"),
        ("OPO", "new"),
    ],
)
def test_a_failure_must_come_back_to_count_as_flaky(runs, trunk, letters, verdict):
    assert outcome(judged([runs.failed(IMPORT)], [job()], trunk(letters)))[0] == verdict


def test_a_failure_that_went_away_at_one_commit_is_flaky(runs):
    failed = runs.failed(IMPORT)
    for history in ([run(failed, job(attempt=2))], [run(failed, commit="c0"), run(job(), commit="c0")]):
        assert outcome(judged([failed], [job()], history)) == ("flaky", "rerun")


def test_history_does_not_excuse_a_repeat_or_a_second_failure(runs, trunk):
    assert judged([runs.failed(IMPORT), runs.failed(IMPORT, attempt=2)], [job()], trunk("FPF")).gate == "fail"
    assert judged([runs.failed(IMPORT, COMPILE)], [job()], trunk("FPF")).gate == "fail"


def test_exit_codes_that_come_and_go_excuse_nothing(runs):
    failed = runs.failed(EXIT_CODE)
    assert judged([failed], [job()], [run(failed), run(job()), run(failed)]).gate == "fail"


def test_only_the_same_job_under_the_same_settings_counts(runs, trunk):
    assert judged([runs.failed(IMPORT, name="other")], [job(name="other")], trunk("FPF")).gate == "fail"
    assert judged([runs.failed(IMPORT, settings={"engine": "local"})], [job()], trunk("FPF")).gate == "fail"


@pytest.mark.parametrize("change", [{"commit": "head"}, {"dirty": True}])
def test_the_change_itself_is_not_history(runs, trunk, change):
    first, second, third = trunk("FPF")
    assert judged([runs.failed(IMPORT)], [job()], [first, second, replace(third, **change)]).gate == "fail"


@pytest.mark.parametrize(
    ("letters", "base", "evidence", "advice"),
    [
        ("PFFPP", 2, "since c1. Trunk fixed it in c3.", "to get the fix."),
        ("PFFF", 2, "since c1. Trunk still fails at c3.", "will not help yet."),
        ("FPF", 0, "since c0 or earlier. Trunk still fails at c2.", "will not help yet."),
        ("FPF", 2, "since c2.", "once it passes there"),
        ("PFO", 1, "since c1.", "once it passes there"),
        ("PFPO", 1, "since c1.", "once it passes there"),
        ("PFC", 1, "since c1.", "once it passes there"),
    ],
)
def test_the_rebase_advice_is_true(runs, trunk, letters, base, evidence, advice):
    history = trunk(letters)
    judgement = judged([runs.failed(IMPORT)], history[base], history)
    assert outcome(judgement) == ("broken_trunk", "pass")
    assert result_of(judgement).reason.endswith(evidence)
    assert advice in rebase_advice(judgement.causes[0], "main")


@pytest.mark.parametrize(
    ("letters", "advice"), [("P", "once it passes there"), ("FP", "unless this change already"), ("PF", "not help")]
)
def test_no_fix_is_promised_when_the_base_has_no_place_in_the_history(runs, trunk, letters, advice):
    judgement = judged([runs.failed(IMPORT)], [runs.failed(IMPORT)], trunk(letters))
    assert advice in rebase_advice(judgement.causes[0], "main")


def test_commit_times_order_the_history_and_place_the_base(runs, trunk):
    before, base, after = (
        replace(each, committed_at=datetime.datetime(2027, 1, day, tzinfo=datetime.UTC))
        for day, each in enumerate(trunk("PFP"), 1)
    )
    breakage = result_of(judged([runs.failed(IMPORT)], base, [after, before])).breakage
    assert (breakage.since, breakage.fixed_in, breakage.base_is_placed) == ("c1", "c2", True)
    assert result_of(judged([runs.failed(IMPORT)], base, [before])).breakage.fixed_in is None


def test_an_abbreviated_commit_places_the_base(runs):
    failed = runs.failed(IMPORT)
    history = [run(failed, commit="abcdef0" + "1" * 33), run(job(), commit="fix")]
    assert result_of(judged([failed], run(failed, commit="abcdef0"), history)).breakage.base_is_placed
