"""Sums up what the plugin wrote down: the counts, one failure for each test, and whether the suite ran to its end."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelkiln.record import FailedTest, Suite
from wheelkiln.triage.suite import ENDED_DURING_TEST, Raised, describe_test, list_failures

_PHASES = ("collect", "setup", "call", "teardown")
_INTERRUPTED = 2  # pytest's exit status


@dataclass(frozen=True)
class Outcomes:
    suite: Suite
    used_device: bool
    other_torches: frozenset[str]  # that tests imported in place of the cell's
    is_problem_logged: bool  # pytest or the system has said why


def read_outcomes(file: Path, ending: str | None, folders: Mapping[str, str], top_level: Sequence[str]) -> Outcomes:
    """Read a run. `ending` says how its process failed, if it did, and `folders` renames the paths of this attempt."""
    events: defaultdict[str, list[Any]] = defaultdict(list)
    for line in file.read_bytes().split(b"\n")[:-1]:  # a process that was killed may leave half a line
        event = json.loads(line)
        events[event["event"]].append(event)
    reports = events["report"]
    failing: defaultdict[str, list[Raised]] = defaultdict(list)
    for report in reports:
        if report["outcome"] == "failed":
            failing[report["test"]] += _raised(report, folders, top_level)
    done = {report["test"] for report in reports if report["when"] not in ("setup", "call")}
    unrun = {test for event in events["collected"] for test in event["tests"]} - done
    problem, is_logged = _find_problem(events, ending, len(unrun))
    if not events["ended"]:
        for test in {event["test"] for event in events["started"]} - done:
            failing[test].append(Raised(message=f"{ENDED_DURING_TEST}: {ending or 'exit status 0'}"))

    passes = [report for report in reports if (report["when"], report["outcome"]) == ("call", "passed")]
    passed = {report["test"] for report in passes} - failing.keys()
    skipped = {report["test"] for report in reports if report["outcome"] == "skipped"} - failing.keys() - passed
    if not (passed or failing or problem):
        problem = "pytest found no test, or skipped them all, so nothing is proven"
    failures: list[FailedTest] = [describe_test(test or "collection", raised) for test, raised in failing.items()]
    listed, digest = list_failures(failures)
    is_uncollected = any((report["when"], report["outcome"]) == ("collect", "failed") for report in reports)
    suite = Suite(
        passed=len(passed),
        failed=len(failures),
        skipped=len(skipped),
        stopped_early=bool(unrun) or is_uncollected or not events["finished"],
        problem=problem,
        failures=listed,
        digest=digest,
    )
    other_torches = frozenset(report["torch"] for report in reports if report.get("torch"))
    return Outcomes(suite, any(report.get("used_device") for report in passes), other_torches, is_logged)


def _find_problem(events: Mapping[str, list[Any]], ending: str | None, unrun: int) -> tuple[str | None, bool]:
    """What went wrong beyond the failed tests, and whether the log already says so."""
    if ending:
        return f"pytest's process failed: {ending}", True
    if not events["ended"]:
        return "a test ended pytest's process before the suite was over", False
    status = events["ended"][-1]["status"]
    failed = [report for report in events["report"] if report["outcome"] == "failed"]
    if any(report["when"] not in _PHASES for report in failed):
        return "a process that ran tests crashed", True
    if events["internal error"] or status not in (0, 5, *((1, _INTERRUPTED) if failed else ())):
        return f"pytest ended with status {status}", not events["finished"] or bool(events["internal error"])
    if not events["finished"]:
        return "pytest ended without running the suite", False
    if events["finished"][-1]["failed"] > len(failed):
        return "a plugin of pytest failed the run", False
    if unrun and not failed:
        return f"pytest did not run {unrun} of the tests that it collected", False
    return None, False


def _raised(report: Any, folders: Mapping[str, str], top_level: Sequence[str]) -> list[Raised]:
    def renamed(text: str) -> str:
        for folder, name in folders.items():
            text = re.sub(re.escape(folder), name, text, flags=re.IGNORECASE)  # Windows's Python calls `Lib` `lib`
        return text

    def is_own(path: str) -> bool:
        package = path.removeprefix("/site-packages/").partition("/")[0].removesuffix(".py")
        return package in top_level or not (path.startswith(("/", "<")) or path[1:2] == ":")

    raised: list[Raised] = []
    for error in report["errors"]:
        frames = [(renamed(path).replace("\\", "/"), line or 0, code or "") for path, line, code in error["frames"]]
        raised.append(
            Raised(
                message=renamed(error["message"]),
                phase=f"{report['when']} {report['subtest']}".strip(),
                frames=[frame for frame in frames if is_own(frame[0])],
                output=renamed("\n".join([*error["output"], *([] if raised else report["output"])])),
            )
        )
    return raised
