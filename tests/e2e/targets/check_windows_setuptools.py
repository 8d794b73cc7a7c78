"""A project like PyTorch's template, cross-built with the real MinGW and torch, and run under Wine."""

import shutil
from pathlib import Path

import pytest
from e2e.builds import build
from repositories import Repository

from wheelkiln.wheel.archive import read_wheel

WINDOWS = ("--os=windows", "--engine=local", "--no-base")


@pytest.fixture
def scaled(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "projects" / "scaled", tmp_path / "scaled é")
    repository = Repository(tmp_path / "scaled é")
    repository.commit()
    return repository


def switch_on(project, *names):
    project.append("wheelkiln.toml", "[environment]\n" + "".join(f'{name} = "1"\n' for name in names))


@pytest.mark.parametrize(
    ("switches", "tags", "suffix"),
    [
        ([], "cp310-abi3", ".pyd"),
        (["NO_SUFFIX", "NO_NINJA"], "cp310-abi3", ".pyd"),
        (["ONE_PYTHON", "NO_NINJA"], "cp310-cp310", ".cp310-win_amd64.pyd"),
        (["ONE_PYTHON", "NO_SUFFIX"], "cp310-cp310", ".pyd"),
    ],
)
def test_it_passes_under_wine_and_raises_its_errors_in_python(scaled, switches, tags, suffix):
    if "ONE_PYTHON" in switches:
        scaled.replace("wheelkiln.toml", '"abi3"', '"cpython"')
    switch_on(scaled, *switches)

    result = build(scaled, *WINDOWS)

    assert (result.status, result.jobs[-1]["proof"]) == (0, "ran"), result.logs
    assert [wheel.name for wheel in result.wheels] == [f"scaled-1.0+cpu.stable-{tags}-win_amd64.whl"]
    modules = {each.path.name for each in read_wheel(result.wheels[0]).binaries if each.path.suffix == ".pyd"}
    assert modules == {f"_C{suffix}", f"_plain{suffix}"}


def test_linux_raises_the_same_errors_with_no_guard(scaled):
    result = build(scaled, "--os=linux", "--no-base")
    assert (result.status, result.jobs[-1]["proof"]) == (0, "ran"), result.logs


@pytest.mark.parametrize(
    ("call", "words"),
    [("scale(torch.tensor([1]), 2.0)", "scale needs floats"), ("fail(torch.ones(1), 6)", "access violation")],
)
def test_an_unexpected_error_and_a_crash_stay_failures(scaled, call, words):
    scaled.write("smoke.py", f"import scaled, torch\nprint('before')\nscaled.{call}\nprint('after')\n")

    result = build(scaled, *WINDOWS)

    assert (result.status, result.wheels) == (1, [])
    assert {(job["conclusion"], job["step"]) for job in result.jobs} == {("failure", "smoke")}
    assert ("\nbefore" in result.logs, "\nafter" in result.logs) == (True, False)
    assert words in result.causes[0]


def test_a_pure_python_cell_imports_torch_and_has_no_compiler(scaled):
    scaled.write("wheelkiln.toml", 'python = "3.10"\ntorch = "2.10"\nbackend = "cpu"\npure-python = true\n')
    refused = build(scaled, *WINDOWS)
    assert (refused.status, refused.jobs[-1]["step"]) == (1, "compile")
    assert "the config says pure-python" in refused.causes[0]

    scaled.replace("setup.py", "ext_modules=[", 'ext_modules=[] if sys.platform == "win32" else [')
    scaled.write("scaled/__init__.py", "import torch\n")
    scaled.write("smoke.py", "import scaled\nassert scaled.torch.ones(2).sum() == 2\n")
    result = build(scaled, *WINDOWS)
    assert (result.status, result.jobs[-1]["proof"]) == (0, "ran"), result.logs
