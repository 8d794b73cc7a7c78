"""A change's own rules and known flakes excuse nothing of it."""

import pytest
from repositories import Repository

from wheelkiln.flows.judging import Judge
from wheelkiln.pipeline.wheelhouse import Wheelhouse
from wheelkiln.record import Job, RunRecord

OLD = "png.c:1:1: error: 'rows' undeclared\n"
NEW = "gif.c:1:1: error: 'frames' undeclared\n"
NOISE = {"matrix/rules.toml": "[quiet]\nlevel = 'noise'\nwords = 'frames'\npattern = 'frames'"}
FLAKE = {"matrix/flaky.toml": "[[flaky]]\ntext = 'frames'\nreason = 'Luck'\nexpires = 2999-01-01"}


def inside(files):
    return {f"ops/{name}": text for name, text in files.items()}


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "project")
    repository.commit({"ops/setup.py": ""})
    return repository


@pytest.fixture
def conclude(tmp_path, repository):
    def record(name, log, commit):
        (tmp_path / name).write_text(log)
        return RunRecord(commit=commit, jobs=(Job(name="build", conclusion="failure", log=tmp_path / name),))

    def judged(base):
        wheelhouse = Wheelhouse(tmp_path / "out")
        wheelhouse.prepare()
        head = record("head.txt", NEW + OLD, "f" * 40)
        outcome = Judge(repository.path / "ops").conclude(head, wheelhouse, base=record("base.txt", OLD, base))
        return outcome.judgement.gate, " ".join(outcome.notes)

    return judged


@pytest.mark.parametrize(("files", "gate_once_merged"), [(NOISE, "pass"), (FLAKE, "rerun")])
def test_they_count_only_once_they_are_merged(repository, conclude, files, gate_once_merged):
    before, after = repository.commit(), repository.commit(inside(files))
    gate, notes = conclude(before)
    assert gate == "fail"
    assert "once it is merged" in notes
    assert conclude(after) == (gate_once_merged, "")


@pytest.mark.parametrize("commit", [None, "0" * 40, "--all"])
def test_an_unknown_merge_base_leaves_the_packaged_rules(repository, conclude, commit):
    repository.commit(inside(NOISE))
    gate, notes = conclude(commit)
    assert gate == "fail"
    assert "were not used" in notes


def test_a_change_may_mend_a_file_that_is_broken_on_the_merge_base(repository, conclude):
    broken = repository.commit({"ops/matrix/rules.toml": "["})
    repository.commit(inside(NOISE))
    gate, notes = conclude(broken)
    assert gate == "fail"
    assert "not valid TOML" in notes
