import subprocess
from types import SimpleNamespace

import pytest

from wheelkiln.flows.build import build_and_judge
from wheelkiln.matrix.axes import parse_cell_id
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.attempts import AttemptLog
from wheelkiln.pipeline.objects import Meter, Note, count_objects, note_progress, progress_note
from wheelkiln.pipeline.planning import plan_project
from wheelkiln.pipeline.results import Result
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.process import Log
from wheelkiln.record import Conclusion, Objects, Step, Timing
from wheelkiln.triage.logs import find_failures, load_rules

# As ccache 4.14 writes them.
COMPILED = "# a.c\ncache_miss\nlocal_storage_miss\npreprocessed_cache_miss\n"
REUSED = "# a.c\nlocal_storage_hit\npreprocessed_cache_hit\n"
NO_OBJECT = "# a.o\ncalled_for_link\n# a.c\ncalled_for_preprocessing\n# b.c\ncompile_failed\npreprocessed_cache_miss\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a compile, and gives its meter and a function that lets time pass and gives the status."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("wheelkiln.pipeline.objects.time", clock)

    def start():
        output, note = Log(tmp_path / "log.txt"), Note(SimpleNamespace(objects=tmp_path), "build")
        output.path.write_text("[wheelkiln] step: compile\n")
        meter = Meter(objects_log=tmp_path / "objects.log", output=output.path, last_run=note, sources=130, jobs=2)

        def after(seconds, entries="", printed=""):
            clock.now += seconds
            Log(meter.objects_log).append(entries.encode())
            output.append(printed.encode())
            return meter.status()

        return meter, after

    return start


def test_only_finished_objects_count(tmp_path):
    assert count_objects(tmp_path / "log") is None
    stages = "# a.cu\nstage_hit\n" * 3 + "# a.cu\nstage_miss\n" * 4
    (tmp_path / "log").write_text(f"{COMPILED}{NO_OBJECT}{REUSED}{stages}# cache_miss\nrecache\n# c.c\ncache_m")
    assert count_objects(tmp_path / "log") == Objects(
        files_reused=1, files_compiled=2, stages_reused=3, stages_compiled=4
    )


def test_a_reused_test_does_not_make_the_builds_objects_reused(tmp_path):
    attempts = AttemptLog("build", [parse_cell_id("py3.12-torch2.10-cpu-linux")], tmp_path)
    attempts.timing = Timing(objects=Objects(files_compiled=2))
    attempts.note_reuse([Step.SMOKE], Objects(files_compiled=2))
    assert attempts.timing == Timing(reused=("smoke",), objects=Objects(files_compiled=2))


def test_a_build_keeps_its_objects_when_a_later_step_is_repeated(tmp_path):
    attempts = AttemptLog("build", [parse_cell_id("py3.12-torch2.10-cpu-linux")], tmp_path)
    attempts.timing = Timing(objects=Objects(files_compiled=2))
    attempts.end(Conclusion.FAILURE, Result(), Step.REPAIR)
    attempts.start_again(Step.REPAIR)
    assert (attempts.objects, attempts.timing.objects) == (Objects(files_compiled=2), None)


def test_a_first_run_invents_no_total_and_nor_does_one_that_follows_an_unfinished_run(start):
    for _ in range(2):
        meter, after = start()
        assert after(20, NO_OBJECT) == ""
        assert after(20, COMPILED * 9) == "9 files done; the project has 130 sources"
        assert after(20, printed="[9/40] c++ a.c\nwarning\n") == "9 files done; ninja is at step 9 of 40"
        meter.stop(is_complete=False)


def test_the_estimate_is_from_the_last_run_that_really_compiled(start, tmp_path):
    for seconds, entries in ((6000, COMPILED * 100), (400, REUSED * 99 + COMPILED), (3, REUSED * 100)):
        meter, after = start()
        after(seconds, entries)
        meter.stop(is_complete=True)

    _, after = start()
    lines = [after(600, REUSED * 50 + COMPILED * 10), after(60), after(6000, COMPILED * 39), after(1, COMPILED * 2)]
    assert lines == [
        "60 of the last run's 100 files done; about 40 min left at that run's pace",
        "60 of the last run's 100 files done; about 39 min left at that run's pace",
        "99 of the last run's 100 files done",
        "101 files done; the project has 130 sources",
    ]
    (tmp_path / "job.txt").write_text("".join(f"py3.12-torch2.10-cu128-linux: 12 min  {line}\n" for line in lines))
    assert all(failure.vague for failure in find_failures(tmp_path / "job.txt", load_rules()))


@pytest.mark.parametrize("text", ["", "[]", '{"files": "many"}', '{"files": NaN, "pace": Infinity}', '{"files": -1}'])
def test_a_damaged_note_is_empty(tmp_path, text):
    note = Note(SimpleNamespace(objects=tmp_path), "build")
    note.update(files=3)
    next(tmp_path.rglob("*.json")).write_text(text)
    assert note.read() == {}


def make_project(folder, settings=""):
    folder.mkdir(exist_ok=True)
    config = f'python = "3.12"\ntorch = "2.10"\nbackend = "cpu"\nos = "linux"\n{settings}'
    (folder / "pyproject.toml").write_text(f'[project]\nname = "ops"\nversion = "1"\n[tool.wheelkiln]\n{config}')
    return Selection(project=folder)


def test_progress_is_compared_only_with_that_of_the_same_work(tmp_path):
    def before(project="ops", profile=None, nightly=None):
        plan = plan_project(Selection(project=tmp_path / project, profile=profile))
        plan = plan.pinned(dict.fromkeys(plan.cells, nightly))
        return note_progress([Objects(files_compiled=40)], progress_note(cache, plan, snapshot)).before

    for name in ("ops", "other"):
        make_project(tmp_path / name, 'profile.debug.environment = { DEBUG = "1" }')
    cache, snapshot = SimpleNamespace(objects=tmp_path / "objects"), Snapshot(tmp_path, tmp_path / "ops", "a", False)

    assert [before(), before()] == [0, 40]
    assert [before("other"), before(profile="debug"), before(nightly="2.17.0.dev20261228")] == [0, 0, 0]


def test_objects_inside_the_checkout_are_no_change_to_it(tmp_path, monkeypatch):
    selection = make_project(tmp_path / "ops")
    for words in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m first"):
        subprocess.run(["git", *words.split()], cwd=selection.project, check=True, capture_output=True)
    (objects := selection.project / "objects").mkdir()
    (objects / "left-by-an-earlier-run").touch()
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WHEELKILN_OBJECTS", str(objects))
    monkeypatch.setenv("WHEELKILN_TORCH_INDEX", "off")
    monkeypatch.setenv("WHEELKILN_DEADLINE", "1000000000")  # so that nothing is built

    head = build_and_judge(selection, tmp_path / "out", base_ref=None, use_base=False).judgement.head
    assert (head.dirty, [job.is_out_of_time for job in head.jobs]) == (False, [True])
