import json

import pytest
from repositories import ROOT

from wheelkiln.cli import main

LARGE = """
python = ["3.10", "3.11", "3.12", "3.13", "3.14"]
torch = ["2.9", "2.10", "2.11", "2.12", "2.13", "2.14"]
backend = ["cpu", "cu126", "cu128", "cu130", "rocm", "xpu"]
os = ["linux", "windows"]
"""


@pytest.fixture
def plan(capsys):
    def plan(project, form, *options):
        assert main(["plan", f"--project={project}", f"--format={form}", *options]) == 0
        output = capsys.readouterr().out
        assert form != "github" or output.count("\n") == 1
        return json.loads(output)

    return plan


def project_with(folder, config):
    (folder / "matrix").mkdir()
    (folder / "matrix" / "matrix.toml").write_text(config)
    return folder


@pytest.mark.parametrize("profile", ["pr", "release", "stable"])
def test_each_job_selects_exactly_its_build(plan, profile):
    builds = plan(ROOT, "json", f"--profile={profile}")["builds"]
    jobs = {job["id"]: job for job in plan(ROOT, "github", f"--profile={profile}")["include"]}

    assert len(jobs) == len(builds)
    for build in builds:
        assert plan(ROOT, "json", f"--profile={profile}", *jobs[build["id"]]["select"].split())["builds"] == [build]


@pytest.mark.parametrize(
    ("settings", "os", "runner", "wine"),
    [
        ('engine = "local"', "linux", ["ubuntu-latest"], False),
        ('engine = "local"', "windows", ["ubuntu-latest"], True),
        ('engine = "cibuildwheel"', "linux", ["ubuntu-latest"], False),
        ('engine = "cibuildwheel"', "windows", ["windows-2022"], False),
        ('engine = "local"\nrunner = ["self-hosted", "big"]', "linux", ["self-hosted", "big"], False),
    ],
)
def test_the_runner_fits_the_engine_and_the_system(plan, tmp_path, settings, os, runner, wine):
    project = project_with(tmp_path, f'python = "3.12"\ntorch = "2.10"\nos = "{os}"\n{settings}')
    (job,) = plan(project, "github")["include"]
    assert (job["runner"], job["wine"]) == (runner, wine)


def test_only_gpu_backends_get_the_gpu_runner(plan, tmp_path):
    config = 'python = "3.12"\ntorch = "2.10"\nbackend = ["cpu", "cu128"]\ngpu-runner = ["gpu"]\ncontainer = "image:1"'
    jobs = plan(project_with(tmp_path, config), "github")["include"]
    assert [(job["gpu_runner"], job["container"]) for job in jobs] == [([], "image:1"), (["gpu"], "image:1")]


def test_a_matrix_past_the_limit_shares_as_few_jobs_as_it_can(plan, tmp_path):
    project = project_with(tmp_path, LARGE + '[[override]]\nmatch = { os = "windows" }\nengine = "cibuildwheel"\n')
    builds = [build["id"] for build in plan(project, "json")["builds"]]
    matrix = plan(project, "github")
    selected = {job["id"]: job["select"].split()[3::2] for job in matrix["include"]}

    assert len(builds) > len(selected) == 256
    assert sorted(build for each in selected.values() for build in each) == sorted(builds)
    assert max(map(len, selected.values())) == 2
    assert all(build.endswith(job["os"]) for job in matrix["include"] for build in selected[job["id"]])
    assert len(json.dumps(matrix).encode("utf-16")) * 2 < 1_000_000  # two such outputs in one job


@pytest.mark.parametrize(
    ("settings", "minutes"),
    [
        ("build-timeout = 99999", 360),
        ('runner = ["big"]\nbuild-timeout = 60', 360),
        ('runner = ["big"]\nbuild-timeout = 36000', 2 * (60 + 600 + 10)),
        ('runner = ["big"]\nbuild-timeout = 36000\nbefore-build = "true"\ntests = ["."]', 2 * (60 + 1200 + 10 + 60)),
        ('runner = ["big"]\nbuild-timeout = 999999', 7200),
    ],
)
def test_only_a_runner_of_ones_own_gets_more_than_six_hours(plan, tmp_path, settings, minutes):
    (job,) = plan(project_with(tmp_path, f'python = "3.12"\ntorch = "2.10"\n{settings}'), "github")["include"]
    assert job["minutes"] == minutes


FIVE = 'python = ["3.10", "3.11", "3.12", "3.13", "3.14"]\ntorch = "2.10"\nbackend = ["cpu", "cu126", "cu128"]\n'
ALONE = [1] * 5


@pytest.mark.parametrize(
    ("source", "settings", "sizes"),
    [
        ("ops.cu", "", ALONE * 3),
        ("ops.cu", "parallel-jobs = 10", ALONE * 3),
        ("ops.cu", "parallel-jobs = 9", [*ALONE, *ALONE, 1, 1, 1, 2]),
        ("ops.cu", "parallel-jobs = 4", [*ALONE, 2, 3, 2, 3]),
        ("ops.cu", "parallel-jobs = 1", [*ALONE, 5, 5]),
        ("ops.cpp", "parallel-jobs = 1", ALONE * 3),
        ("ops.cpp", "parallel-jobs = 1\ngpu-code = true", [*ALONE, 5, 5]),
        ("ops.cu", 'parallel-jobs = 1\nengine = "cibuildwheel"', ALONE * 3),
        ("ops.cu", 'parallel-jobs = 1\nos = "windows"', ALONE * 3),
        ("ops.cu", 'parallel-jobs = 1\noverride = [{ match.python = "3.14", sdist = true }]', [*ALONE, 4, 1, 4, 1]),
        ("ops.cu", 'override = [{ match.backend = "cu128", runner = "big", parallel-jobs = 1 }]', [*ALONE * 2, 5]),
        ("ops.cu", 'parallel-jobs = 5\noverride = [{ match.backend = "cu128", runner = "big" }]', ALONE * 3),
    ],
)
def test_pythons_share_a_job_only_where_cuda_builds_would_wait_for_a_runner(plan, tmp_path, source, settings, sizes):
    project = project_with(tmp_path, FIVE + settings)
    (project / "setup.py").write_text(f"Extension('ops', ['{source}'])")
    (project / source).touch()
    jobs = [plan(project, "json", *job["select"].split())["builds"] for job in plan(project, "github")["include"]]

    assert list(map(len, jobs)) == sizes
    assert all(len({build["id"].partition("-")[2] for build in builds}) == 1 for builds in jobs)
    assert len({build["id"] for builds in jobs for build in builds}) == 15


def test_a_shared_job_has_the_time_of_all_its_builds(plan, tmp_path):
    settings = 'gpu-code = true\nparallel-jobs = 1\nrunner = "big"\nbuild-timeout = 3600'
    job = plan(project_with(tmp_path, FIVE + settings), "github")["include"][-1]
    assert (job["id"], job["minutes"]) == ("py3.10-torch2.10-cu128-linux-and-4-more", 5 * 2 * (60 + 60 + 10))


def test_pythons_stay_together_past_the_limit(plan, tmp_path):
    project = project_with(tmp_path, LARGE.replace('"windows"', '"windows", "linux-aarch64"') + "gpu-code = true")
    builds, jobs = plan(project, "json")["builds"], plan(project, "github")["include"]
    selected = [job["select"].split()[3::2] for job in jobs]

    assert len(jobs) == 256
    assert sorted(build for each in selected for build in each) == sorted(build["id"] for build in builds)
    assert sum(any(build.endswith("torch2.10-cu128-linux") for build in each) for each in selected) == 1
