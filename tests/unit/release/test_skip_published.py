import json
import subprocess
import sys

import pytest
from unit.release.releases import WINDOWS, extension, serving

OLD, NEW = "py3-torch2.10-cpu-linux", "py3-torch2.11-cpu-linux"


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def publish(cli, tmp_path, site):
    return lambda *arguments, **options: cli(
        "index", extension(tmp_path / "wheels", *arguments, **options).parent, "--out", site
    )


@pytest.fixture
def builds(cli, project):
    def left(location, *options):
        output = cli("plan", "--format", "json", "--skip-published", location, *options)
        return [build["id"] for build in json.loads(output.out)["builds"]], output.err

    return left


def test_a_new_torch_builds_only_its_own_wheels(publish, builds, site, tmp_path):
    publish()
    expected = ([NEW], "The index has my-ops 1.0 for 2 of 4 cells.\n")
    assert builds(site) == expected
    with serving(tmp_path) as (url, requests):
        assert builds(f"{url}/site/") == expected
    assert requests == ["/site/catalog.json"]


@pytest.mark.parametrize(
    "other",
    [
        {"version": "0.9"},
        {"version": "1.0rc1"},
        {"name": "other"},
        {"backend": "cu128"},
        {"stable": True},
        {"tag": WINDOWS},
        {"tag": "py3-none-manylinux_2_28_aarch64"},
        {"tag": "cp312-cp312-manylinux_2_28_x86_64"},
        {"headers": ["Requires-Python: >=3.13"]},
    ],
)
def test_only_wheels_for_every_cell_of_a_build_skip_it(publish, builds, site, other):
    publish(**other)
    assert builds(site)[0] == [OLD, NEW]


def test_a_stable_wheel_serves_later_torch_versions_only(publish, builds, site, project):
    project.append("matrix/matrix.toml", 'torch-abi = "stable"\n')
    publish("2.11", stable=True)
    assert builds(site)[0] == ["py3-stable-cpu-linux"]
    assert builds(site, "--torch", "2.11", "--torch", "2.14")[0] == []


@pytest.mark.parametrize("pyproject", ['[project]\nname = "my-ops"\ndynamic = ["version"]', "[build-system]"])
def test_a_dynamic_version_is_never_guessed(publish, builds, site, project, pyproject):
    project.write("pyproject.toml", pyproject)
    publish()
    left, note = builds(site)
    assert left == [OLD, NEW]
    assert "--distribution NAME==VERSION" in note
    assert builds(site, "--distribution", "My_Ops==1.0")[0] == [NEW]


@pytest.mark.parametrize(("stated", "message"), [("my-ops", "such as my-ops==1.2.0"), ("my-ops==2", "says my-ops 1.0")])
def test_a_wrong_distribution(cli, project, site, stated, message):
    assert message in cli("plan", "--skip-published", site, "--distribution", stated, status=2).err


def test_before_the_first_release_everything_is_built(builds, site, tmp_path):
    with serving(tmp_path) as (url, _):
        for location in (site, url):
            left, note = builds(location)
            assert left == [OLD, NEW]
            assert "nothing counts as published" in note


def test_an_index_that_cannot_be_read_is_an_error(cli, project, tmp_path):
    with serving(tmp_path, status=503) as (url, _):
        error = cli("plan", "--skip-published", url.replace("//", "//me:hunter2@"), status=1).err
    assert f"cannot read {url}/catalog.json: HTTP 503" in error
    (tmp_path / "catalog.json").write_text("<html>")
    with serving(tmp_path) as (url, _):
        assert "is not valid JSON" in cli("plan", "--skip-published", url, status=2).err


def test_with_nothing_left_build_says_so_and_writes_nothing(cli, publish, project, site):
    publish()
    publish("2.11")
    output = cli("build", "--skip-published", site, "--format", "json")
    assert output.err.startswith("Nothing to build")
    assert len(json.loads(output.out)["published"]) == 4
    assert not (project.path / "wheelhouse").exists()
    assert json.loads(cli("plan", "--skip-published", site, "--format", "github").out) == {"include": []}


def test_build_takes_only_the_rest(cli, publish, project, site, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("wheelkiln.pipeline.attempts.AttemptLog.run", stop)
    monkeypatch.setattr("wheelkiln.cli.build.run_and_show", lambda flow, *_: flow())
    publish()
    cli("build", "--skip-published", site, "--no-base", status=130)
    record = json.loads((project.path / "wheelhouse/run.json").read_text())
    assert record["planned"] == ["py3.12-torch2.11-cpu-linux", "py3.13-torch2.11-cpu-linux"]


def test_a_plain_plan_imports_none_of_this(project):
    code = "import sys, wheelkiln.cli; wheelkiln.cli.main(['plan']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "wheelkiln.cli.plan" in modules
    assert not {"httpx", "wheelkiln.release", "wheelkiln.wheel"} & set(modules)
