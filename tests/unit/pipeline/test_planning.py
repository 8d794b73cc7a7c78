"""Which engine and runner a Windows cell gets when the config names none."""

import json
import subprocess
import sys

import pytest
from repositories import ROOT

from wheelkiln.cli import main

MATRIX = 'python = "3.10"\ntorch = "2.10"\nbackend = ["cpu", "cu128"]\nos = ["linux", "windows"]\n'
STABLE = 'torch-abi = "stable"\n'
SETUPTOOLS = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"',
    "setup.py": 'from setuptools import Extension, setup\nsetup(ext_modules=[Extension("demo._C", ["c.c"])])',
    "c.c": "#include <Python.h>",
}
CMAKE = {"pyproject.toml": "[tool.scikit-build]", "CMakeLists.txt": "add_library(a MODULE a.cpp)", "a.cpp": ""}
KERNELS = {**CMAKE, "CMakeLists.txt": "add_library(a MODULE a.cpp k.cu)", "k.cu": ""}
CROSS, MSVC = ("local", ["ubuntu-latest"]), ("cibuildwheel", ["windows-2022"])


@pytest.fixture
def jobs(tmp_path, capsys):
    def plan(files, config, *options):
        for name, text in {**files, "wheelkiln.toml": MATRIX + config}.items():
            (tmp_path / name).write_text(text)
        assert main(["plan", f"--project={tmp_path}", "--format=github", *options]) == 0
        return json.loads(capsys.readouterr().out)["include"]

    return plan


def places(jobs, os):
    return [(job["engine"], job["runner"]) for job in jobs if job["os"] == os]


@pytest.mark.parametrize(
    ("files", "config", "options", "expected"),
    [
        (SETUPTOOLS, "", [], [MSVC, MSVC]),
        (CMAKE, "", [], [MSVC, MSVC]),
        (CMAKE, STABLE, [], [CROSS, CROSS]),
        (KERNELS, STABLE, [], [CROSS, MSVC]),
        (KERNELS, STABLE + "gpu-code = false", [], [CROSS, CROSS]),
        (CMAKE, STABLE + "gpu-code = true", [], [CROSS, MSVC]),
        ({"pyproject.toml": '[build-system]\nbuild-backend = "mesonpy"'}, STABLE, [], [MSVC, MSVC]),
        (CMAKE, '[[override]]\nmatch = { os = "windows", engine = "local" }\n' + STABLE, [], [CROSS, CROSS]),
        (SETUPTOOLS, '[[override]]\nmatch = { backend = "cpu" }\npure-python = true', [], [CROSS, MSVC]),
        (SETUPTOOLS, 'engine = "local"', [], [CROSS, CROSS]),
        (SETUPTOOLS, "", ["--engine=local"], [CROSS, CROSS]),
        (SETUPTOOLS, '[[exclude]]\nmatch = { os = "windows", engine = "local" }', [], []),
        (KERNELS, STABLE + '[[exclude]]\nmatch = { engine = "cibuildwheel" }', [], [CROSS]),
    ],
)
def test_a_windows_cell_goes_where_it_can_be_built(jobs, files, config, options, expected):
    planned = jobs(files, config, *options)
    assert places(planned, "windows") == expected
    assert places(planned, "linux") == [CROSS, CROSS]


def test_a_cell_that_moves_takes_the_other_engines_overrides_and_its_job_selects_it(jobs):
    config = '[[override]]\nmatch = { engine = "cibuildwheel" }\npython-abi = "abi3"'
    job, _ = jobs(SETUPTOOLS, config, "--os=windows")
    assert (job["id"], job["wine"]) == ("abi3-torch2.10-cpu-windows", False)
    assert jobs(SETUPTOOLS, config, *job["select"].split()) == [job]


def test_doctor_says_why_it_is_not_built_here(jobs, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / "cache"))
    jobs(SETUPTOOLS, "")
    main(["doctor", f"--project={tmp_path}", "--os=windows", "--backend=cpu", "--format=json"])
    (cell,) = json.loads(capsys.readouterr().out)["cells"]
    assert "classic ABI needs MSVC" in cell["reason"]


def test_a_plan_with_windows_cells_imports_no_engine():
    code = "import sys, wheelkiln.cli; wheelkiln.cli.main(['plan']); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split())
    assert "wheelkiln.pipeline.cross_building" in modules
    assert not {"httpx", "wheelkiln.toolchain", "wheelkiln.wheel"} & modules
