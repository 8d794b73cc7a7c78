from pathlib import Path

import pytest

from wheelkiln.cli import main
from wheelkiln.cli.wildcards import expand_wildcards


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "out [1]"
    folder.mkdir()
    for name in ("b.whl", "a.whl", "run.json"):
        (folder / name).touch()
    monkeypatch.chdir(folder)
    return folder


def test_only_stars_and_question_marks_are_special(folder):
    found = expand_wildcards([folder / "*.whl", Path("?.whl"), Path("absent.whl")])
    assert found == [folder / "a.whl", folder / "b.whl", Path("a.whl"), Path("b.whl"), Path("absent.whl")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["audit", "c*.whl"], "no file matches c*.whl"), (["smoke", "*.whl", "--torch=2.10"], "*.whl matches 2 files")],
)
def test_a_pattern_that_does_not_fit_is_refused(folder, capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
