import json
from collections import Counter
from pathlib import Path

import pytest
from e2e.github.hub import BASE, HEAD, NEWER
from e2e.github.nova import BUILD, NO_ARTIFACT, UPLOAD, add_nova_run, add_wheels_run
from unit.triage.runs import COMPILE, IMPORT

PR9410 = Path(__file__).parents[4] / "shared" / "cases" / "pr9410"
WHEELS = "Build Windows Wheels"
FILES = {WHEELS: "windows.yml", "Tests": "tests.yml"}


def made_up_jobs(is_head):
    error = COMPILE if is_head else None
    for backend in ("cpu", "cuda12_8", "cuda13_0", "cuda13_2", "xpu"):
        cell = f"py3_11-{backend}"
        upload_fails = is_head or backend in ("cuda12_8", "cuda13_0")
        yield f"{WHEELS} / {BUILD.format(cell)}", is_head, error
        has_log = upload_fails and backend != "cpu"
        yield f"{WHEELS} / {UPLOAD.format(cell)}", upload_fails, NO_ARTIFACT.format(cell) if has_log else None
    for python in ("3.10", "3.14"):
        yield f"Tests / unittests-windows ({python}, windows.4xlarge, cpu) / windows-job", is_head, error


def real_jobs(is_head):
    """From the record that holds no needs."""
    for job in json.loads((PR9410 / ("head.json" if is_head else "base.json")).read_text())["jobs"]:
        yield job["name"], job["conclusion"] == "failure", job["log"] and (PR9410 / job["log"]).read_text().strip()


@pytest.mark.parametrize("jobs", [made_up_jobs, real_jobs], ids=["made up", "pytorch/vision 9410"])
def test_one_windows_error_is_one_cause_with_five_blocked_uploads(hub, service, bot, judged, jobs):
    if jobs is real_jobs and not PR9410.is_dir():
        pytest.skip("the real pull request's records are not at hand")
    for commit in (BASE, HEAD):
        runs = {name: add_nova_run(hub, commit, name=name, file=file) for name, file in FILES.items()}
        hub.add_job(runs[WHEELS], "generate-matrix / generate")
        hub.add_job(runs["Tests"], "unittests-linux (3.10, linux.12xlarge, cpu) / linux-job")
        for name, failed, error in jobs(commit == HEAD):
            workflow, _, job = name.partition(" / ")
            runner = None if failed and not error else "runner"
            hub.add_job(runs[workflow], job, error, conclusion="failure" if failed else "success", runner=runner)

    assert bot("--pr", "1").status == 0

    [comment] = hub.comments
    assert "7 new failures, 5 blocked" in comment["body"]
    assert "1 cause in 7 jobs" in comment["body"]
    assert "5 jobs blocked by this" in comment["body"]
    report = judged()
    assert Counter(report.verdicts.values()) == {"new": 7, "blocked": 5}
    [cause] = report.causes
    assert len(cause["blocked"]) == 5
    assert all("upload-" in name for name in cause["blocked"])
    assert report.notes == ""


def test_another_cells_broken_build_does_not_excuse_a_missing_wheel(hub, judged):
    lost = {cell: NO_ARTIFACT.format(cell) for cell in ("cpu", "xpu")}
    add_wheels_run(hub, BASE, {"cpu": COMPILE, "xpu": None}, lost | {"xpu": None})
    add_wheels_run(hub, HEAD, {"cpu": COMPILE, "xpu": None}, lost)
    report = judged()
    assert report.gate == "fail"
    assert report.verdicts == {
        f"{WHEELS} / {BUILD.format('cpu')}": "broken_trunk",
        f"{WHEELS} / {UPLOAD.format('cpu')}": "blocked",
        f"{WHEELS} / {UPLOAD.format('xpu')}": "new",
    }


def test_a_skipped_caller_is_blocked_by_the_called_job_that_it_needs(hub, judged):
    run = add_nova_run(hub)
    hub.add_job(run, "generate-matrix / generate", IMPORT)
    hub.add_job(run, "${{ matrix.project }}", conclusion="skipped")
    assert judged().verdicts == {
        f"{WHEELS} / generate-matrix / generate": "unclassified",
        f"{WHEELS} / ${{{{ matrix.project }}}}": "blocked",
    }


@pytest.mark.parametrize("broken_on_base", [0, 4, 12])
def test_200_jobs_with_12_failures_cost_under_40_requests(hub, service, bot, judged, broken_on_base):
    def add_run(commit, failures):
        cells = {f"py3_12-variant{number}": number < failures // 2 for number in range(100)}
        builds = {cell: COMPILE if fails else None for cell, fails in cells.items()}
        uploads = {cell: NO_ARTIFACT.format(cell) if fails else None for cell, fails in list(cells.items())[:99]}
        return add_wheels_run(hub, commit, builds, uploads)

    add_run(BASE, broken_on_base)
    for number in range(6):
        add_run(str(number) + NEWER[1:], 0)
    head = add_run(HEAD, 12)
    assert Counter(job["conclusion"] for job in hub.jobs if job["run_id"] == head["id"]) == {
        "success": 188,
        "failure": 12,
    }

    assert "comment created" in bot("--pr", "1").err
    first, downloads = len(service.calls), list(service.downloads)
    assert first + (0 if broken_on_base else len(downloads)) < 40
    assert len(downloads) == len(set(downloads)) == 12 + broken_on_base

    service.calls.clear()
    assert "comment unchanged" in bot("--pr", "1").err
    refresh = len(service.calls)
    assert service.downloads == downloads
    assert "download_job_logs_for_workflow_run" not in service.calls
    expected = Counter(new=6 - broken_on_base // 2, broken_trunk=broken_on_base // 2, blocked=6)
    assert Counter(judged().verdicts.values()) == expected
    print(f"API requests: {first}, and {refresh} for a refresh. Downloads: {len(downloads)}")
