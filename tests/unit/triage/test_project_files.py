import pytest

from wheelkiln.errors import InputError
from wheelkiln.triage.project_files import load_project_files


def test_the_usual_files_are_optional(tmp_path):
    project = load_project_files(tmp_path)
    assert project.known_flakes == ()
    assert project.rules.match("all seats are taken") is None


def test_both_files_are_read_under_the_root(tmp_path):
    (tmp_path / "matrix").mkdir()
    (tmp_path / "matrix/rules.toml").write_text("[seats]\nwords = 'seats'\npattern = 'seats are taken'")
    (tmp_path / "matrix/flaky.toml").write_text("[[flaky]]\ntext = 'seats'\nreason = 'Shared'\nexpires = 2999-01-01")
    project = load_project_files(tmp_path)
    assert project.rules.match("all seats are taken").name == "seats"
    assert [flake.text for flake in project.known_flakes] == ["seats"]


@pytest.mark.parametrize("option", ["rules", "flakes"])
def test_a_named_file_must_exist(tmp_path, option):
    with pytest.raises(InputError, match="absent"):
        load_project_files(tmp_path, **{option: tmp_path / "absent.toml"})
