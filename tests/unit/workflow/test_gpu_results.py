import json

import pytest
from unit.workflow.uploads import (
    COMPILE_ERROR,
    CONFIG,
    GPU,
    KERNEL_ERROR,
    NETWORK_ERROR,
    WorkflowRun,
    cells_of,
    wheel_of,
)

from wheelkiln.record import CPU_FOR_INTEL_GPU, OUT_OF_TIME

CUDA = cells_of("cu128")
WITHOUT_CUDA = [wheel_of("cpu")]


@pytest.fixture
def run(tmp_path, capsys):
    run = WorkflowRun(tmp_path, capsys, CONFIG + GPU)
    run.build("cpu")
    return run


def test_a_pass_raises_the_proof_and_adds_no_attempt(run):
    run.build("cu128")
    run.gpu()
    result = run.collect()

    assert (result.status, result.verdicts, len(result.wheels)) == (0, {}, 2)
    assert result.history(CUDA[0]) == [(1, "success")]
    assert [job["proof"] for job in result.record["jobs"]] == ["ran", "ran", "ran-on-device", "ran-on-device"]


def test_the_gpu_jobs_time_is_added_and_the_builds_progress_earns_it_no_rerun(run):
    def edit(folder, **fields):
        record = json.loads((folder / "run.json").read_text())
        (folder / "run.json").write_text(json.dumps(record | {"jobs": [job | fields for job in record["jobs"]]}))

    edit(run.build("cu128"), timing={"build": "b", "seconds": {"compile": 9}, "progress": {"compiled": 5}})
    stopped = {"conclusion": "timed_out", "reason": OUT_OF_TIME, "timing": {"seconds": {"audit": 1, "smoke": 2}}}
    edit(run.gpu(*["[wheelkiln] timed out after 2 s"] * 2), **stopped)
    assert run.collect().gate == "fail"

    edit(run.gpu(attempt=2), timing={"seconds": {"smoke": 4}})
    jobs = [job for job in run.collect().record["jobs"] if job["name"] == CUDA[0]]
    assert [job["timing"]["seconds"] for job in jobs] == [{"compile": 9, "gpu": 3}, {"gpu": 4}]


def test_a_real_device_ends_the_stand_in_for_it_and_no_other(run):
    file = run.build("cu128") / "run.json"
    record = json.loads(file.read_text())
    record["jobs"] = [job | {"stand_ins": ["another torch", CPU_FOR_INTEL_GPU]} for job in record["jobs"]]
    file.write_text(json.dumps(record))
    run.gpu()

    assert run.collect().last(CUDA[0])["stand_ins"] == ["another torch"]


def test_a_failure_fails_the_cell_and_withholds_the_shared_wheel(run):
    run.build("cu128")
    run.gpu(KERNEL_ERROR)
    result = run.collect()

    assert (result.gate, result.verdicts, result.wheels) == ("fail", {CUDA[0]: "unclassified"}, WITHOUT_CUDA)
    assert result.history(CUDA[0]) == [(1, "failure")]
    assert [cause["text"] for cause in result.judgement["causes"]] == [KERNEL_ERROR]
    assert "withheld" in result.last(CUDA[1])["reason"]
    assert not any(result.last(cell).get("wheel") for cell in CUDA)


def test_a_pass_without_a_device_is_no_proof(run):
    run.build("cu128")
    run.gpu(proof="ran")
    result = run.collect()

    assert (result.gate, result.wheels) == ("fail", WITHOUT_CUDA)
    assert "used no device on the GPU runner" in result.summary


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_gpu_job_that_left_no_results_is_reported(run, interrupted):
    run.build("cu128")
    if interrupted:
        run.gpu(jobs=[])
    result = run.collect()

    assert (result.gate, result.verdicts, result.wheels) == ("rerun", {}, WITHOUT_CUDA)
    assert "its GPU job left no record" in result.summary


def test_no_gpu_result_is_expected_for_a_failed_build(run):
    run.build("cu128", COMPILE_ERROR)
    result = run.collect()

    assert (result.gate, result.history(CUDA[1])) == ("fail", [(1, "success")])
    assert "GPU job" not in result.summary


def test_a_rebuild_does_not_clear_a_failure_on_the_gpu(run):
    run.build("cu128")
    run.gpu(KERNEL_ERROR)
    run.build("cu128", attempt=2)
    result = run.collect()

    assert result.history(CUDA[0]) == [(1, "failure"), (2, "cancelled")]
    assert (result.status, result.wheels) == (1, WITHOUT_CUDA)


def test_a_proof_of_an_earlier_wheel_does_not_cover_a_rebuilt_one(run):
    run.build("cu128")
    run.gpu()
    run.build("cu128", attempt=2)
    assert run.collect().wheels == WITHOUT_CUDA

    run.gpu(attempt=2, of_attempt=1)
    result = run.collect()
    assert (result.gate, result.wheels) == ("rerun", WITHOUT_CUDA)
    assert "it is of another wheel" in result.summary


def test_a_rerun_on_the_gpu_that_passes_is_a_proven_flake(run):
    run.build("cu128")
    run.gpu(NETWORK_ERROR)
    run.gpu(attempt=2)
    result = run.collect()

    assert (result.status, result.verdicts, len(result.wheels)) == (0, {CUDA[0]: "flaky"}, 2)
    assert result.last(CUDA[0])["proof"] == "ran-on-device"


def test_a_flaky_build_does_not_excuse_a_failure_on_the_gpu(run):
    run.build("cu128", NETWORK_ERROR)
    run.build("cu128", attempt=2)
    run.gpu(KERNEL_ERROR, attempt=2, of_attempt=2)
    result = run.collect()

    assert (result.gate, result.history(CUDA[0])) == ("fail", [(1, "failure"), (2, "failure")])


def test_a_gpu_record_of_another_commit_proves_nothing(run):
    run.build("cu128")
    run.gpu(commit="f" * 40)
    result = run.collect()
    assert (result.gate, result.wheels) == ("rerun", WITHOUT_CUDA)


def test_the_versions_are_the_build_jobs_and_the_gpu_jobs_tests(run):
    def add(file, **parts):
        record = json.loads(file.read_text())
        for job in record["jobs"]:
            job |= {part: {"commit": record.get("commit"), "versions": {"numpy": each}} for part, each in parts.items()}
        file.write_text(json.dumps(record))

    add(file := run.build("cu128") / "run.json", built="1", tested="2")
    run.gpu(KERNEL_ERROR)
    add(next(file.parents[3].glob("gpu/*/*/*/run.json")), tested="3")

    job = run.collect().last(CUDA[0])
    assert (job["built"]["versions"], job["tested"]["versions"]) == ({"numpy": "1"}, {"numpy": "3"})


def test_builds_that_share_a_job_are_proven_and_withheld_one_by_one(tmp_path, capsys):
    config = CONFIG.replace('python-abi = "none"', "gpu-code = true").replace('"cpu", ', "") + GPU
    run = WorkflowRun(tmp_path, capsys, config + "parallel-jobs = 1")
    built, proven = (run.results / kind / f"{CUDA[0]}-and-1-more" / "1" for kind in ("build", "gpu"))
    wheels = [wheel_of("cu128").replace("py3-none", f"{tag}-{tag}") for tag in ("cp310", "cp311")]
    jobs = [
        {"name": cell, "conclusion": "success", "proof": "ran", "wheel": wheel}
        for cell, wheel in zip(CUDA, wheels, strict=True)
    ]
    records = {
        built: jobs,
        proven / "1": [jobs[0] | {"proof": "ran-on-device"}],
        proven / "2": [{"name": CUDA[1], "conclusion": "failure", "step": "smoke"}],
    }
    for folder, entries in records.items():
        folder.mkdir(parents=True)
        (folder / "run.json").write_text(json.dumps({"commit": run.commit, "jobs": entries}))
    for wheel in wheels:
        (built / wheel).write_bytes(run.wheel("cu128", 1))
    result = run.collect()

    assert (result.status, result.wheels, result.last(CUDA[0])["proof"]) == (1, wheels[:1], "ran-on-device")
    assert [result.history(cell) for cell in CUDA] == [[(1, "success")], [(1, "failure")]]
