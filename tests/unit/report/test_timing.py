from unit.triage.runs import cell, job, judged, run

from wheelkiln.record import Objects, Timing
from wheelkiln.report.markdown import LONGEST_COMMENT, render_markdown
from wheelkiln.report.terminal import print_judgement
from wheelkiln.report.timing import time_table

BUILDING = ("provision", "compile", "repair", "audit")


def timed(name, build, attempt=1, reused=(), objects=None, **seconds):
    return cell(name, attempt=attempt, timing=Timing(build=build, seconds=seconds, reused=reused, objects=objects))


def rows_of(*jobs):
    heading, *rows = time_table(run(*jobs), 10).rows
    return {row[0]: {name: text for name, text in zip(heading[1:], row[1:], strict=True) if text} for row in rows}


def test_a_shared_build_counts_once_and_each_of_its_tests_counts():
    shared = {"provision": 2, "compile": 600, "objects": Objects(files_reused=1, files_compiled=2, stages_reused=9)}
    jobs = [timed("a", "one", smoke=4, **shared), timed("b", "one", smoke=5, **shared), timed("b", "one", 2, smoke=6)]
    objects = "33% of 3 files, 100% of 9 stages"
    assert rows_of(*jobs) == {
        "one": {"provision": "2.0 s", "compile": "10 min", "smoke": "15 s", "objects reused": objects}
    }


def test_a_result_that_was_reused_shows_no_time():
    kept = {"reused": (*BUILDING, "smoke"), "objects": Objects(files_reused=2)}
    jobs = [timed("a", "one", **kept), timed("b", "one", smoke=3, **kept | {"reused": BUILDING})]
    row = dict.fromkeys(BUILDING, "reused") | {"smoke": "3.0 s, 1 reused", "objects reused": "100% of 2 files"}
    assert rows_of(*jobs) == {"one": row}
    assert time_table(run(*jobs), 10).summary.startswith("3.0 s in the steps of 1 build, 1 reused whole")


def test_a_resumed_build_shows_its_last_attempt_and_the_time_before():
    first = timed("a", "one", provision=60, compile=20_640, objects=Objects(files_compiled=999))
    second = timed("a", "one", 2, provision=50, compile=90, objects=Objects(files_reused=999, files_compiled=1))
    assert rows_of(second, first)["one"] == {
        "provision": "50 s",
        "compile": "90 s",
        "earlier attempts": "5 h 45 min",
        "objects reused": "99% of 1,000 files",
    }


def test_200_builds_give_the_slowest_and_sums(capsys):
    judgement = judged([timed(f"cell{at}", f"build{at}", compile=at * 60) for at in range(200)])
    page = render_markdown(judgement)
    table = page[page.index("<details><summary><b>Time</b>: 331 h 40 min in the steps of 200 builds") :].splitlines()
    assert len(table) < 30
    assert table[4] == "| build199 | 3 h 19 min |"
    assert table[-4:-2] == ["| 180 more builds | 268 h 30 min |", "| all | 331 h 40 min |"]
    assert len(page.encode()) <= LONGEST_COMMENT
    print_judgement(judgement)
    assert "188 more builds" in capsys.readouterr().out


def test_a_records_own_words_stay_text_and_one_without_timing_has_no_table():
    page = render_markdown(judged([timed("a", "@someone | <b>", **{"<img>": 1})]))
    assert "| `@someone` `¦` `<b>` | 1.0 s |" in page
    assert "<img>" not in page
    assert "Time" not in render_markdown(judged([job()]))
