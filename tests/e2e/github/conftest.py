import json
import os
import time
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from e2e.github.hub import REPOSITORY, Hub
from e2e.github.server import TOKEN, serving

from wheelkiln.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def hub():
    hub = Hub()
    hub.add_pull()
    return hub


@pytest.fixture(autouse=True)
def service(hub, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GITHUB_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    with serving(hub) as service:
        monkeypatch.setenv("GITHUB_API_URL", service.api_url)
        monkeypatch.setenv("GITHUB_REPOSITORY", REPOSITORY)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / "cache"))
        yield service
    assert service.violations == []


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    seconds = []
    monkeypatch.setattr("wheelkiln.github.client.time", SimpleNamespace(sleep=seconds.append, time=time.time))
    return seconds


@pytest.fixture
def bot(capsys):
    def command(*arguments):
        result = Result(main(["github", *arguments]), *capsys.readouterr())
        assert TOKEN not in result.out + result.err
        assert "sig=" not in result.out + result.err
        return result

    return command


@pytest.fixture
def judged(bot):
    """The report on pull request 1, with each job's verdict by its name."""

    def command():
        result = bot("--pr", "1", "--format", "json")
        assert result.out, result.err
        report = json.loads(result.out)
        assert result.status == (report["gate"] != "pass")
        verdicts = {job["name"]: job["verdict"] for job in report["jobs"]}
        conclusions = {job["name"]: job["conclusion"] for job in report["matrix"]}
        return SimpleNamespace(
            **report | {"notes": " ".join(report["notes"])}, verdicts=verdicts, conclusions=conclusions
        )

    return command


@pytest.fixture
def event(tmp_path, monkeypatch):
    def start(name, payload):
        (tmp_path / "event.json").write_text(json.dumps(payload))
        monkeypatch.setenv("GITHUB_EVENT_NAME", name)
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))

    return start
