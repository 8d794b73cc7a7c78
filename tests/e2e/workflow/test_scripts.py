"""The scripts in ci/, in the cases that a run under act does not reach."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from e2e.workflow.service import install_programs
from repositories import ROOT, Repository


class Publisher:
    def __init__(self, folder, environment):
        self.origin, self.clone = Repository(folder / "origin"), Repository(folder / "clone")
        self.origin.commit()
        self.clone.git("remote", "add", "origin", self.origin.path.as_uri())
        self.folder, self.releases = folder, folder / "state" / "releases"
        install_programs(folder / "state")
        path = [folder / "state" / "bin", Path(sys.executable).parent, environment["PATH"]]
        self._environment = environment | {
            "PATH": os.pathsep.join(map(str, path)),
            "DOUBLES_STATE": str(folder / "state"),
            "GITHUB_SERVER_URL": "https://hub.example.invalid",
            "GITHUB_REPOSITORY": "octo/demo",
            "INDEX_BRANCH": "pages",
        }

    def publish(self, tag, version, content=""):
        wheels = self.folder / "wheels" / version
        wheels.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(wheels / wheel_name(version), "w") as wheel:
            info = f"demo-{version}+cpu.stable.dist-info"
            metadata = f"Metadata-Version: 2.1\nName: demo\nVersion: {version}+cpu.stable\nRequires-Dist: torch>=2.10\n"
            files = {"demo.py": content, f"{info}/METADATA": metadata, f"{info}/RECORD": ""}
            files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-manylinux_2_28_x86_64\n"
            for name, text in files.items():
                wheel.writestr(zipfile.ZipInfo(name), text)
        command = [ROOT / "ci" / "publish.sh", wheels]
        environment = self._environment | {"TAG": tag}
        return subprocess.run(command, cwd=self.clone.path, env=environment, capture_output=True, text=True)

    @property
    def page(self):
        return self.origin.git("show", "pages:stable/cpu/demo/index.html")


def wheel_name(version):
    return f"demo-{version}+cpu.stable-py3-none-manylinux_2_28_x86_64.whl"


@pytest.fixture
def publisher(tmp_path, environment):
    publisher = Publisher(tmp_path, environment)
    done = publisher.publish("v1.0", "1.0")
    assert done.returncode == 0, done.stderr
    return publisher


def test_a_later_release_keeps_the_earlier_one_whatever_its_tag_is_called(publisher):
    assert publisher.publish("v2#$(id)", "2.0").returncode == 0
    assert "/download/v1.0/demo-1.0" in publisher.page
    assert "/download/v2%23%24" in publisher.page
    assert (publisher.releases / "v2#$(id)" / wheel_name("2.0")).exists()


def test_publishing_again_changes_nothing(publisher):
    before = publisher.origin.git("rev-parse", "pages")
    assert publisher.publish("v1.0", "1.0").returncode == 0
    assert publisher.origin.git("rev-parse", "pages") == before


def test_a_listed_wheel_is_not_replaced(publisher):
    before = publisher.page
    assert publisher.publish("v1.0.post", "1.0", content="changed").returncode != 0
    assert (publisher.page, [path.name for path in publisher.releases.iterdir()]) == (before, ["v1.0"])


def test_an_asset_with_other_bytes_is_not_linked(publisher):
    (publisher.releases / "v2.0").mkdir()
    (publisher.releases / "v2.0" / wheel_name("2.0")).write_text("other")

    assert "already exists" in publisher.publish("v2.0", "2.0").stderr
    assert "demo-2.0" not in publisher.page


def test_a_remote_that_cannot_be_read_is_not_taken_for_an_empty_index(publisher):
    publisher.clone.git("remote", "set-url", "origin", publisher.folder / "gone")
    assert publisher.publish("v2.0", "2.0").returncode != 0
    assert not (publisher.releases / "v2.0").exists()


def test_the_gpu_job_tries_every_wheel_of_the_latest_attempt(tmp_path, environment):
    for name in ("9/old.whl", "10/first.whl", "10/second.whl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("not a wheel")
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    command = [ROOT / "ci" / "prove-on-gpu.sh", tmp_path, tmp_path / "out", "--torch=2.10"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert done.returncode == 2
    assert [name for name in ("old", "first", "second") if f"{name}.whl" in done.stderr] == ["first", "second"]
