import pytest
from repositories import Repository

from wheelkiln.cli import main


@pytest.fixture
def cli(capsys):
    """Runs a command, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        actual = main(list(map(str, arguments)))
        output = capsys.readouterr()
        assert actual == status, output
        return output

    return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder: my-ops 1.0, with two Pythons that share a wheel for each of two torch versions."""
    repository = Repository(tmp_path / "project")
    repository.commit(
        {
            "pyproject.toml": '[project]\nname = "My.Ops"\nversion = "1.0"\n',
            "matrix/matrix.toml": 'python = ["3.12", "3.13"]\ntorch = ["2.10", "2.11"]\nbackend = "cpu"\n'
            'os = "linux"\npython-abi = "none"\n',
        }
    )
    monkeypatch.chdir(repository.path)
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / "cache"))
    return repository
