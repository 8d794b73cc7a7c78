"""An edit makes a checkout dirty, whatever git is told to overlook."""

import pytest
from repositories import Repository

from wheelkiln.pipeline.source import describe_checkout


@pytest.fixture
def top(tmp_path):
    """With a submodule in a submodule, all of which git is told to ignore."""
    below = None
    for name in ("inner", "outer", "top"):
        repository = Repository(tmp_path / name)
        if below:
            repository.git("submodule", "add", below.path, "sub")
            repository.git("config", "--file=.gitmodules", "submodule.sub.ignore", "all" if name == "top" else "dirty")
        repository.commit({"a.h": "1"})
        below = repository
    repository.git("submodule", "update", "--init", "--recursive")
    return repository


def overlook(flag, then):
    return lambda repository: (repository.git("update-index", flag, "a.h"), then(repository))


def edit(repository):
    repository.write("a.h", "2")


EDITS = {
    "an edit": edit,
    "a new file": lambda it: (it.git("config", "status.showUntrackedFiles", "no"), it.write("b.h", "")),
    "an edit, assumed unchanged": overlook("--assume-unchanged", edit),
    "a removal, assumed unchanged": overlook("--assume-unchanged", lambda it: (it.path / "a.h").unlink()),
    "an edit, in skip-worktree": overlook("--skip-worktree", edit),
}


@pytest.mark.parametrize("place", [".", "sub", "sub/sub"])
@pytest.mark.parametrize("change", EDITS.values(), ids=EDITS)
def test_an_edit_shows(top, place, change):
    assert not describe_checkout(top.path, [])[1]
    change(Repository(top.path / place))
    assert describe_checkout(top.path, [])[1]


@pytest.mark.parametrize("place", ["sub", "sub/sub"])
def test_a_submodule_at_another_commit_shows(top, place):
    Repository(top.path / place).commit({"a.h": "2"})
    assert describe_checkout(top.path, [])[1]


def test_a_mark_alone_is_no_edit(top):
    top.git("update-index", "--assume-unchanged", "a.h")
    assert not describe_checkout(top.path, [])[1]
