import pytest
from repositories import Repository

from wheelkiln.flows.merge_base import find_merge_base
from wheelkiln.pipeline.git import Checkout


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "project")
    repository.commit({"file": "first"})
    return repository


def found(repository, ref=None, configured=None, dirty=False):
    return find_merge_base(Checkout(repository.path), ref, configured, dirty=dirty)


def test_the_base_is_where_the_change_left_its_target(repository, monkeypatch):
    fork = repository.git("rev-parse", "HEAD")
    repository.branch("release/1")
    release = repository.commit({"file": "release"})
    repository.git("switch", "main")
    repository.commit({"file": "later"})
    repository.git("switch", "--create", "change", release)
    repository.commit({"file": "change"})

    assert (found(repository).branch, found(repository).commit) == ("main", fork)
    assert found(repository, ref="release/1").commit == release
    assert found(repository, configured="release/1").commit == release
    monkeypatch.setenv("GITHUB_BASE_REF", "release/1")
    assert (found(repository, configured="main").branch, found(repository).commit) == ("release/1", release)


@pytest.mark.parametrize("branch", ["main", "master"])
def test_a_commit_made_straight_on_the_target_does_not_vouch_for_itself(repository, branch):
    repository.git("branch", "--move", branch)
    assert found(repository).commit is None
    parent = repository.git("rev-parse", "HEAD")
    head = repository.commit({"file": "second"})
    assert found(repository).commit == parent
    assert found(repository, dirty=True).commit == head


def test_unpushed_commits_are_part_of_the_change(repository, tmp_path):
    repository.git("clone", ".", tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    clone.commit()
    clone.commit()
    assert found(clone).commit == repository.git("rev-parse", "HEAD")


def test_a_clone_of_a_changes_branch_is_compared_with_main(repository, tmp_path):
    base = repository.git("rev-parse", "HEAD")
    repository.branch()
    repository.commit()
    repository.git("clone", ".", tmp_path / "clone")
    assert found(Repository(tmp_path / "clone")).commit == base


def test_with_no_base_the_reason_is_given(repository):
    assert "no branch trunk" in found(repository, configured="trunk").why_none
    repository.git("switch", "--orphan", "unrelated")
    repository.commit()
    assert "shares no history" in found(repository).why_none
