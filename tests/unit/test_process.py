import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from wheelkiln.errors import CommandError, CommandTimeoutError, StepError
from wheelkiln.process import Log, describe_ending

# In a process group of its own, as ninja starts a compiler.
START_CHILD = "import subprocess; print(subprocess.Popen(['/bin/sleep', '600'], process_group=0).pid, flush=True)"


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log.txt")


def run(log, code, **options):
    log.run([sys.executable, "-c", code], env={}, cwd=log.path.parent, **options)


def has_ended(pid):
    for _ in range(6000):
        try:
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


@pytest.mark.parametrize(
    ("ending", "line"),
    [("exit(3)", "exit status 3"), ("import os; os.kill(os.getpid(), 9)", "killed by signal SIGKILL")],
)
def test_the_log_says_how_a_program_ended_on_a_line_of_its_own(log, ending, line):
    with pytest.raises(CommandError):
        run(log, f"print('no newline', end='', flush=True); {ending}")
    assert log.path.read_text().splitlines()[1:] == ["no newline", f"[wheelkiln] {line}"]


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (3221225781, "crashed with status 0xC0000135 (a DLL was not found)"),
        (0xC0000420, "crashed with status 0xC0000420"),
        (0xFFFFFFFF, "exit status 4294967295"),  # exit(-1)
    ],
)
def test_a_crash_on_windows_is_told_from_an_exit(status, words):
    assert describe_ending(status) == words


def test_a_time_limit_stops_the_program_and_its_children(log):
    with pytest.raises(CommandTimeoutError):
        run(log, f"{START_CHILD}; import time; time.sleep(600)", timeout=2)
    assert has_ended(log.path.read_text().splitlines()[1])


def test_no_child_outlives_a_program_that_passed(log):
    run(log, START_CHILD)
    assert has_ended(log.path.read_text().splitlines()[1])


def test_five_hours_give_a_line_every_five_minutes_and_a_short_program_gives_none(log, monkeypatch):
    def five_hours(command, *, while_waiting, **options):
        for clock[0] in range(5 * 3600):
            while_waiting(clock[0])
        return 0

    clock, shown = [0], {}
    monkeypatch.setattr("wheelkiln.process.log.run_program", five_hours)
    log.status, log.show = lambda: "3 files done", lambda text: shown.update({clock[0]: text})
    run(log, "")
    assert (min(shown), shown[20]) == (20, "20 s  3 files done")
    assert 60 < len(shown) < 80
    assert "files" not in log.path.read_text()


def test_a_missing_program_is_named(log, tmp_path):
    with pytest.raises(StepError, match="cannot run absent"):
        log.run(["absent"], env={}, cwd=tmp_path)


@pytest.mark.parametrize("ending", [None, signal.SIGKILL], ids=["exit", "SIGKILL"])
def test_a_daemon_ends_with_wheelkiln_and_another_runs_does_not(tmp_path, ending):
    daemon = (
        "import subprocess as s; "
        "print(s.Popen(['/bin/sleep', '600'], start_new_session=True, stdout=s.DEVNULL, stderr=s.DEVNULL).pid)"
    )
    code = (
        "import sys; from wheelkiln.process import capture; "
        f"print(capture([sys.executable, '-c', {daemon!r}], env={{}}, cwd='.'), flush=True); sys.stdin.read()"
    )

    def start():
        return subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with start() as one, start() as other:
        own, others = (int(run.stdout.readline()) for run in (one, other))
        one.send_signal(ending) if ending else one.stdin.close()
        assert has_ended(own)
        assert Path(f"/proc/{others}/cmdline").read_bytes().startswith(b"/bin/sleep")
