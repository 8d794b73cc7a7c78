"""Lists that are cut short, and what the comparison says about the change."""

import pytest
from e2e.github.hub import BASE, HEAD, REPOSITORY
from unit.triage.runs import COMPILE


@pytest.fixture
def runs(hub):
    """The same failure on the head and the merge base."""
    runs = {commit: hub.add_run(commit) for commit in (BASE, HEAD)}
    for run in runs.values():
        hub.add_job(run, "build", COMPILE)
    return runs


@pytest.mark.parametrize(
    ("commit", "path", "gate"),
    [
        (HEAD, "runs/{}/jobs", "pending"),
        (HEAD, "runs/{}/artifacts", "pending"),
        (HEAD, "runs", "pending"),
        (BASE, "runs/{}/jobs", "fail"),
    ],
)
def test_a_short_list_is_no_pass_and_is_not_kept(service, judged, runs, commit, path, gate):
    service.unlisted[f"/repos/{REPOSITORY}/actions/{path.format(runs[commit]['id'])}"] = 1
    report = judged()
    assert report.gate == gate
    assert "GitHub listed only" in report.notes + str(report.matrix)
    service.unlisted.clear()
    assert judged().gate == "pass"


def changed(name, patch="@@ -90,0 +91 @@\n+more"):
    return {"filename": name, "status": "modified", "patch": patch}


@pytest.mark.parametrize(
    ("files", "verdict"),
    [
        ([changed("README.md")], "broken_trunk"),
        ([changed("csrc/png.cpp")], "unclassified"),
        ([changed("csrc/png.cpp", "@@ -0,0 +1 @@\n+first")], "new"),
        ([changed(f"docs/{number}.md") for number in range(300)], "unclassified"),
        ([changed("vendor", "@@ -1 +1 @@\n-Subproject commit 1\n+Subproject commit 2")], "unclassified"),
    ],
)
def test_the_comparison_shows_what_the_change_edits(hub, judged, runs, files, verdict):
    hub.changed_files = files
    assert judged().verdicts == {"CI / build": verdict}
