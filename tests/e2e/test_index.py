"""Real pip and real uv run the front page's commands against an index on loopback.

Small distributions stand in for torch. A second loopback index stands in for PyPI, as the installers' usual one: it
offers a newer torch, and a stranger's package with the project's name.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv
from unit.release.releases import WINDOWS, Html, distribution, extension, serving

from wheelkiln.cli import main

INSTALLERS = ("pip", "uv")
CELLS = [(torch, backend) for torch in ("2.10", "2.11") for backend in ("cpu", "cu128")]
PURE = "py3-none-any"


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    root = tmp_path_factory.mktemp("usual")
    distribution(root / "torch", "torch", "2.14.0", tag=PURE)
    distribution(root / "my-ops", "my_ops", "99", tag=PURE)
    distribution(root / "helper", "helper", "1", tag=PURE, headers=["Requires-Dist: torch"])
    distribution(root / "helper", "helper", "2", tag=PURE, headers=["Requires-Dist: torch>=2.14"])
    with serving(root) as (url, _):  # a folder's listing is a simple index
        yield url


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Two releases. Only the stable wheel is an asset, outside the index."""
    root = tmp_path_factory.mktemp("served")
    with serving(root) as (url, requests):
        publish = ["index", "--out", str(root / "whl"), "--index-url", f"{url}/whl"]
        for version in ("1.0", "1.1"):
            wheels = tmp_path_factory.mktemp("wheels")
            for torch, backend in CELLS:
                extension(wheels, torch, backend, version=version, headers=["Requires-Dist: helper>=1"])
                extension(wheels, torch, backend, version=version, tag=WINDOWS, code="raise ImportError")
            assert main([*publish, str(wheels)]) == 0
        assets = extension(root / "assets", stable=True).parent
        assert main([*publish, str(assets), "--asset-url", f"{url}/assets"]) == 0
        yield Html((root / "whl/index.html").read_text(encoding="utf-8")).commands, requests


@pytest.fixture(scope="module")
def pip(tmp_path_factory):
    """An environment with the pip that this Python ships."""
    folder = tmp_path_factory.mktemp("pip")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin/pip"


class User:
    """An active environment, which knows no index outside loopback."""

    def __init__(self, folder, usual, pip):
        self._folder = folder
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
        (folder / "env/bin/pip").symlink_to(pip)
        self.variables = {
            "PATH": os.pathsep.join([str(folder / "env/bin"), str(Path(uv.find_uv_bin()).parent), os.defpath]),
            "HOME": str(folder),
            "VIRTUAL_ENV": str(folder / "env"),
            "PIP_PYTHON": str(folder / "env/bin/python"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_INDEX_URL": usual,
            "UV_NO_CONFIG": "1",
            "UV_DEFAULT_INDEX": usual,
        }

    def run(self, command):
        done = subprocess.run(
            ["sh", "-c", command], env=self.variables, cwd=self._folder, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def install_torch(self, version):
        self.run(f"uv pip install --no-index {distribution(self._folder, 'torch', version, tag=PURE).name}")

    def version_of(self, module):
        return self.run(f"python -c 'import {module}; print({module}.__version__)'")

    def follow(self, commands, installer):
        for command in commands:
            if command.startswith(installer):
                self.run(command)


@pytest.fixture
def user(tmp_path, usual, pip):
    return User(tmp_path, usual, pip)


@pytest.mark.parametrize("installer", INSTALLERS)
@pytest.mark.parametrize(("torch", "backend"), CELLS)
def test_the_right_wheel_is_installed_and_torch_survives(index, user, installer, torch, backend):
    commands, _ = index
    user.install_torch(f"{torch}.0+{backend}")
    assert user.run(commands[None][0]) == f"{torch}.0+{backend}"
    user.follow(commands[f"torch{torch}/{backend}/my-ops"], installer)
    assert user.version_of("my_ops") == f"1.1+{backend}.torch{torch}"
    assert user.version_of("torch") == f"{torch}.0+{backend}"
    assert user.version_of("helper") == "1"  # the newer one wants another torch


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_resolver_reads_the_metadata_file(index, user, installer):
    commands, requests = index
    user.install_torch("2.10.0+cpu")
    user.run("uv pip install --no-deps helper==1")
    requests.clear()
    command = next(each for each in commands["torch2.10/cpu/my-ops"] if each.startswith(installer))
    user.run(command.replace("--no-deps", "--dry-run"))
    assert any(path.endswith(".whl.metadata") for path in requests)


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_wrong_choice_keeps_torch_and_the_right_one_corrects_it(index, user, usual, installer):
    """The usual index stays in play here, with its newer torch and the stranger's package."""
    commands, _ = index
    user.install_torch("2.10.0+cpu")
    user.variables |= {"PIP_EXTRA_INDEX_URL": usual, "UV_INDEX": usual, "UV_INDEX_STRATEGY": "unsafe-best-match"}
    for torch, backend in (("2.11", "cu128"), ("2.10", "cpu")):
        user.follow(commands[f"torch{torch}/{backend}/my-ops"], installer)
        assert user.version_of("my_ops") == f"1.1+{backend}.torch{torch}"
        assert user.version_of("torch") == "2.10.0+cpu"


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_stable_wheel_is_installed_from_a_release_asset(index, user, installer):
    commands, requests = index
    user.install_torch("2.11.0+cpu")
    requests.clear()
    user.follow(commands["stable/cpu/my-ops"], installer)
    assert (user.version_of("my_ops"), user.version_of("torch")) == ("1.0+cpu.stable", "2.11.0+cpu")
    assert any(path.startswith("/assets/") for path in requests)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_without_a_public_url_the_browser_fills_in_its_own(tmp_path, user):
    wheels = extension(tmp_path / "wheels").parent
    assert main(["index", str(wheels), "--out", str(tmp_path / "served/my (site)")]) == 0
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    with serving(tmp_path / "served") as (url, _):
        command = ["chromium", *flags, "--dump-dom", f"{url}/my (site)/index.html"]
        page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        user.follow(Html(page).commands["torch2.10/cpu/my-ops"], "uv")
    assert user.version_of("my_ops") == "1.0+cpu.torch2.10"
