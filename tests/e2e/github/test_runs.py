"""How runs, attempts and logs become verdicts."""

from pathlib import Path

import pytest
from e2e.github.hub import BASE, HEAD, NEWER
from e2e.github.server import refusal
from unit.triage.runs import COMPILE, IMPORT, NETWORK, NO_ARTIFACT

WORKFLOW = """
jobs:
  build: {timeout-minutes: 30}
  lint: {}
  slow: {timeout-minutes: "${{ vars.MINUTES }}"}
  upload:
    name: upload ${{ matrix.target }}
    needs: build
    strategy: {matrix: {target: [cpu]}}
"""
LOGS = "download_job_logs_for_workflow_run"


@pytest.fixture(autouse=True)
def workflow(hub):
    hub.add_workflow(WORKFLOW)


def add_build(hub, commit, error, **fields):
    return hub.add_job(hub.add_run(commit, conclusion="failure" if error else "success", **fields), "build", error)


def test_a_green_run_needs_neither_files_nor_trunk(hub, service, judged):
    add_build(hub, HEAD, None)
    assert judged().gate == "pass"
    assert not {"get_content", "compare_commits_with_basehead", LOGS} & set(service.calls)


def test_links_of_another_form_do_no_harm(hub, bot):
    add_build(hub, HEAD, COMPILE)["check_run_url"] = "https://github.example/checks"
    assert "gate fail, comment created" in bot("--pr", "1").err


def test_every_page_of_jobs_is_read(hub, judged):
    run = hub.add_run()
    for number in range(230):
        hub.add_job(run, f"test {number}", COMPILE if number == 229 else None)
    report = judged()
    assert (len(report.matrix), report.verdicts) == (230, {"CI / test 229": "unclassified"})


def test_trunks_history_names_the_fix(hub, judged):
    for commit, error in ((BASE, COMPILE), (NEWER, None), (HEAD, COMPILE)):
        add_build(hub, commit, error)
    report = judged()
    assert (report.gate, report.base, report.verdicts) == ("pass", BASE, {"CI / build": "broken_trunk"})
    assert report.jobs[0]["trunk"]["fixed_in"] == NEWER


def test_a_trunk_that_never_failed_is_not_read_beyond_the_base(hub, service, judged):
    for commit, error in ((BASE, None), (NEWER, None), (HEAD, COMPILE)):
        add_build(hub, commit, error)
    assert judged().verdicts == {"CI / build": "new"}
    assert service.calls.count("list_jobs_for_workflow_run") == 2


def test_a_failure_that_a_green_run_on_trunk_overcame_is_a_suspected_flake(hub, judged):
    add_build(hub, BASE, None)
    rerun = hub.add_run(NEWER, conclusion="success", run_attempt=2)
    hub.add_job(rerun, "build", IMPORT)
    hub.add_job(rerun, "build", attempt=2)
    add_build(hub, HEAD, IMPORT)
    report = judged()
    assert (report.gate, report.verdicts) == ("rerun", {"CI / build": "flaky"})


@pytest.mark.parametrize("trouble", ["far behind", "no list"])
def test_a_base_that_trunks_latest_runs_lack_is_found_by_its_commit(hub, service, judged, trouble):
    add_build(hub, BASE, COMPILE)
    if trouble == "far behind":
        for number in range(100):
            hub.add_run(f"{number:040}", conclusion="success")
    else:
        service.before["list_workflow_runs"] += [refusal(404)] * 2
    add_build(hub, HEAD, COMPILE)
    report = judged()
    assert report.verdicts == {"CI / build": "broken_trunk"}
    assert ("were not all read" in report.notes) == (trouble == "no list")


def test_the_base_is_taken_against_the_targeted_branch(hub, judged):
    hub.add_pull(base="release/1.0#ü")
    add_build(hub, BASE, None, head_branch="release/1.0#ü")
    add_build(hub, BASE, COMPILE)
    add_build(hub, HEAD, COMPILE)
    assert judged().verdicts == {"CI / build": "new"}
    assert hub.compared == [f"release/1.0#ü...{HEAD}"]


@pytest.mark.parametrize("other", [{"event": "pull_request"}, {"file": "other.yml"}])
def test_only_a_push_of_the_same_workflow_is_a_base(hub, judged, other):
    add_build(hub, BASE, COMPILE, **other)
    add_build(hub, HEAD, COMPILE)
    report = judged()
    assert report.verdicts == {"CI / build": "unclassified"}
    assert "The merge base bbbbbbb has no run of `CI`" in report.notes


@pytest.mark.parametrize("merge_base", [None, HEAD], ids=["unrelated", "already merged"])
def test_without_a_merge_base_nothing_is_excused(hub, judged, merge_base):
    hub.merge_base = merge_base
    add_build(hub, HEAD, COMPILE, event="push")
    report = judged()
    assert report.verdicts == {"CI / build": "unclassified"}
    assert "The merge base is unknown" in report.notes


def test_a_partial_rerun_does_not_count_for_the_jobs_it_only_lists(hub, service, judged):
    run = hub.add_run(run_attempt=2)
    hub.add_job(run, "build", COMPILE)
    hub.add_job(run, "build", attempt=2)
    hub.add_job(run, "lint", runner=None, conclusion="failure")
    hub.add_job(run, "lint", runner=None, conclusion="failure", attempt=2, ran_in=1)
    hub.add_job(run, "upload ${{ matrix.target }}", conclusion="skipped")
    hub.add_job(run, "upload cpu", attempt=2)
    assert {job["name"]: (job["verdict"], job["gate"]) for job in judged().jobs} == {
        "CI / build": ("flaky", "pass"),
        "CI / lint": ("flaky", "rerun"),
    }


def test_a_failure_that_the_last_attempt_omits_still_counts(hub, judged):
    run = hub.add_run(run_attempt=2)
    hub.add_job(run, "build", COMPILE)
    hub.add_job(run, "lint", attempt=2)
    assert judged().verdicts == {"CI / build": "unclassified"}


def test_the_newest_run_counts_unless_it_was_skipped_or_tests_nothing(hub, judged):
    add_build(hub, HEAD, IMPORT)
    add_build(hub, HEAD, COMPILE)
    hub.add_job(hub.add_run(conclusion="skipped"), "build", conclusion="skipped")
    add_build(hub, HEAD, None, head_branch="another-pull-request")
    hub.add_run(name="Comment", file="comment.yml", event="workflow_run", conclusion=None)
    report = judged()
    assert [cause["text"] for cause in report.causes] == [COMPILE]
    assert list(report.conclusions) == ["CI / build"]


def test_two_runs_of_one_name_stay_apart(hub, judged):
    add_build(hub, HEAD, COMPILE)
    hub.add_job(hub.add_run(event="push", conclusion="success", run_attempt=2), "build", attempt=2)
    assert judged().conclusions == {"CI / build": "failure", "CI (push) / build": "success"}


@pytest.mark.parametrize(
    ("conclusion", "gate"),
    [(None, "pending"), ("action_required", "pending"), ("cancelled", "rerun"), ("stale", "rerun")]
    + [(word, "fail") for word in ("startup_failure", "failure", "a_word_of_the_future")],
)
@pytest.mark.parametrize("has_green_job", [False, True])
def test_a_run_counts_where_its_jobs_show_nothing(hub, judged, conclusion, gate, has_green_job):
    hub.add_run(BASE, conclusion=conclusion)
    run = hub.add_run(conclusion=conclusion)
    if has_green_job:
        hub.add_job(run, "lint")
    assert judged().gate == gate


@pytest.mark.parametrize(("minutes", "conclusion", "gate"), [(30, "timed_out", "fail"), (29, "cancelled", "rerun")])
def test_the_workflows_limit_tells_a_time_out_from_a_cancellation(hub, service, judged, minutes, conclusion, gate):
    hub.add_job(hub.add_run(conclusion="cancelled"), "build", conclusion="cancelled", minutes=minutes)
    report = judged()
    assert (report.gate, report.conclusions) == (gate, {"CI / build": conclusion})
    assert "list_annotations" not in service.calls


def test_an_annotation_shows_a_time_out_whose_limit_is_an_expression(hub, service, judged):
    run = hub.add_run(conclusion="cancelled")
    slow = hub.add_job(run, "slow", conclusion="cancelled", minutes=60)
    hub.annotations[slow["id"]] = ["The job has exceeded the maximum execution time of 1h0m0s"]
    for number in range(50):
        hub.add_job(run, f"other {number}", conclusion="cancelled")
    assert [name for name, word in judged().conclusions.items() if word != "cancelled"] == ["CI / slow"]
    assert service.calls.count("list_annotations") == 6


def test_unreadable_annotations_leave_the_job_cancelled(hub, service, judged):
    hub.add_job(hub.add_run(conclusion="cancelled"), "slow", conclusion="cancelled")
    service.before["list_annotations"].append(refusal(403, "Resource not accessible by integration"))
    report = judged()
    assert report.gate == "rerun"
    assert "checks: read" in report.notes


@pytest.mark.parametrize(("status", "words"), [(410, "have expired"), (404, "are missing"), (500, "could not be")])
@pytest.mark.parametrize("commits", [[HEAD], [BASE], [HEAD, BASE]])
def test_a_log_out_of_reach_excuses_nothing(hub, judged, status, words, commits):
    jobs = {commit: add_build(hub, commit, COMPILE) for commit in (BASE, HEAD)}
    hub.blobs.update({jobs[commit]["id"]: status for commit in commits})
    report = judged()
    assert report.gate == "fail"
    assert words in report.notes


def test_a_job_with_an_expired_log_is_folded_under_a_need_that_fails_the_gate(hub, judged):
    add_build(hub, BASE, None)
    run = hub.add_run()
    hub.add_job(run, "build", COMPILE)
    hub.blobs[hub.add_job(run, "upload cpu", NO_ARTIFACT)["id"]] = 410
    report = judged()
    assert (report.gate, report.verdicts) == ("fail", {"CI / build": "new", "CI / upload cpu": "blocked"})


@pytest.mark.parametrize(("error", "verdict"), [(COMPILE, "broken_trunk"), (NETWORK, "flaky")])
def test_a_job_with_an_expired_log_does_not_share_its_needs_excuse(hub, judged, error, verdict):
    for commit in (BASE, HEAD):
        run = hub.add_run(commit)
        hub.add_job(run, "build", error if commit == HEAD else COMPILE)
        hub.blobs[hub.add_job(run, "upload cpu", NO_ARTIFACT)["id"]] = 410
    assert judged().verdicts == {"CI / build": verdict, "CI / upload cpu": "unclassified"}


def test_a_log_that_is_too_large_excuses_nothing(hub, judged, monkeypatch):
    monkeypatch.setattr("wheelkiln.github.jobs._LARGEST_LOG", 100)
    for commit in (BASE, HEAD):
        add_build(hub, commit, COMPILE)
    report = judged()
    assert report.gate == "fail"
    assert "too large" in report.notes


@pytest.mark.parametrize(
    "text", [None, "jobs: [", "[]", "jobs: !!python/object:os.getcwd []", pytest.param("{a: " * 600, id="deep")]
)
def test_without_a_usable_workflow_file_jobs_are_judged_alone(hub, judged, text):
    hub.add_workflow(text)
    run = hub.add_run(path=".github/workflows/ci.yml@refs/pull/1/merge")
    hub.add_job(run, "build", COMPILE)
    hub.add_job(run, "upload cpu", NO_ARTIFACT)
    report = judged()
    assert set(report.verdicts.values()) == {"unclassified"}
    assert "`.github/workflows/ci.yml` are judged without their needs" in report.notes


def test_a_workflow_that_calls_itself_ends(hub, judged):
    hub.add_workflow("jobs: {again: {uses: ./.github/workflows/ci.yml}}")
    name = " / ".join(["again"] * 30)
    hub.add_job(hub.add_run(), name, COMPILE)
    assert judged().verdicts == {f"CI / {name}": "unclassified"}


def test_known_flakes_come_from_the_current_folder(hub, judged):
    Path("matrix").mkdir()
    Path("matrix/flaky.toml").write_text('[[flaky]]\ntext = "libwebp.so.7"\nreason = "It lags"\nexpires = 2999-01-01\n')
    add_build(hub, HEAD, IMPORT)
    assert judged().verdicts == {"CI / build": "flaky"}
