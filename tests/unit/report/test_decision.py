"""The first lines of the comment say whether to merge, rerun or stop, and why."""

import pytest
from unit.triage.runs import IMPORT, NETWORK, Runs, cell, job, judged, run

from wheelkiln.report.markdown import render_markdown
from wheelkiln.report.terminal import print_judgement

NAME = "py3.12-torch2.10-cu128-linux"


def top(head, base=None):
    return render_markdown(judged([cell(), *head], base)).split("\n\n")[1].replace("**", "")


@pytest.mark.parametrize(
    ("conclusion", "expected"),
    [
        ("pending", "Not yet. Wait for 1 unfinished job.\n- Can I release? Not yet."),
        ("action_required", "Wait for 1 unfinished job (1 awaiting approval)."),
        ("cancelled", "Not yet. Rerun 1 job first: 1 cancelled."),
        ("unavailable", "Can I release? No. 1 job is not green.\n- What is lacking? Install Wine."),
    ],
)
def test_a_job_without_a_result(conclusion, expected):
    assert expected in top([job(conclusion, NAME, reason="Install Wine.")])


def test_a_suspected_flake_is_named_and_a_proven_one_explained(tmp_path):
    failed = Runs(tmp_path).failed(NETWORK, name=NAME)
    assert "Rerun 1 job first: 1 probably flaky." in top([failed])
    assert f"What broke? `{NAME}`" in top([failed])
    assert "Yes. No failure is due to this change: 1 job passed on a rerun." in top([failed, cell(NAME, attempt=2)])


def test_waiting_does_not_release_a_broken_trunk(tmp_path):
    broken = [Runs(tmp_path).failed(IMPORT, name=NAME)]
    assert "1 job failed the same way on the merge base." in top(broken, broken)
    assert "Can I release? No." in top([*broken, job("pending", "other")], broken)


def test_an_unknown_commit_is_not_mentioned(capsys):
    judgement = judged(run(cell()))
    print_judgement(judgement)
    assert "Head" not in capsys.readouterr().out + render_markdown(judgement)
