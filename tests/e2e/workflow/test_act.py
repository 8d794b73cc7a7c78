"""This repository's own workflow files, run by act on a real extension."""

import hashlib
import shutil
import uuid
from contextlib import closing
from importlib.metadata import distributions
from xml.etree import ElementTree

import pytest
from e2e.workflow.package_index import package_index
from e2e.workflow.service import REPOSITORY, Service
from repositories import ROOT
from unit.release.releases import serving

from wheelkiln.digest import sha256_of
from wheelkiln.scaffold.pypi import UPLOAD_JOB

CELL = "py3.10-torch2.10-cpu-linux"
BUILD = "Build py3-stable-cpu-linux"


@pytest.fixture
def service(tiny, tmp_path, environment):
    shutil.copytree(ROOT / ".github", tiny.path / ".github")
    tiny.append("matrix/matrix.toml", "[profile.pr]\n[profile.release]\nrelease-stand-ins = true\n")
    tiny.commit()
    with closing(Service(tmp_path / "service", tiny, environment)) as service:
        yield service


def test_trunk_is_green_and_becomes_the_base_of_a_red_pull_request(tiny, service):
    tiny.append("ops.cpp", f"// {uuid.uuid4()}\n")  # the cache is shared, and a run saves objects only if it compiled
    base = tiny.commit()
    green = service.push()

    assert (green.status, green.jobs) == (0, {"Plan": "success", BUILD: "success", "Gate": "success"}), green.log
    assert green.summary.startswith("## ✅ 1 job passed")
    assert green.files("wheelkiln-run-1") == ["junit.xml", f"logs/{CELL}.1.txt", "run.json", "summary.md"]
    (job,) = green.record["jobs"]
    assert (green.record["commit"], job["proof"]) == (base, "ran")
    assert not {"dirty", "partial"} & green.record.keys()
    assert job["wheel"] in green.files("wheelkiln-wheelhouse-1")
    assert service.requests == []
    toolchain, objects = sorted((service.state / "cache").iterdir())
    assert "gcc-" in toolchain.read_text()
    assert "torch" not in toolchain.read_text()
    assert b"ccache/" in objects.read_bytes()

    command = f"$(touch${{IFS}}{service.state}/injected)"
    tiny.branch(f"x{command}")
    tiny.replace("ops.cpp", "from(order)", "from(axes)")
    head = tiny.commit()
    tiny.git("switch", "main")
    tiny.commit({"later.txt": "Trunk moves on."})
    red = service.pull_request(f"x{command}", title=f'"; {command} #')

    assert (red.status, red.jobs) == (1, {"Plan": "success", BUILD: "failure", "Gate": "failure"}), red.log
    assert red.summary.startswith("## ❌ 1 new failure"), red.summary
    assert "Passed on the merge base." in red.summary
    assert f"[`{base[:7]}`]({service.url}/{REPOSITORY}/actions/runs/1)" in red.summary
    assert red.record["commit"] == head
    assert f"The run is of {tiny.git('rev-parse', 'HEAD')}" in red.log  # the merge
    assert {"base/run.json", f"base/logs/{CELL}.1.txt"} <= set(red.files("wheelkiln-run-1"))
    assert not [name for name in red.files("wheelkiln-wheelhouse-1") if name.endswith(".whl")]
    (annotation,) = [event for event in red.events if event.get("command") == "error"]
    line = tiny.git("grep", "--line-number", "-h", "from(axes)", head, "--", "ops.cpp").partition(":")[0]
    assert (annotation["kvPairs"]["file"], annotation["kvPairs"]["line"]) == ("ops.cpp", line)
    failure = ElementTree.parse(red.artifacts / "wheelkiln-run-1" / "junit.xml").find(".//failure")
    assert "axes" in failure.get("message")
    assert not (service.state / "injected").exists()
    assert sorted((service.state / "cache").iterdir()) == [toolchain, objects]
    assert not list(red.artifacts.glob("wheelkiln-objects-*"))


@pytest.fixture
def pypi(tiny, service):
    """The project sends its sdist and its wheel there, with init's job. A password stands in for trusted publishing."""
    with package_index(service.state / "pypi") as index:
        choice = f'pypi = {{ wheels = {{ backend = "cpu" }}, index-url = "{index.simple}" }}'
        tiny.append("matrix/matrix.toml", f"sdist = true\n{choice}\n")
        login = f'        with: {{ repository-url: "{index.upload_url}", user: root, password: secret }}\n'
        tiny.append(".github/workflows/wheels.yml", UPLOAD_JOB + login)
        tiny.commit()
        yield index


def test_a_tag_is_built_checked_and_published_once(tiny, service, pypi, tmp_path):
    tiny.git("switch", "--orphan", "gh-pages")
    manual = tiny.commit({"_config.yml": "title: Tiny", "index.md": "# Tiny", "api/index.html": "<p>Ops"})
    tiny.git("switch", "main")
    tiny.git("tag", "v1.0")
    pypi.broken_for = ".tar.gz"
    service.hub.serve_branch()
    run = service.push("refs/tags/v1.0")

    assert run.jobs == dict.fromkeys(("Plan", BUILD, "Gate", "Publish"), "success") | {"pypi": "failure"}, run.log
    (job,) = run.record["jobs"]
    assert "--profile release" in job["reproduce"]
    assert "Found nothing that would stop v1.0" in run.log
    (release,) = service.hub.releases
    assert (release.tag, release.draft, service.hub.site_builds) == ("v1.0", False, 1)
    assert sorted(release.files) == [job["wheel"], f"{job['wheel']}.metadata", "tiny-1.0.tar.gz"]
    page = tiny.git("show", "gh-pages:whl/stable/cpu/tiny/index.html")
    assert f"{service.url}/{REPOSITORY}/releases/download/v1.0/tiny-1.0" in page
    assert hashlib.sha256(release.files[job["wheel"]]).hexdigest() in page
    assert not (service.state / "cache").exists()

    assert {path.partition("/")[0] for path in tiny.git("diff", "--name-only", manual, "gh-pages").split()} == {"whl"}

    wheel, sdist = job["wheel"].replace("+cpu.stable", ""), "tiny-1.0.tar.gz"
    assert list(pypi.files("tiny")) == [wheel]  # the sdist is last, so that nobody builds it for want of a wheel
    pypi.broken_for = None
    upload = service.run_again("pypi", needs={"publish": {"pypi": "wheelkiln-pypi-1"}})
    assert upload.jobs["pypi"] == "success", upload.log
    uploaded = {name: sha256_of(run.artifacts / "wheelkiln-pypi-1" / name) for name in (wheel, sdist)}
    assert (pypi.files("tiny"), uploaded[sdist]) == (uploaded, job["built"]["sdist_sha256"])

    tiny.git("clone", "--branch=gh-pages", ".", service.state / "site")
    libraries = set()
    with serving(service.state / "site") as (site, _):
        for version, url in {"1.0": pypi.simple, "1.0+cpu.stable": f"{site}/whl/stable/cpu/"}.items():
            for installer in ("pip", "uv"):
                installed = pypi.install(installer, url, "tiny", tmp_path / f"{installer}-{version}")
                assert [each.version for each in distributions(path=[installed])] == [version]
                libraries.add(sha256_of(installed / "tiny" / "ops.so"))
    assert len(libraries) == 1

    skipping = f"skip-published: '{service.state / 'site'}'"
    tiny.replace(".github/workflows/wheels.yml", "      wheelhouse:", f"      {skipping}\n      wheelhouse:")
    tiny.replace(".github/workflows/wheels.yml", "matrix.yml", f"matrix.yml\n    with: {{ {skipping} }}")
    tiny.commit()
    tiny.git("tag", "v1.0-again")
    again = service.push("refs/tags/v1.0-again")

    assert again.jobs == dict.fromkeys(("Plan", "Gate", "Publish"), "success"), again.log
    assert "raise the version" in again.summary
    assert f"PyPI has {wheel} already, with the same bytes." in again.log
    assert (service.hub.releases, pypi.files("tiny")) == ([release], uploaded)


def test_a_gpu_runner_without_a_device_withholds_the_wheel(tiny, service):
    tiny.replace("matrix/matrix.toml", 'backend = ["cpu"]', 'backend = ["xpu"]\ngpu-runner = ["gpu"]')
    tiny.commit()
    run = service.push()

    jobs = dict.fromkeys(("Plan", "Build py3-stable-xpu-linux", "GPU py3-stable-xpu-linux"), "success")
    assert run.jobs == jobs | {"Gate": "failure"}, run.log
    (job,) = run.record["jobs"]
    assert (job["conclusion"], job["proof"], job.get("wheel")) == ("unavailable", "ran", None)
    assert "used no device on the GPU runner" in run.summary
    assert not [name for name in run.files("wheelkiln-wheelhouse-1") if name.endswith(".whl")]


def test_the_gate_runs_and_fails_when_nothing_could_be_planned(tiny, service):
    tiny.git("branch", "old", "HEAD~")
    tiny.git("switch", "old")
    tiny.commit({"change.txt": ""})
    run = service.pull_request("old", title="Older than the profile")

    assert run.jobs == {"Plan": "failure", "Gate": "failure"}, run.log
    assert run.log.count("got the profile 'pr'; rebase it onto main") == 2, run.log
    assert "unknown profile" not in run.log


def test_the_end_of_trunks_run_starts_the_bot(tiny, service):
    shutil.copytree(service.state / "wheelkiln", tiny.path, dirs_exist_ok=True)  # for `uses: ./ci`
    tiny.commit()
    ended = {"event": "push", "status": "completed", "head_sha": tiny.git("rev-parse", "HEAD"), "head_branch": "main"}
    run = service.run("workflow_run", {"workflow_run": ended}, workflow="comment.yml")

    assert run.jobs == {"Comment": "success"}, run.log
    assert f"/repos/{REPOSITORY}/pulls" in service.requests
