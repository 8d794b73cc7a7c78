import json

import pytest
from repositories import Repository

from wheelkiln.errors import InputError
from wheelkiln.scaffold.origin import Origin, origin_of, parse_origin

COMMIT = "0123456789" * 4


@pytest.mark.parametrize(
    ("url", "repository"),
    [
        ("https://github.com/some-org/kiln.git", "some-org/kiln"),
        ("https://name:secret@github.com/some-org/kiln", "some-org/kiln"),
        ("ssh://git@github.com/some-org/kiln.js.git", "some-org/kiln.js"),
        ("https://git.example.org/some-org/kiln.git", None),
        ("https://github.com.example.org/some-org/kiln", None),
    ],
)
def test_an_installation_from_git_names_a_repository_on_github_only(url, repository):
    recorded = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": COMMIT}})
    assert origin_of(recorded) == (repository and Origin(repository, COMMIT))


def test_a_clone_counts_while_github_has_its_commit(tmp_path):
    clone = Repository(tmp_path / "a clone")
    pushed = clone.commit({"inner/pyproject.toml": ""})
    clone.git("remote", "add", "origin", "git@github.com:some-org/kiln.git")
    clone.git("update-ref", "refs/remotes/origin/main", pushed)

    def origin(path):
        return origin_of(json.dumps({"url": path.as_uri(), "dir_info": {}}))

    assert origin(clone.path) == Origin("some-org/kiln", pushed)
    assert origin(clone.path / "inner") is None
    assert origin(clone.path / "wheelkiln-1-py3-none-any.whl") is None
    clone.commit()
    assert origin(clone.path) is None


def test_the_option_needs_a_full_hash():
    assert (
        parse_origin(f"https://github.com/a/b.git@{COMMIT}") == parse_origin(f"a/b@{COMMIT}") == Origin("a/b", COMMIT)
    )
    with pytest.raises(InputError, match="with the commit's full hash"):
        parse_origin("a/b@main")
