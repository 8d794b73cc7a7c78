import pytest
from repositories import Repository

from wheelkiln.flows.base.merge_base import MergeBase, find_merge_base
from wheelkiln.git import Checkout


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "project")
    repository.commit({"file": "first"})
    return repository


def found(repository, ref=None, configured=None):
    return find_merge_base(Checkout(repository.path), ref, configured)


def test_the_base_is_where_the_change_left_its_target(repository, monkeypatch):
    fork = repository.git("rev-parse", "HEAD")
    repository.branch("release/1")
    release = repository.commit({"file": "release"})
    repository.git("switch", "main")
    repository.commit({"file": "later"})
    repository.git("switch", "--create", "change", release)
    repository.commit({"file": "change"})

    assert (found(repository).ref, found(repository).commit) == ("main", fork)
    assert found(repository, ref="release/1").commit == release
    assert found(repository, configured="release/1").commit == release
    monkeypatch.setenv("GITHUB_BASE_REF", "release/1")
    assert (found(repository, configured="main").ref, found(repository).commit) == ("release/1", release)


@pytest.mark.parametrize("branch", ["main", "master"])
def test_a_commit_made_straight_on_the_target_does_not_vouch_for_itself(repository, branch):
    repository.git("branch", "--move", branch)
    assert found(repository).commit is None
    parent = repository.git("rev-parse", "HEAD")
    head = repository.commit({"file": "second"})
    assert found(repository).commit == parent
    repository.write("build.log", "untracked")
    repository.git("switch", "--detach")
    assert found(repository).commit == parent
    repository.write("file", "edited")
    assert found(repository).commit == head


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
    clone = Repository(tmp_path / "clone")
    assert found(clone).commit == base
    clone.branch("mine")
    assert found(clone).commit == base

    repository.git("clone", "--depth=1", repository.path.as_uri(), tmp_path / "shallow")
    assert found(Repository(tmp_path / "shallow")).commit is None


def test_a_servers_default_branch_comes_before_main(repository, tmp_path):
    repository.branch("develop")
    develop = repository.commit()
    repository.git("clone", "--bare", ".", tmp_path / "server.git")
    repository.git("clone", tmp_path / "server.git", tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    clone.commit()
    assert (found(clone).ref, found(clone).commit) == ("origin/develop", develop)


def test_with_no_base_the_reason_is_given(repository):
    assert "no branch trunk" in found(repository, configured="trunk").why_none
    repository.git("switch", "--orphan", "unrelated")
    repository.commit()
    assert "shares no history" in found(repository).why_none


def add_remote(repository, name, commit):
    repository.git("remote", "add", name, f"../{name}.git")
    repository.git("update-ref", f"refs/remotes/{name}/main", commit)


@pytest.fixture
def commits(repository):
    """main's two commits, with a change on top."""
    old, new = repository.git("rev-parse", "HEAD"), repository.commit({"file": "fix"})
    repository.branch()
    repository.commit({"file": "change"})
    add_remote(repository, "origin", old)
    return old, new


@pytest.mark.parametrize(("remote", "tracked"), [("company", "company"), ("upstream", "origin"), ("upstream", None)])
@pytest.mark.parametrize("configured", [None, "main"])
def test_a_stale_fork_is_not_the_target(repository, commits, remote, tracked, configured):
    add_remote(repository, remote, commits[1])
    if tracked:
        repository.git("branch", f"--set-upstream-to={tracked}/main", "main")
    assert found(repository, configured=configured) == MergeBase(f"{remote}/main", commits[1])


def test_a_local_target_that_tracks_nothing_counts_when_it_is_ahead(repository, commits):
    assert found(repository) == MergeBase("main", commits[1])
    repository.git("branch", "--force", "main", "HEAD")
    assert found(repository) == MergeBase("origin/main", commits[0])


def test_unpushed_commits_on_a_tracking_target_give_a_second_base(repository, commits):
    repository.git("branch", "--set-upstream-to=origin/main", "main")
    assert found(repository) == MergeBase("origin/main", commits[0], unpushed=MergeBase("main", commits[1]))


def test_a_named_local_branch_that_is_behind_gives_way_to_the_one_it_tracks(repository, commits):
    add_remote(repository, "company", commits[1])
    repository.git("branch", "--force", "main", commits[0])
    repository.git("branch", "--set-upstream-to=company/main", "main")
    assert found(repository, ref="main") == MergeBase("company/main", commits[1])
    assert found(repository, ref="origin/main") == MergeBase("origin/main", commits[0])


@pytest.mark.parametrize("ref", [None, "main"])
def test_a_forks_branch_that_is_ahead_of_upstream_is_not_the_only_base(repository, commits, ref):
    add_remote(repository, "upstream", commits[0])
    repository.git("update-ref", "refs/remotes/origin/main", commits[1])
    repository.git("branch", "--set-upstream-to=origin/main", "main")
    base = found(repository, ref=ref)
    assert (base.ref, base.commit, base.unpushed.commit) == ("upstream/main", *commits)


@pytest.mark.parametrize("ref", [None, "main"])
def test_a_tag_does_not_hide_the_branch_of_its_name(repository, commits, ref):
    repository.git("tag", "main")
    assert found(repository, ref=ref).commit == commits[1]
