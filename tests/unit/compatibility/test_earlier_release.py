"""What an earlier release made still works.

`17f62cd/` holds what that commit's wheelkiln wrote, with only the paths in the logs changed. Do not regenerate it.

- `decoders/` is its own matrix, and `adopted/` what its `init` wrote.
- `green/` and `red/` are its builds of a small C extension, whose config is in `tiny/`. `index/` publishes `green/`.
- `expected/` is what it printed for these.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from repositories import ROOT
from unit.release.releases import Html, contents, extension

from wheelkiln.cli import main

KEPT = Path(__file__).with_name("17f62cd")
WORDING = {"reason", "scope", "hint", "notes"}  # messages may change


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    """A copy outside this checkout, whose commit is not the records'. The current folder is its tiny project."""
    copy = shutil.copytree(KEPT, tmp_path / "kept")
    (copy / "decoders" / "native").mkdir()
    monkeypatch.chdir(copy / "tiny")
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / "cache"))
    return copy


@pytest.fixture
def answer(capsys):
    def run(*arguments, status=0):
        assert main([*arguments, "--format", "json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


def assert_as_before(now, name):
    def compare(now, before, where):
        if isinstance(before, dict):
            assert before.keys() <= now.keys(), where  # new keys are allowed
            for key in before.keys() - WORDING:
                compare(now[key], before[key], f"{where}.{key}")
        elif isinstance(before, list):
            assert len(now) == len(before), where
            for at, pair in enumerate(zip(now, before, strict=True)):
                compare(*pair, f"{where}[{at}]")
        else:
            assert now == before, where

    compare(now, json.loads((KEPT / "expected" / f"{name}.json").read_bytes()), name)


@pytest.mark.parametrize(
    ("project", "profile"),
    [("decoders", "pr"), ("decoders", "release"), ("decoders", "stable"), ("adopted", "pr"), ("adopted", "release")],
)
def test_a_config_plans_the_same_cells_and_builds(answer, project, profile):
    assert_as_before(answer("plan", "--project", f"../{project}", "--profile", profile), f"plan-{project}-{profile}")


def test_the_noxfile_lists_the_same_sessions(kept):
    listing = subprocess.check_output([sys.executable, "-m", "nox", "--list"], cwd=kept / "adopted", text=True)
    sessions = re.findall(r"(?m)^([-*] .*) -> ", listing)
    assert sessions == (kept / "expected" / "sessions.txt").read_text().splitlines()


def test_the_workflow_can_call_todays_reusable_workflows(kept):
    text = (kept / "adopted" / ".github" / "workflows" / "wheels.yml").read_text()
    for name, job in yaml.safe_load(text)["jobs"].items():
        called = yaml.safe_load((ROOT / re.search(r"\.github/[^@]+", job["uses"])[0]).read_text(encoding="utf-8"))
        interface = called[True]["workflow_call"]  # YAML reads `on` as true
        required = {key for key, each in interface["inputs"].items() if each.get("required")}
        assert required <= job.get("with", {}).keys() <= interface["inputs"].keys()
        assert set(re.findall(rf"needs\.{name}\.outputs\.([\w-]+)", text)) <= interface.get("outputs", {}).keys()
        for inner in called["jobs"].values():
            for scope, level in inner.get("permissions", {}).items():
                assert job["permissions"].get(scope) in (level, "write")


def test_records_get_the_same_verdicts(answer):
    assert_as_before(answer("triage", "../green/run.json"), "triage-green")
    assert_as_before(answer("triage", "../red/run.json", "--base", "../red/base/run.json", status=1), "triage-red")


def test_the_green_record_passes_the_release_gate_with_a_note(answer):
    decision = answer("release", "../green/run.json")
    assert_as_before(decision, "release")
    assert any("does not say what was proven" in note for note in decision["notes"])


def test_the_red_record_does_not_pass_the_release_gate(answer):
    assert [problem["kind"] for problem in answer("release", "../red/run.json", status=1)["problems"]] == ["not-green"]


def test_what_the_index_has_is_skipped(answer):
    assert_as_before(answer("plan", "--skip-published", "../index"), "plan-published")


def test_a_wheel_is_added_to_the_index_and_the_old_one_stays(kept):
    index, page = kept / "index", "torch2.10/cpu/pkg/index.html"
    before = contents(index)
    new = extension(kept / "new", name="pkg", version="1.1")

    assert main(["index", str(new.parent), "--out", str(index)]) == 0

    after = contents(index)
    assert {name for name in before if after[name] != before[name]} == {"catalog.json", "index.html", page}
    old_entry, new_entry = json.loads(after["catalog.json"])["wheels"]
    assert old_entry.items() >= json.loads(before["catalog.json"])["wheels"][0].items()
    assert after[f"torch2.10/cpu/pkg/{new_entry['file']}"] == new.read_bytes()
    old_link, _ = Html(after[page].decode()).links
    assert old_link.items() >= Html(before[page].decode()).links[0].items()
