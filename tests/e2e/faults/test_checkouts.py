"""Projects as they lie on people's disks. The package index and torch are doubles; see conftest.py."""

import json
import shutil

import pytest
from e2e.builds import build
from repositories import Repository


def record_of(result):
    return json.loads((result.out / "run.json").read_bytes())


def test_a_dirty_tree_is_built_as_it_is_and_compared_with_its_commit(kiln):
    kiln.project.write("answer.c", '#include "untracked.h"\nint answer(void) { return ANSWER; }\n')
    kiln.project.write("untracked.h", "#define ANSWER 41\n")
    kiln.project.git("add", "answer.c")
    before = kiln.project.contents()

    result = build(kiln.project, variables=kiln.variables)

    assert (list(result.verdicts.values()), result.jobs[-1]["step"]) == (["new"], "smoke")
    assert record_of(result)["dirty"]
    assert kiln.project.contents() == before


def test_a_shallow_clone_is_built_and_nothing_excuses_its_failure(kiln, tmp_path):
    kiln.project.branch()
    commit = kiln.project.commit({"answer.c": "broken\n"})
    kiln.project.git("clone", "--depth=1", "--no-single-branch", kiln.project.path.as_uri(), tmp_path / "shallow")
    shallow = Repository(tmp_path / "shallow")
    before = shallow.contents()

    result = build(shallow, variables=kiln.variables)

    assert (list(result.verdicts.values()), result.jobs[-1]["step"]) == (["unclassified"], "compile")
    assert record_of(result)["commit"] == commit
    assert "if the clone is shallow, deepen it" in result.summary
    assert shallow.contents() == before


@pytest.mark.parametrize("missing", ["repository", "program"])
def test_git_is_not_needed(kiln, tmp_path, missing):
    if missing == "repository":
        shutil.rmtree(kiln.project.path / ".git")
    before = kiln.project.contents()

    result = kiln.build_well(**({"PATH": str(tmp_path)} if missing == "program" else {}))

    assert "commit" not in record_of(result)
    assert kiln.project.contents() == before


def test_no_token_reaches_a_build_a_smoke_test_the_output_or_the_results(kiln):
    token = "made-up-token"
    names = ["GITHUB_TOKEN", "ACTIONS_RUNTIME_TOKEN", "AWS_SECRET_ACCESS_KEY", "UV_INDEX_OWN_PASSWORD", "ANYTHING"]
    index = kiln.index.url.replace("//", f"//user:{token}@")
    kiln.project.git("config", "http.extraheader", f"AUTHORIZATION: basic {token}")  # as actions/checkout leaves it
    show = "import os, subprocess\nprint('seen:', dict(os.environ))\nsubprocess.run(['git', 'config', '--list'])\n"
    for file in ("backend.py", "smoke.py"):
        kiln.project.append(file, show)

    kiln.build_well(**dict.fromkeys(names, token), UV_DEFAULT_INDEX=index)

    (log,) = kiln.out.glob("logs/*")
    assert all("seen:" in part for part in log.read_text(encoding="utf-8").split("step: smoke"))
    written = [file for folder in (kiln.out, kiln.cache / "results") for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in written if token.encode() in file.read_bytes()]
