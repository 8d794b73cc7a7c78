"""The examples in the pages on judging and publishing run as written."""

import json
import re
import shlex
from pathlib import Path

import pytest
from repositories import ROOT
from unit.release.releases import extension

pytestmark = pytest.mark.usefixtures("project")
CELLS = [(python, torch) for python in ("3.12", "3.13") for torch in ("2.10", "2.11")]


def example(page, language, holding=""):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    return next(block for block in blocks if holding in block)


def arguments(command):
    return shlex.split(command.removeprefix("$ "))[1:]


def test_explain_prints_what_the_page_shows(cli, project):
    command, _, output = example("explain.md", "console").partition("\n")
    project.write("build.log", "".join(re.findall(r"  \| (.*\n)", output)))
    assert cli(*arguments(command)).out == output


@pytest.mark.parametrize(
    ("page", "file", "log"),
    [
        ("explain.md", "rules.toml", "checkout: all 20 seats are taken"),
        ("verdicts.md", "flaky.toml", "FAILED a.py::test_decode_on_two_streams - assert 0"),
    ],
)
def test_a_rule_or_a_known_flake_earns_the_example_record_a_rerun(cli, project, page, file, log):
    record = example("records.md", "json").replace("cu128", "cu130")
    project.write("run.json", record)
    project.write("logs/1.txt", log)
    for name in ("base", "older", "newer"):
        project.write(f"{name}.json", record.replace("failure", "success").replace("ecdcdae", name))
    command = arguments(example("verdicts.md", "sh"))
    assert "1 new failure, 1 blocked" in cli(*command, status=1).out
    project.write(f"matrix/{file}", example(page, "toml").replace("expires = 20", "expires = 29"))
    assert "Rerun 1 job first" in cli(*command, status=1).out


def test_a_release_is_published_and_then_skipped(cli, project):
    jobs = [
        {"name": f"py{python}-torch{torch}-cpu-linux", "conclusion": "success", "proof": "ran"}
        for python, torch in CELLS
    ]
    for torch in ("2.10", "2.11"):
        extension(Path("wheelhouse"), torch)
    project.write("wheelhouse/run.json", json.dumps({"jobs": jobs}))
    for command in example("how-to/releasing.md", "sh", holding="wheelkiln release").split("&&"):
        cli(*arguments(command))
    page = (ROOT / "docs" / "releases.md").read_text(encoding="utf-8")
    plan = cli(*arguments(re.search(r"wheelkiln plan .*", page)[0]), "--format", "json")
    assert len(json.loads(plan.out)["published"]) == len(CELLS)
