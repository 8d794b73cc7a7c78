"""The logs in cmake/ are what CMake 4.4 printed."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from unit.triage.runs import Runs, job, judged

from wheelkiln.report.failures import failures_as_json, failures_as_text
from wheelkiln.report.json_report import to_json
from wheelkiln.report.markdown import LONGEST_COMMENT, render_markdown
from wheelkiln.report.terminal import print_judgement

LOGS = {path.stem: path.read_text() for path in sorted(Path(__file__).with_name("cmake").glob("*.txt"))}
STAMP = "2026-01-05T10:00:00.1234567Z "
HEADING = "CMake Error at CMakeLists.txt:3 (message):\n"
END = "\n\n-- Configuring incomplete, errors occurred!\n"


def prefixed(prefix: str, log: str) -> str:
    return "".join(f"{prefix}{line}\n" for line in log.splitlines())


CARRIERS = {
    "bare": lambda log: log,
    "scikit-build-core": lambda log: (
        f"*** Configuring CMake...\n{log}\n\x1b[31m*** CMake configuration failed\x1b[0m\n"
    ),
    "pip": lambda log: (
        "  error: subprocess-exited-with-error\n  \n  ╰─> [9 lines of output]\n" + prefixed(" " * 6, log)
    ),
    "build": lambda log: prefixed("< ", log),
    "github": lambda log: prefixed(STAMP, log.replace("CMake Error", "##[error]CMake Error")),
    "cibuildwheel": lambda log: prefixed(STAMP, "    + python -m pip wheel /project\n" + prefixed("  ", log)),
    "buildkit": lambda log: prefixed("#8 1.25 ", log),
    "windows": lambda log: log.replace("\n", "\r\n"),
}


def words_of_errors(log: str) -> list[str]:
    return "".join(re.findall(r"(?ms)^CMake Error.*?(?=^-- |^CMake Warning)", log)).split()


@pytest.mark.parametrize("carrier", CARRIERS)
@pytest.mark.parametrize("name", LOGS)
def test_an_error_is_read_whole_whatever_carries_it(explain, name, carrier):
    log = CARRIERS[carrier](LOGS[name])
    failures = explain(log)
    assert " ".join(line for each in failures for line in each.message).split() == words_of_errors(LOGS[name])
    assert [each.identity for each in failures] == [each.identity for each in explain(LOGS[name])]
    assert all(log.splitlines()[each.line - 1].endswith(each.text) for each in failures)


def test_an_error_that_uv_quotes_is_read_whole(explain):
    chain = "  x Failed to build `a`\n  `-> Call to `a.b` failed (exit status: 1)\n\n      [stderr]\n"
    (failure,) = explain(chain + prefixed(" " * 6, LOGS["config-mode"]))
    assert " ".join(failure.message).split() == words_of_errors(LOGS["config-mode"])
    assert "native-libraries" in failure.hint


@pytest.mark.parametrize("place", range(1, 8))
def test_standard_output_may_fall_inside_an_error(explain, place):
    *lines, status = LOGS["fatal-error"].splitlines(keepends=True)
    (mixed,) = explain("".join([*lines[:place], status, *lines[place:]]))
    (plain,) = explain(LOGS["fatal-error"])
    assert (mixed.message, mixed.identity) == (plain.message, plain.identity)


@pytest.mark.parametrize(
    "ending",
    [
        "  It needs a codec that is\n  at least {}.",
        "  It failed:\n\n  Traceback (most recent call last):\n\n  no {}",
        "  No codec.\nCall Stack (most recent call first):\n  cmake/{}.cmake:3 (need)",
        "    a line of a long listing that fills several reads of the log\n" * 9000 + "\n  No {}.",
    ],
    ids=["at", "traceback", "caller", "long"],
)
def test_errors_that_differ_in_a_later_line_are_different(explain, ending):
    (one,), (other,) = (explain(HEADING + ending.format(word) + END) for word in ("png", "gif"))
    assert one.identity != other.identity
    assert "png" in one.message[-1]
    assert len(one.message) <= 201


def test_an_error_is_the_same_wherever_the_checkout_makes_it_wrap(explain):
    def identity(root: str) -> str:
        text = f"The table in {root}/src/a.c, line 12 is at odds with the one that we expect at 2026-01-05 10:00:00."
        return explain(HEADING + textwrap.indent(textwrap.fill(text, 75), "  ") + END)[0].identity

    assert len({identity(f"/home/{'a' * length}") for length in range(1, 50)}) == 1


def test_a_secret_that_is_wrapped_away_from_its_option_is_masked(explain):
    (failure,) = explain(HEADING + "  The fetch failed with --token\n  hunter2hunter2 and stopped." + END)
    assert failure.message[1] == "  The fetch failed with --token *** and stopped."


@pytest.mark.parametrize("name", LOGS)
def test_every_report_shows_the_whole_error_and_its_hint(explain, tmp_path, capsys, name):
    failures = explain(LOGS[name])
    judgement = judged([Runs(tmp_path).failed(LOGS[name])], [job()])
    print_judgement(judgement)
    for report in (failures_as_text(failures), capsys.readouterr().out, render_markdown(judgement)):
        shown = " ".join(report.split())
        assert [line for each in failures for line in each.message if " ".join(line.split()) not in shown] == []
        assert ("native-libraries" in shown) == (name not in ("send-error", "empty-submodule"))
    assert json.loads(failures_as_json(failures))["failures"][0]["message"] == list(failures[0].message)
    assert to_json(judgement)["causes"][0]["message"] == list(failures[0].message)


def test_long_errors_leave_a_comment_within_its_limit(tmp_path):
    errors = [HEADING + f"  {f'codec{number} ' * 200}\n\n" * 30 for number in range(12)]
    assert len(render_markdown(judged([Runs(tmp_path).failed(*errors)], [job()])).encode()) <= LONGEST_COMMENT
