import sys
import time
from pathlib import Path

import pytest

from wheelkiln.errors import CommandError, CommandTimeoutError, StepError
from wheelkiln.process import Log

START_CHILD = "import subprocess; print(subprocess.Popen(['/bin/sleep', '600']).pid, flush=True)"


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log.txt")


def run(log, code, **options):
    log.run([sys.executable, "-c", code], env={}, cwd=log.path.parent, **options)


def has_ended(pid):
    for _ in range(500):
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


def test_a_time_limit_stops_the_program_and_its_children(log):
    with pytest.raises(CommandTimeoutError):
        run(log, f"{START_CHILD}; import time; time.sleep(600)", timeout=2)
    assert has_ended(log.path.read_text().splitlines()[1])


def test_no_child_outlives_a_program_that_passed(log):
    run(log, START_CHILD)
    assert has_ended(log.path.read_text().splitlines()[1])


def test_a_missing_program_is_named(log, tmp_path):
    with pytest.raises(StepError, match="cannot run absent"):
        log.run(["absent"], env={}, cwd=tmp_path)
