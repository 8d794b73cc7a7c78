from unit.report.rendering import Page
from unit.triage.runs import cell, judged

from wheelkiln import record
from wheelkiln.report.json_report import to_json
from wheelkiln.report.markdown import render_markdown
from wheelkiln.report.terminal import print_judgement


def with_counts(*passes):
    tested = (record.Tested(suite=record.Suite(passed=passed, skipped=2)) for passed in passes)
    return judged([cell(f"cell{number}", tested=each) for number, each in enumerate(tested)])


def test_a_green_run_gives_its_counts_everywhere(capsys):
    judgement = with_counts(*[1200] * 100)
    print_judgement(judgement)
    assert "1,200 passed, 0 failed, 2 skipped (100 cells)" in capsys.readouterr().out
    assert "Tests of 100 cells: 1,200 passed, 0 failed, 2 skipped" in Page(render_markdown(judgement)).visible_text
    counts = {"passed": 1200, "failed": 0, "skipped": 2, "stopped_early": False}
    assert to_json(judgement)["matrix"][0]["tests"] == counts


def test_many_different_counts_are_folded_under_their_sum():
    visible = Page(render_markdown(with_counts(*range(1, 101)))).visible_text
    assert "Tests of 100 cells together: 5,050 passed, 0 failed, 200 skipped" in visible
    assert visible.count("skipped") == 1
