"""What one run or cell may take from another, and what it may not."""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid

from e2e.builds import build, wheelkiln
from repositories import Repository


def test_a_result_is_reused_with_its_wheel_and_its_log(tiny):
    """faults/test_results.py changes the inputs."""
    tiny.write("unique.txt", uuid.uuid4().hex)  # the cache is shared
    first = build(tiny, "--no-base")
    assert first.steps == ["compile", "smoke"]
    jobs, wheel = first.jobs, first.wheels[0].read_bytes()
    shutil.rmtree(first.out)

    again = build(tiny, "--no-base")

    later = again.jobs
    spent, saved = jobs[0].pop("timing"), later[0].pop("timing")
    assert (again.steps, later, again.wheels[0].read_bytes()) == ([], jobs, wheel)
    assert list(spent["seconds"]) == saved["reused"] == ["provision", "compile", "repair", "audit", "smoke"]
    assert (spent["reused"], saved["seconds"]) == ([], {})
    assert sum(spent["objects"].values()) == saved["objects"]["files_reused"] == 1  # and none of CMake's probes
    assert "Building CXX object" in (again.out / jobs[0]["log"]).read_text()


def test_an_interrupted_matrix_resumes(tiny, tmp_path):
    hold, held = tmp_path / "hold", tmp_path / "held"
    hold.touch()
    tiny.append(
        "smoke.py",
        f"import os, sys, time\nif sys.version_info[1] == 14 and os.path.exists({str(hold)!r}):\n"
        f"    os.mkdir({str(held)!r})\n    time.sleep(600)\n",
    )
    options = ["--no-base", "--python=3.10", "--python=3.14"]
    command = ["env", "MAX_JOBS=1", sys.executable, "-m", "wheelkiln", "build", *options, f"--out={tmp_path / 'out'}"]
    with subprocess.Popen(command, cwd=tiny.path) as process:
        while not held.exists() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGKILL)
    hold.unlink()

    result = build(tiny, *options)

    assert (result.status, len(result.jobs), len(result.wheels)) == (0, 2, 1)
    assert [line for line in result.progress.splitlines() if "reused" not in line] == [
        "py3.14-torch2.10-cpu-linux: smoke"
    ]


def test_what_a_cell_does_to_its_environment_reaches_no_other(tiny):
    tiny.append(
        "CMakeLists.txt",
        'file(APPEND "$ENV{WHEELKILN_TORCH_DIR}/include/torch/library.h" "// tampered")\n',
    )
    tiny.append(
        "smoke.py",
        """
import pathlib, packaging
folder = pathlib.Path(torch.__file__).parent
edited = [folder / "__init__.py", pathlib.Path(packaging.__file__)]
assert not any("tampered" in file.read_text() for file in [*edited, folder / "include/torch/library.h"])
assert not (folder / "left_behind.py").exists()
for file in [*edited, folder / "left_behind.py"]:
    with file.open("a") as stream:
        stream.write("# tampered")
""",
    )
    tiny.append("matrix/matrix.toml", 'smoke-requires = "packaging"\n')

    result = build(tiny, "--no-base", "--backend=cpu", "--backend=xpu", variables={"MAX_JOBS": "1"})

    assert [job["conclusion"] for job in result.jobs] == ["success", "success"], result.logs


def test_the_same_inputs_give_the_same_wheel_from_another_folder_at_another_time(tiny, tmp_path):
    tiny.append("matrix/matrix.toml", 'environment.CCACHE_RECACHE = 1\nnative-libraries = "libdeflate"\n')
    tiny.append(
        "matrix/matrix.toml", 'config-settings = { "cmake.build-type" = "RelWithDebInfo", "install.strip" = false }\n'
    )
    tiny.append("ops.cpp", 'extern const char* where() { return __FILE__ " " __DATE__ " " __TIME__; }\n')
    tiny.append("CMakeLists.txt", "if(NOT WIN32)\n  target_link_libraries(ops PRIVATE deflate)\nendif()\n")
    tiny.append("matrix/matrix.toml", 'release-proof = "audited"\n')
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
    no_wine = {"PATH": str(tmp_path / "bin")}
    tiny.commit()
    elsewhere = Repository(shutil.copytree(tiny.path, tmp_path / "else" / "where", copy_function=shutil.copy))
    options = ["--no-base", "--no-cache", "--os=linux", "--os=windows"]

    first = build(tiny, *options, variables=no_wine)
    umask = os.umask(0o077)
    try:
        for file in elsewhere.path.glob("tiny/*"):
            file.chmod(0o600)
        variables = no_wine | {"TZ": "Asia/Tokyo"}
        second = wheelkiln("build", elsewhere.path, tmp_path / "second", *options, variables=variables)
    finally:
        os.umask(umask)

    assert len(first.wheels) == 2, first.logs
    assert [job["wheel_sha256"] for job in first.jobs] == [job["wheel_sha256"] for job in second.jobs]
