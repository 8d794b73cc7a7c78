"""Installs the watcher in a cell's environment, and judges what it reported."""

import json
import shutil
from pathlib import Path
from typing import Any

from wheelkiln.errors import StepError


class Events:
    def __init__(self, site_packages: Path, file: Path) -> None:
        self.file = file
        file.touch()
        shutil.copyfile(Path(__file__).with_name("watcher.py"), site_packages / "_wheelkiln_watcher.py")
        line = "import _wheelkiln_watcher; _wheelkiln_watcher.start()\n"
        (site_packages / "wheelkiln.pth").write_text(line, encoding="utf-8")

    def left_unrun(self, script: Path, has_tests_for: list[str]) -> bool:
        """Whether a script has tests that no runner was given. pytest takes unittest's too."""
        if any(event["file"] == script.name for event in self._of("collected")):
            return False
        return bool(set(has_tests_for) - {run["runner"] for run in self._of("ended") if run["runner"] == "unittest"})

    def count_passed(self) -> int | None:
        """The tests that passed, or None if no runner ran. Raises StepError if a run or a thread proves too little."""
        for event in self._of("thread"):
            raise StepError(f"a thread of the smoke test ended with an uncaught {event['error']}")
        checked = {event["pid"] for event in self._of("child checked")}
        for event in self._of("child failed"):
            if event["pid"] not in checked:
                raise StepError(f"a child process ended with status {event['status']}, which the smoke test never read")
        if self._of("doctest failed"):
            raise StepError("an example of the smoke test's doctest run failed, though the exit status was 0")
        runs = self._of("ended")
        if len(runs) < len(self._of("started")):
            raise StepError("a test run of the smoke test ended before its last test")
        for run in runs:
            if run["failed"]:
                raise StepError(f"the smoke test's {run['runner']} run did not pass, though the exit status was 0")
            if not run["passed"]:
                raise StepError(f"{run['runner']} found no test, or skipped them all, so nothing is proven")
        return sum(run["passed"] for run in runs) if runs else None

    def _of(self, kind: str) -> list[Any]:
        events = map(json.loads, self.file.read_text(encoding="utf-8").splitlines())
        return [event for event in events if event["event"] == kind]
