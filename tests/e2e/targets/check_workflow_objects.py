"""Objects on their way from run to run and attempt to attempt, under act, with real gcc and nvcc and torch's double.

Two runners take turns. Each has installed its own toolchains, in a cache with another path.
"""

import shutil
from collections import Counter
from contextlib import closing
from urllib.parse import unquote

import pytest
from e2e.faults import package_index
from e2e.faults.conftest import library, probe, shared_cache
from e2e.workflow.conftest import environment, tools
from e2e.workflow.service import Service
from repositories import ROOT

from wheelkiln.toolchain.files import remove_tree

__all__ = ["environment", "library", "probe", "shared_cache", "tools"]  # the fixtures
JOB = "py3.10-torch2.10-cu128-linux-and-1-more"
WORKFLOW = "on: [push, pull_request]\njobs:\n  wheels:\n    uses: ./.github/workflows/matrix.yml\n"
NO_GPU = "class cuda:\n    is_available = lambda: False\n"
CONFIG = """
gpu-architectures = ["8.0"]
parallel-jobs = 1
profile = { pr = {}, release = { release-stand-ins = true } }
"""
COMPILE = """
    subprocess.run([os.environ["CC"], "-fPIC", "-c", "answer.c"], check=True)
    subprocess.run(["nvcc", "-arch=sm_80", "-Xcompiler=-fPIC", "-c", "kernel.cu"], check=True)
    if Path({slow!r}).exists():
        subprocess.run(["sleep", "3600"])
    subprocess.run([os.environ["CC"], "-fPIC", "-c", "last.c"], check=True)
    objects = ["answer.o", "kernel.o", "last.o", f"-L{{os.environ['CUDA_HOME']}}/lib64", "-lcudart_static"]
    subprocess.run([os.environ["CXX"], "-shared", "-o", "probe/libanswer.so", *objects, "-ldl", "-lrt"], check=True)
"""


@pytest.fixture
def service(probe, tmp_path, environment, library, monkeypatch):
    monkeypatch.setattr(package_index, "_TORCH", package_index._TORCH + NO_GPU)
    text = (probe.path / "backend.py").read_text()
    (line,) = (line for line in text.splitlines() if "subprocess.run" in line)
    probe.replace("backend.py", line, COMPILE.format(slow=str(tmp_path / "slow")))
    probe.replace("pyproject.toml", 'python-abi = "none"', CONFIG)
    probe.replace("pyproject.toml", '["3.10"]', '["3.10", "3.14"]')
    probe.replace("pyproject.toml", '["cpu"]', '["cu128"]\ngpu-code = true')
    shutil.copytree(ROOT / ".github", probe.path / ".github")
    probe.replace(".github/workflows/matrix.yml", "(MINUTES - 15) * 60", "${SECONDS_LEFT:-3600}")
    probe.commit(
        {
            ".github/workflows/wheels.yml": WORKFLOW,
            "kernel.cu": "__global__ void fill(int* out) { *out = 42; }\n",
            "last.c": "#include <stdlib.h>\nint last(void) { return abs(-1); }\n",
        }
    )
    with (
        package_index.serving_packages(tmp_path / "packages", library) as index,
        closing(Service(tmp_path / "service", probe, environment)) as service,
    ):
        index.release_torch("2.10.99")
        service.variables["UV_FIND_LINKS"] = index.folder
        yield service
    for runner in tmp_path.glob("runner*"):
        remove_tree(runner)


def objects_of(run):
    """The counts of both builds' last attempts together."""
    last = {job["name"]: Counter(job["timing"].get("objects", {})) for job in run.record["jobs"]}
    return sum(last.values(), Counter())


def test_branches_write_pull_requests_read_and_tags_resume_only_their_own(probe, service, tmp_path, shared_cache):
    def move_to(name, *, lasting=False):
        cache = service.variables["WHEELKILN_CACHE"] = tmp_path / name
        if not cache.exists():
            cache.mkdir()
            (cache / "conda").symlink_to(shared_cache / "conda")
        for part in () if lasting else ("ccache", "stages", "results"):
            shutil.rmtree(cache / part, ignore_errors=True)

    def saved():
        return sorted(unquote(entry.name).split("/", 2)[2] for entry in service.state.glob("cache/*objects*"))

    def wheels_of(run):
        return {job["wheel"]: job["wheel_sha256"] for job in run.record["jobs"] if job.get("wheel")}

    move_to("runner")
    first = service.push()
    assert first.jobs == dict.fromkeys(("Plan", f"Build {JOB}", "Gate"), "success"), first.log
    assert min(objects_of(first)[name] for name in ("stages_compiled", "stages_reused")) > 0
    assert saved() == [f"torch2.10-cu128-linux/{JOB}/1-1"]

    move_to("runner elsewhere")
    probe.commit({"README": "No object changes."})
    second = service.push()
    assert (second.status, objects_of(second)["files_reused"], objects_of(second)["files_compiled"]) == (0, 6, 0)
    assert len(saved()) == 1

    move_to("runner")
    probe.branch("change")
    probe.commit({"last.c": "int last(void) { return 2; }\n"})
    pull = service.pull_request("change", title="One file changes")
    assert (pull.status, objects_of(pull)["stages_compiled"]) == (0, 0), pull.log
    assert objects_of(pull)["files_compiled"] == 1
    assert len(saved()) == 1

    # This runner still has the objects and the results of the very commit.
    move_to("runner elsewhere", lasting=True)
    probe.git("switch", "main")
    probe.git("tag", "v1.0")
    (tmp_path / "slow").touch()
    service.variables["SECONDS_LEFT"] = 60
    stopped = service.push("refs/tags/v1.0")
    assert {job["conclusion"] for job in stopped.record["jobs"]} == {"timed_out"}, stopped.log
    assert objects_of(stopped)["stages_compiled"] == objects_of(first)["stages_compiled"]
    assert "Re-run the failed jobs" in stopped.summary
    assert stopped.files(f"wheelkiln-objects-{JOB}-attempt-1") == ["attempt-1.tar"]

    move_to("runner", lasting=True)
    (tmp_path / "slow").unlink()
    del service.variables["SECONDS_LEFT"]
    resumed = service.next_attempt(2)
    assert (resumed.status, objects_of(resumed)["stages_compiled"]) == (0, 0), resumed.log
    assert objects_of(resumed)["files_compiled"] == 1  # last.c, though GitHub's cache has it
    assert [job["conclusion"] for job in resumed.record["jobs"]] == ["timed_out", "success"] * 2
    assert wheels_of(resumed) == wheels_of(second) == wheels_of(first)
    assert len(saved()) == 1

    probe.replace("pyproject.toml", "parallel-jobs", 'gpu-runner = ["gpu"]\nparallel-jobs')
    probe.commit()
    on_gpu = service.push()
    assert on_gpu.jobs[f"GPU {JOB}"] == "success", on_gpu.log
    assert ["used no device" in job["reason"] for job in on_gpu.record["jobs"]] == [True, True]
