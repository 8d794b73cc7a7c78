"""What the local engine promises, whatever the project."""

import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from e2e.builds import build, wheelkiln
from wheels import make_wheel

from wheelkiln.cli import main

ROCM_ON_NO_HOST = '[[override]]\nmatch.backend = "rocm"\nengine = "cibuildwheel"\npure-python = true\n'


def test_one_failed_cell_withholds_its_shared_wheel_and_stops_no_other(tiny):
    assert build(tiny, "--backend=xpu").wheels  # an earlier run's wheel must not outlive the failure below
    tiny.append(
        "smoke.py",
        "import os, sys\nassert (os.environ['WHEELKILN_BACKEND'], sys.version_info[1]) != ('xpu', 10), 'unlucky'\n",
    )
    tiny.append("matrix/matrix.toml", ROCM_ON_NO_HOST)
    backends = [f"--backend={name}" for name in ("rocm", "cu128", "xpu", "cpu")]

    result = build(tiny, "--no-base", "--python=3.10", "--python=3.14", *backends)

    endings = {job["name"]: (job["conclusion"], job.get("step"), "wheel" in job) for job in result.jobs}
    assert endings == {
        "py3.10-torch2.10-rocm7.1-linux": ("unavailable", "provision", False),
        "py3.14-torch2.10-rocm7.1-linux": ("unavailable", "provision", False),
        "py3.10-torch2.10-cu128-linux": ("failure", "audit", False),
        "py3.14-torch2.10-cu128-linux": ("failure", "audit", False),
        "py3.10-torch2.10-xpu-linux": ("failure", "smoke", False),
        "py3.14-torch2.10-xpu-linux": ("success", None, False),
        "py3.10-torch2.10-cpu-linux": ("success", None, True),
        "py3.14-torch2.10-cpu-linux": ("success", None, True),
    }
    assert result.status == 1
    assert [wheel.name for wheel in result.wheels] == ["tiny-1.0+cpu.stable-py3-none-manylinux_2_28_x86_64.whl"]
    assert len({job["log"] for job in result.jobs}) == len(result.jobs)
    for words in ("holds no cuda code", "cibuildwheel", "stood in for the cpu build"):
        assert words in result.summary


def test_an_unavailable_cell_fails_the_command_unless_it_is_optional(tiny):
    tiny.append("matrix/matrix.toml", ROCM_ON_NO_HOST)
    assert build(tiny, "--backend=rocm").status == 1
    tiny.append("matrix/matrix.toml", "optional = true\n")
    assert build(tiny, "--backend=rocm").status == 0


def test_a_build_sees_neither_the_hosts_tools_nor_its_secrets(tiny, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(shutil.which("true"), tmp_path / "bin" / "nvcc")
    tiny.append(
        "CMakeLists.txt",
        """
        find_program(nvcc nvcc PATHS /usr/local/cuda/bin)
        find_program(host_program dpkg PATHS /usr/bin)
        find_library(host_library NAMES libapt-pkg.so.6.0 libselinux.so.1 PATHS /usr/lib/x86_64-linux-gnu)
        if(nvcc OR host_program OR host_library OR DEFINED ENV{GITHUB_TOKEN} OR DEFINED ENV{CXXFLAGS})
          message(FATAL_ERROR "leaked: ${nvcc} ${host_program} ${host_library}")
        endif()
        if(NOT "$ENV{FLAVOUR} $ENV{TORCH_CUDA_ARCH_LIST}" STREQUAL "plain ")
          message(FATAL_ERROR "the config's variable is missing, or a cpu cell was told of GPUs")
        endif()
        """,
    )
    tiny.append("matrix/matrix.toml", 'environment.FLAVOUR = "plain"\ngpu-architectures = [8.0, "9.0+PTX"]\n')
    tiny.append("smoke.py", "import os\nassert 'GITHUB_TOKEN' not in os.environ\nassert not os.listdir()\n")
    path = f"{tmp_path / 'bin'}:{Path(shutil.which('git')).parent}"

    result = build(tiny, "--no-base", variables={"GITHUB_TOKEN": "x", "CXX": "false", "CXXFLAGS": "-x", "PATH": path})

    assert result.status == 0, result.logs


@pytest.fixture(scope="module")
def legacy(tmp_path_factory):
    """A bare setup.py outside git, built with a native library."""
    project = tmp_path_factory.mktemp("legacy") / "legacy"
    shutil.copytree(Path(__file__).parent / "projects" / "legacy", project)
    (project / "kiln.toml").write_text('python = 3.10\ntorch = 2.10\nnative-libraries = "libdeflate"\n')
    result = wheelkiln("build", project, project / "wheelhouse", "--config=kiln.toml", "--smoke=smoke.py")
    assert result.status == 0, result.logs
    return result


def test_a_bare_setup_py_gives_a_labelled_manylinux_wheel(legacy):
    (wheel,) = legacy.wheels
    assert wheel.name == "legacy-2.0+cpu.torch2.10-cp310-cp310-manylinux_2_28_x86_64.whl"
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read("legacy-2.0+cpu.torch2.10.dist-info/METADATA").decode().splitlines()
        bundled = [name.partition("-")[0] for name in archive.namelist() if ".libs/lib" in name]
    assert {"Version: 2.0+cpu.torch2.10", "Requires-Dist: torch==2.10.*"} <= set(metadata)
    assert bundled == ["legacy.libs/libdeflate"]
    assert not (legacy.out.parent / "build").exists()


def test_a_finished_wheel_is_proven_with_no_config_and_no_script(legacy, tmp_path):
    result = wheelkiln("smoke", tmp_path, tmp_path / "out", *legacy.wheels)

    assert result.status == 0, result.logs
    assert [(job["name"], job["proof"]) for job in result.jobs] == [("py3.10-torch2.10-cpu-linux", "ran")]


def test_a_wheel_does_not_depend_on_the_builders_cpu(tiny):
    tiny.append("CMakeLists.txt", "target_compile_options(ops PRIVATE -march=native)\n")
    tiny.append("ops.cpp", "#ifdef __AVX__\n#error not every user has AVX\n#endif\n")
    result = build(tiny, "--no-base")
    assert result.status == 0, result.logs


def test_with_no_script_a_package_that_cannot_be_imported_is_red(legacy, tmp_path):
    with zipfile.ZipFile(legacy.wheels[0]) as archive:
        files = {
            name: archive.read(name) for name in archive.namelist() if name.startswith(("legacy/", "legacy.libs/"))
        }
    files["frontend/__init__.py"] = "import a_dependency_that_is_not_declared"
    wheel = make_wheel(
        tmp_path, files, version="1+cpu.torch2.10", tag=legacy.wheels[0].stem.split("-", 2)[2], requires="torch==2.10.*"
    )

    result = wheelkiln("smoke", tmp_path, tmp_path / "out", wheel)

    assert result.status == 1
    assert "a_dependency_that_is_not_declared" in result.causes[0]


@pytest.mark.parametrize(
    ("script", "conclusion", "cause"),
    [
        ("import os; os._exit(0)", "failure", "before it was proven"),
        ("import torch; torch.__version__ = '2.11.0+cu130'", "failure", "not the cell's"),
        ("import ctypes; ctypes.string_at(0)", "failure", "Segmentation fault"),
        ("import sys; sys.path.insert(0, sys.path[-1]); import legacy", "failure", "outside the installed wheel"),
        ("import time; time.sleep(600)", "timed_out", "timed out"),
    ],
    ids=["early exit", "other torch", "crash", "shadowed", "hang"],
)
def test_a_smoke_test_that_proves_nothing_is_red(legacy, tmp_path, script, conclusion, cause):
    (tmp_path / "smoke.py").write_text(script)
    (tmp_path / "legacy.py").touch()
    (tmp_path / "kiln.toml").write_text(f"python = 3.10\nsmoke-timeout = {3 if conclusion == 'timed_out' else 600}\n")

    result = wheelkiln("smoke", tmp_path, tmp_path / "out", *legacy.wheels, "--config=kiln.toml", "--smoke=smoke.py")

    assert (result.status, result.jobs[-1]["conclusion"]) == (1, conclusion)
    assert cause in result.causes[0]


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_an_interrupted_run_leaves_no_process_and_no_green_record(legacy, tmp_path, interruption):
    started = tmp_path / "started"
    (tmp_path / "smoke.py").write_text(
        f"import os, time\nos.symlink(str(os.getpid()), {str(started)!r})\ntime.sleep(600)\n"
    )
    command = [sys.executable, "-m", "wheelkiln", "smoke", *legacy.wheels, "--smoke=smoke.py", "--out=out"]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not started.is_symlink() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(interruption)
        assert process.communicate()[1].endswith(b"wheelkiln: error: interrupted\n")

    assert not Path("/proc", started.readlink()).exists()
    assert main(["triage", str(tmp_path / "out" / "run.json")]) == 1
