import datetime
from xml.etree import ElementTree

import pytest
from repositories import Repository

from wheelkiln.flows.collect.places import file_locator
from wheelkiln.record import Job, RunRecord
from wheelkiln.report.annotations import render_annotations
from wheelkiln.report.junit import render_junit
from wheelkiln.triage import judge
from wheelkiln.triage.logs import load_rules


@pytest.fixture
def failed(tmp_path):
    def failed(name, text):
        log = tmp_path / f"{len(list(tmp_path.iterdir()))}.txt"
        log.write_text(text, encoding="utf-8")
        return Job(name=name, conclusion="failure", log=log)

    return failed


def judged(jobs, base=(), planned=()):
    head, trunk = RunRecord(jobs=tuple(jobs), planned=planned), RunRecord(jobs=tuple(base))
    return judge(head, base=trunk, rules=load_rules(None), today=datetime.date(2027, 1, 1))


def undeclared(symbol):
    return f"ops.cpp:3:1: error: '{symbol}' was not declared in this scope"


def test_junit_tells_failed_from_missing_and_excused_from_passed(failed):
    old = failed("old", undeclared("old"))
    jobs = [Job(name="green", conclusion="success"), failed("new", undeclared("new")), old]
    root = ElementTree.fromstring(render_junit(judged(jobs, base=[old], planned=("absent",))))

    assert {case.get("name"): case[0].tag for case in root.iter("testcase")} == {
        "green": "system-out",
        "new": "failure",
        "old": "skipped",
        "absent": "error",
    }
    assert root[0].attrib == {"name": "wheelkiln", "tests": "4", "failures": "1", "errors": "1", "skipped": "1"}
    assert root.find(".//failure").get("message") == undeclared("new")


def test_junit_of_a_run_without_jobs_is_red():
    assert ElementTree.fromstring(render_junit(judged([]))).get("errors") == "1"


def test_junit_is_well_formed_whatever_the_logs_hold(failed):
    token = "ghp_" + "a1B2" * 9
    text = render_junit(judged([failed('<a b="\x00\ud800">', f"RuntimeError: ]]> & \x1b[31m\x08\ufffe {token}")]))

    assert "]]> &" in ElementTree.fromstring(text.encode()).find(".//failure").get("message")
    assert token not in text


def test_annotations_stay_within_the_limit_and_count_the_rest(failed):
    new = [failed(f"new {letter}", undeclared(f"new_{letter}")) for letter in "abcdefghijklmno"]
    old = [failed(f"old {letter}", undeclared(f"old_{letter}")) for letter in "abc"]
    commands = render_annotations(judged(new + old, base=old), lambda path: None)

    assert [command.split()[0] for command in commands] == ["::error"] * 9 + ["::warning"] * 3
    assert commands[8].startswith("::error title=7 more errors::")


def test_one_cause_is_one_annotation_and_missing_jobs_another(failed):
    jobs = [failed(f"job {number}", undeclared("axes")) for number in range(30)]
    cause, missing = render_annotations(judged(jobs, planned=("a", "b", "c")), lambda path: f"src/{path}")

    assert cause.startswith("::error title=Unclassified%3A all 30 jobs,file=src/ops.cpp,line=3::ops.cpp:3:1: error")
    assert missing == "::error title=Missing%3A 3 cells::Planned, but left no record."


def test_a_log_or_a_name_cannot_write_a_command_of_its_own(failed):
    job = failed("x,file=README.md::\n::stop-commands::x", "RuntimeError: 100%0A::add-mask::x\r##[group]")
    (command,) = render_annotations(judged([job]), lambda path: None)

    assert command.isprintable()
    assert "," not in command.split("::")[1]
    assert "100%250A" in command


def test_a_traceback_is_annotated_where_it_was_raised(failed):
    log = (
        "Traceback (most recent call last):\n"
        '  File "/env/runpy.py", line 900, in run_path\n    return run()\n'
        '  File "smoke.py", line 5, in <module>\n    raise RuntimeError("wrong layout")\n'
        "RuntimeError: wrong layout\n"
    )
    (command,) = render_annotations(judged([failed("cell", log)]), {"smoke.py": "smoke.py"}.get)
    assert ",file=smoke.py,line=5::" in command


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        ("/cache/work/tmp0a1b2c3d/source/native/csrc/png.cpp", "native/csrc/png.cpp"),
        (r"C:\cache\work\tmp0a1b2c3d\source\native\csrc\png.cpp", "native/csrc/png.cpp"),
        ("/project/native/csrc/png.cpp", "native/csrc/png.cpp"),
        ("../csrc/png.cpp", "native/csrc/png.cpp"),
        ("../../../../source/native/ops.h", "native/ops.h"),
        ("ops.h", None),
        ("/usr/include/csrc/png.cpp", None),
        ("/cache/work/tmp0a1b2c3d/source/build/generated.cpp", None),
    ],
)
def test_a_logged_path_is_placed_only_where_that_is_certain(tmp_path, logged, expected):
    Repository(tmp_path).commit({"native/csrc/png.cpp": "", "native/ops.h": "", "native/csrc/ops.h": ""})
    assert file_locator(tmp_path / "native")(logged) == expected
