"""`wheelkiln init`, and the files that it leaves."""

import json
import shlex
import subprocess
import sys
import tomllib

import jsonschema
import pytest
import yaml
from repositories import Repository

from wheelkiln.cli import main
from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection

ORIGIN = "some-org/kiln@" + "0123456789" * 4
EXTENSION = {
    "setup.py": "from torch.utils import cpp_extension\nsetup(ext_modules=[cpp_extension.CppExtension('a', [])])",
    "a/ops.cpp": "#include <torch/extension.h>",
    "a/ops.cu": "",
    "a/ops.hip": "",
}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    repository = Repository(tmp_path / "project")
    monkeypatch.chdir(repository.path)
    monkeypatch.setattr("wheelkiln.cli.init.installed_origin", lambda: None)
    return repository


@pytest.fixture
def init(capsys):
    def init(*arguments):
        assert main(["init", *arguments]) == 0
        return capsys.readouterr().out

    return init


def inside(folder):
    return {f"{folder}/{name}": text for name, text in EXTENSION.items()}


def workflow(repository, name="wheels.yml"):
    return yaml.safe_load((repository.path / ".github" / "workflows" / name).read_text(encoding="utf-8"))


def test_the_config_plans_and_fits_its_schema_and_the_noxfile_lists_sessions(repository, init):
    repository.commit(EXTENSION)
    output = init()

    plans = {name: make_plan(Selection(profile=name)) for name in (None, "pr", "release")}
    (first,) = plans[None].cells
    assert first.backend == "cpu"
    assert {first} < plans["pr"].cells.keys() < plans["release"].cells.keys()
    assert {build.settings.engine for build in plans["release"].builds if "rocm" in build.id} == {"cibuildwheel"}
    assert output.splitlines()[-4].split() == f"wheelkiln build # one wheel, for {first.id}".split()

    text = (repository.path / "matrix" / "matrix.toml").read_text()
    schema = repository.path / "matrix" / text.splitlines()[0].removeprefix("#:schema ")
    jsonschema.validate(tomllib.loads(text), json.loads(schema.read_text()))
    sessions = subprocess.check_output([sys.executable, "-m", "nox", "--list"], text=True)
    assert f"cell({first.id})" in sessions
    assert "build(cuda=12.8)" in sessions


def test_a_second_run_changes_nothing(repository, init):
    repository.commit(EXTENSION)
    init("--workflows-from", ORIGIN)
    before = repository.contents()
    output = init()

    assert repository.contents() == before
    assert (output.count("Kept"), "Wrote" in output, "To do" in output) == (4, False, False)


def test_a_placeholder_is_pointed_out_for_as_long_as_it_is_there(repository, init):
    repository.commit(EXTENSION)
    assert "GitHub will refuse it until you replace OWNER/wheelkiln" in init()
    assert workflow(repository)["jobs"]["wheels"]["uses"].endswith("@" + "0" * 40)
    assert "replace OWNER/wheelkiln with some-org/kiln, and the zeros with 0123" in init("--workflows-from", ORIGIN)


def test_existing_files_are_kept_and_the_output_says_what_to_add(repository, init):
    own = {
        "pyproject.toml": '[tool.wheelkiln]\ntorch = "2.10"\nprofile.pr = {}\n',
        "noxfile.py": "import nox\n",
        ".github/workflows/wheels.yml": "name: Old\n",
    }
    repository.commit(EXTENSION | own)
    output = init()

    assert repository.git("status", "--porcelain") == "?? .github/workflows/wheelkiln.yml"
    assert "Add:\n  [tool.wheelkiln.profile.release]\n" in output
    assert "\n  from wheelkiln.nox import register_sessions\n  register_sessions()\n" in output


def test_a_link_that_leads_nowhere_is_kept_too(repository, init):
    repository.commit(EXTENSION)
    (repository.path / "noxfile.py").symlink_to("absent.py")
    assert "Kept  noxfile.py" in init()
    assert not (repository.path / "noxfile.py").exists()


def test_an_extension_in_a_subfolder_becomes_the_source(repository, init):
    repository.commit({"pyproject.toml": "[tool.ruff]", **inside("bindings/größe")})
    init()

    assert make_plan(Selection()).config.source == repository.path.resolve() / "bindings" / "größe"
    assert "with" not in workflow(repository)["jobs"]["wheels"]
    assert "Wrote" not in init("--project", "bindings/größe")


def test_a_project_in_a_subfolder_gets_its_workflow_at_the_top(repository, init):
    folder = "my: ops"
    repository.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    repository.commit(inside(folder))
    next_command = shlex.split(init("--project", folder).splitlines()[-4], comments=True)

    jobs = workflow(repository)["jobs"]
    assert [job["with"]["project"] for job in jobs.values()] == [folder, folder]
    assert workflow(repository)[True]["push"]["branches"] == ["trunk", "release/**"]  # YAML reads `on` as true
    assert main(["plan", *next_command[2:]]) == 0
    assert "Wrote" not in init()


def test_sources_above_the_project_count(repository, init):
    script = "setup(ext_modules=[cpp_extension.CppExtension('a', ['../b.cpp'], py_limited_api=True)])"
    repository.commit(
        {
            "py/setup.py": script,
            "py/a.cpp": "#include <torch/csrc/stable/ops.h>",
            "b.cpp": "#include <torch/extension.h>",
        }
    )
    output = init("--project", "py")
    assert 'python-abi is "cpython"' in output
    assert "torch-abi is not declared" in output
    assert "`wheelkiln audit`" in output


def test_a_download_inside_another_repository_leaves_that_alone(repository, init):
    repository.commit({"notes.txt": ""})
    for name, text in inside("download").items():
        repository.write(name, text)
    init("--project", "download")
    assert repository.git("status", "--porcelain") == "?? download/"


def test_no_folder_is_added_where_setuptools_would_take_it_for_a_package(repository, init):
    repository.commit(EXTENSION | {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\n'})
    init()

    assert [path.name for path in repository.path.glob("[!.]*") if path.is_dir()] == ["a"]
    assert make_plan(Selection(profile="release")).config.file.name == "wheelkiln.toml"


def test_nothing_is_written_for_a_folder_that_is_no_extension(repository, capsys):
    repository.commit({"setup.py": "setup()"})
    assert main(["init"]) == 2
    assert "is not a torch extension" in capsys.readouterr().err
    assert repository.git("status", "--porcelain") == ""
