"""The sessions, as the real nox sees them in another project's noxfile."""

import json
import subprocess
import sys

import pytest


@pytest.fixture
def nox(tmp_path):
    (tmp_path / "noxfile.py").write_text("from wheelkiln.nox import register_sessions\nregister_sessions()\n")
    (tmp_path / "build.py").write_text("raise SystemExit('the project shadowed a dependency')")
    config = '[tool.wheelkiln]\npython = [3.10, 3.12, 3.14]\ntorch = 2.14\nbackend = ["cu132", "rocm"]\n'
    config += 'engine = "cibuildwheel"\npure-python = true\n'  # which no host can build, so nothing is installed
    (tmp_path / "pyproject.toml").write_text(config)
    return lambda *arguments: subprocess.run(
        [sys.executable, "-m", "nox", *arguments], cwd=tmp_path, capture_output=True, text=True
    )


def test_every_backend_and_cell_has_a_session(nox):
    listing = nox("--list").stdout
    for name in ("cuda=12.6", "cuda=12.8", "cuda=13.0", "cuda=13.2", "cpu", "rocm", "xpu"):
        assert f"build({name})" in listing
    assert listing.count("cell(") == 6


def test_tags_select_cells_by_axis(nox):
    selected = json.loads(nox("--list", "--json", "-t", "py3.12", "-k", "rocm and linux").stdout)
    assert [entry["session"] for entry in selected] == ["cell(py3.12-torch2.14-rocm7.14-linux)"]
    assert len(json.loads(nox("--list", "--json", "-t", "cuda").stdout)) == 3


@pytest.mark.parametrize(("options", "pythons"), [([], ["3.10", "3.14"]), (["--python", "3.12"], ["3.12"])])
def test_a_session_builds_the_oldest_and_newest_python_unless_told_otherwise(nox, tmp_path, options, pythons):
    done = nox("-s", "build(rocm)", "--", *options)

    jobs = json.loads((tmp_path / "wheelhouse" / "run.json").read_text())["jobs"]
    assert [job["axes"]["python"] for job in jobs] == pythons
    assert jobs[0]["reproduce"].startswith("nox -s wheelkiln -- build --python")
    assert done.returncode == 1


def test_cell_sessions_do_not_overwrite_each_other(nox, tmp_path):
    nox("-k", "rocm and linux")
    assert len(list(tmp_path.glob("wheelhouse/py3*-linux/run.json"))) == 3


def test_a_bad_config_does_not_stop_the_noxfile_from_loading(nox, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.wheelkiln]\ntroch = 2.14\n")
    done = nox("--list")
    assert (done.returncode, "build(cpu)" in done.stdout, "did you mean 'torch'" in done.stderr) == (0, True, True)
