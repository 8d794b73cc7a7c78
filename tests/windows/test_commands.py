"""A user's first commands, typed into cmd.exe, with real cibuildwheel."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CELL = "py3.10-torch2.10-cpu-windows"
PROJECT = "R&D plain é"
STAND_INS = json.loads(os.environ.get("WHEELKILN_TESTS_STAND_INS", "[]"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    shutil.copytree(Path(__file__).with_name("project"), folder / PROJECT)
    return folder


@pytest.fixture(scope="module")
def wheelkiln(folder):
    def wheelkiln(arguments, **variables):
        command = f'"{sys.executable}" -m wheelkiln {arguments}'
        environment = os.environ | {"SYSTEM_ACCESSTOKEN": "made-up-token"} | variables
        done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
        logs = [log.read_text("utf-8", "replace")[-5000:] for log in folder.glob("wheelhouse/logs/*")]
        assert done.returncode == 0, "\n".join([done.stdout, done.stderr, *logs])
        return done.stdout

    return wheelkiln


@pytest.fixture(scope="module")
def first_command(wheelkiln):
    """The arguments that init says to type next."""
    lines = wheelkiln(f'init --project "{PROJECT}"').partition("Next:")[2].splitlines()
    return next(line.strip().removeprefix("wheelkiln ") for line in lines if " wheelkiln " in line)


def test_doctor_looks_for_the_compiler(wheelkiln, first_command, folder):
    doctor = f'doctor --project "{PROJECT}" --format json'
    assert json.loads(wheelkiln(doctor))["cells"] == [
        {"id": CELL, "proof": "ran", "reason": None, "stand_ins": STAND_INS}
    ]
    (cell,) = json.loads(wheelkiln(doctor, VSCMD_ARG_TGT_ARCH="", **{"PROGRAMFILES(X86)": str(folder)}))["cells"]
    assert cell["proof"] is None
    assert "install Visual Studio" in cell["reason"]


def test_the_config_of_init_builds_and_runs(wheelkiln, first_command, folder):
    wheelkiln(f'{first_command} --smoke "{PROJECT}\\smoke.py"')

    (job,) = json.loads((folder / "wheelhouse" / "run.json").read_bytes())["jobs"]
    assert (job["name"], job["proof"], job.get("stand_ins", [])) == (CELL, "ran", STAND_INS)
    (audit,) = json.loads(wheelkiln(r"audit wheelhouse\*.whl --format json"))["wheels"]
    assert audit["file"].endswith("plain-1.0+cpu.torch2.10-cp310-cp310-win_amd64.whl")

    show = f'"{sys.executable}" -S -c "import sys; print(ascii(sys.argv[1:]))" {job["reproduce"]}'
    words = ast.literal_eval(subprocess.check_output(show, shell=True, text=True))
    assert words[-4:] == ["--project", PROJECT, "--smoke", f"{PROJECT}/smoke.py"]
