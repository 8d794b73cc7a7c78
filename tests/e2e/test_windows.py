"""Windows cells on Linux: real MinGW, real Windows CPython and torch, and Wine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from e2e.builds import build, wheelkiln
from repositories import ROOT

from wheelkiln.errors import CommandError, CommandTimeoutError
from wheelkiln.matrix.platforms import PLATFORMS
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.environment import make_empty_environment
from wheelkiln.toolchain.launcher import UnderWine
from wheelkiln.toolchain.wine import find_wine

needs_wine = pytest.mark.skipif(
    not os.environ.get("WHEELKILN_TESTS_NEED_WINE") and not find_wine(), reason="Wine is not installed"
)
WINDOWS = "py3.10-torch2.10-cpu-windows"


def processes_of(prefix_parent):
    """Those whose WINEPREFIX lies under a folder."""
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"WINEPREFIX={prefix_parent}".encode() in file.read_bytes():
                found.append(file.parent.name)
        except OSError:
            continue
    return found


@needs_wine
def test_pull_request_9410_fails_on_windows_alone(tiny):
    """`long` has 32 bits on Windows, so the dispatcher reads other dimensions there."""
    tiny.branch()
    tiny.replace("ops.cpp", "std::vector<int64_t> order", "std::vector<long> order")
    tiny.commit()

    result = build(tiny, "--os=linux", "--os=windows")

    assert (result.status, result.verdicts) == (1, {WINDOWS: "new"})
    (cause,) = result.judgement["causes"]
    assert 'torch_call_dispatcher("aten::permute"' in cause["text"]
    assert "API call failed" in cause["text"]
    assert "Windows" in cause["scope"]
    assert cause["reproduce"] == "wheelkiln build --python 3.10 --torch 2.10 --backend cpu --os windows"
    assert [wheel.name for wheel in result.wheels] == ["tiny-1.0+cpu.stable-py3-none-manylinux_2_28_x86_64.whl"]
    for words in (cause["reproduce"], "1 new failure", "cross-build", "stood in for Windows"):
        assert words in result.summary


@needs_wine
def test_a_real_abi3_module_is_cross_built_against_windows_python(tiny):
    tiny.replace("matrix/matrix.toml", '"none"', '"abi3"')
    tiny.append("pyproject.toml", '[tool.scikit-build]\nwheel.py-api = "cp310"\n')
    tiny.replace(
        "CMakeLists.txt",
        "add_library(ops MODULE ops.cpp)",
        """
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
        execute_process(COMMAND ${Python_EXECUTABLE} -c "import torch; torch.utils.cmake_prefix_path"
                        COMMAND_ERROR_IS_FATAL ANY)
        python_add_library(answer MODULE USE_SABI 3.10 WITH_SOABI answer.cpp)
        install(TARGETS answer LIBRARY DESTINATION tiny)
        add_library(ops MODULE ops.cpp)
        """,
    )
    tiny.write(
        "answer.cpp",
        """
        #include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "answer", "forty-two", -1};
        PyMODINIT_FUNC PyInit_answer() { return PyModule_Create(&module); }
        """,
    )
    tiny.append("smoke.py", "from tiny import answer\nassert answer.__doc__ == 'forty-two'\n")

    result = build(tiny, "--os=windows", "--no-base")

    assert [wheel.name for wheel in result.wheels] == ["tiny-1.0+cpu.stable-cp310-abi3-win_amd64.whl"], result.logs


@needs_wine
def test_a_crash_is_named_and_a_hung_program_leaves_no_process(tmp_path):
    cache, log = Cache.from_environment(), Log(tmp_path / "log.txt")
    hang = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import time; time.sleep(600)'])"
    with cache.workspace() as work:
        environment = make_empty_environment(cache, log, "3.10", work / "env", PLATFORMS["windows"])
        with UnderWine().start(environment.python, cache, work, log) as python:
            for status, words in [(5, "exit status 5"), (-1073741819, r"0xC0000005 \(access violation\)")]:
                with pytest.raises(CommandError, match=f"{words}$"):  # to Linux, both are 5
                    python.run(["-S", "-c", f"import os; os._exit({status})"], log)
            with pytest.raises(CommandTimeoutError):
                python.run(["-c", hang], log, timeout=3)
            assert processes_of(work)
        assert processes_of(work) == []


def test_without_its_pyinit_stub_a_windows_cell_is_red(tiny):
    tiny.replace("ops.cpp", "PyInit_ops", "unrelated")

    result = build(tiny, "--os=windows", "--no-base")

    assert (result.status, result.jobs[-1]["step"]) == (1, "audit")
    assert "tiny/ops.pyd does not export PyInit_ops" in result.causes[0]


def test_without_wine_a_cell_stops_at_audited(tiny, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))

    result = build(tiny, "--os=windows", variables={"PATH": str(tmp_path / "bin")})

    (job,) = result.jobs
    assert (result.status, job["conclusion"], job["proof"], result.wheels) == (1, "unavailable", "audited", [])
    assert "apt-get install" in job["reason"]

    tiny.append("matrix/matrix.toml", 'release-proof = "audited"\n')
    allowed = build(tiny, "--os=windows", variables={"PATH": str(tmp_path / "bin")})
    assert (allowed.status, allowed.jobs[0]["proof"], len(allowed.wheels)) == (0, "audited", 1)


def test_the_classic_abi_is_pointed_to_the_other_engine(tiny):
    tiny.replace("matrix/matrix.toml", '"stable"', '"classic"')
    (job,) = build(tiny, "--os=windows").jobs
    assert job["conclusion"] == "unavailable"
    assert "--engine cibuildwheel" in job["reason"]


@pytest.fixture(scope="module")
def decoders(tmp_path_factory):
    """The decoders' CUDA wheel, proven by their whole suite, which has the errors and the odd paths."""
    folder = tmp_path_factory.mktemp("decoders") / "a folder é"
    folder.mkdir()
    config = (ROOT / "matrix" / "matrix.toml").read_text()
    (folder / "kiln.toml").write_text(config.replace('"pillow"]', '"pillow", "pypng", "pytest"]'))
    (folder / "suite.py").write_text(
        "import sys, pytest\nsys.dont_write_bytecode = True\n"
        f"sys.exit(pytest.main([r'Z:{ROOT}/tests/native', '-q', '-p', 'no:cacheprovider']))\n"
    )
    cell = ["--os=windows", "--backend=cu128", "--python=3.10", "--no-base"]
    return wheelkiln(
        "build", ROOT, folder / "out", *cell, "--config", folder / "kiln.toml", "--smoke", folder / "suite.py"
    )


@needs_wine
def test_the_decoders_pass_their_suite_under_wine(decoders):
    assert decoders.status == 0, decoders.logs
    assert [wheel.name for wheel in decoders.wheels] == ["kiln_image-0.1.0+cu128.stable-py3-none-win_amd64.whl"]
    assert len(decoders.jobs[0]["stand_ins"]) == 3


@needs_wine
def test_wheelkiln_itself_runs_on_windows(decoders, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up-token")
    cache, log = Cache.from_environment(), Log(tmp_path / "log.txt")
    folder = tmp_path / "runs ü"
    (folder / "logs").mkdir(parents=True)
    (folder / "logs" / "1.txt").write_bytes("naïve.cpp(3): error C2065: '幅': undeclared\r\n".encode("utf-16"))
    job = {"name": "build", "conclusion": "failure", "log": "logs\\1.txt"}
    (folder / "run.json").write_text(json.dumps({"jobs": [job]}))
    uv = [sys.executable, "-m", "uv", "build", "--wheel", "--quiet", "--out-dir", tmp_path, ROOT]
    subprocess.run(uv, check=True)

    with cache.workspace() as work:
        environment = make_empty_environment(cache, log, "3.14", work / "env", PLATFORMS["windows"])
        environment.install([], log, next(tmp_path.glob("*.whl")))
        with UnderWine().start(environment.python, cache, work, log) as python:

            def run(*arguments):
                words = [python.spell(word) if isinstance(word, Path) else word for word in arguments]
                command = [*python.command, "-m", "wheelkiln", *words]
                done = subprocess.run(command, env=python.variables, input=b"", capture_output=True, timeout=300)
                assert done.stderr == b""
                return done.returncode, done.stdout.decode()

            python.run(["-c", "import os; assert 'GITHUB_TOKEN' not in os.environ"], log)
            plan = json.loads(run("plan", "--project", ROOT, "--format=json")[1])
            audit = run("audit", *decoders.wheels)
            explanation = run("explain", folder / "logs" / "1.txt")
            table, comment = (run("triage", folder / "run.json", f"--format={name}") for name in ("table", "markdown"))

    assert (len(plan["cells"]), {build["engine"] for build in plan["builds"]}) == (100, {"cibuildwheel"})
    assert audit[0] == 0
    assert "2.10       kiln_image/image_stable.pyd" in audit[1]
    assert (table[0], comment[0]) == (1, 1)
    assert all("'幅': undeclared" in output for _, output in (explanation, table, comment))
