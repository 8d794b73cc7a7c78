"""Builds run records with real log files, for the tests of verdicts and reports."""

import datetime
import functools
import hashlib
from pathlib import Path

from wheelkiln.record import Job, RunRecord
from wheelkiln.triage import judge
from wheelkiln.triage.logs import load_rules

TODAY = datetime.date(2027, 1, 15)

COMPILE = "csrc/png.cpp:12:5: error: 'read_rows' was not declared in this scope"
OTHER_COMPILE = "csrc/gif.cpp:40:9: error: 'frame_count' was not declared in this scope"
IMPORT = "ImportError: libwebp.so.7: cannot open shared object file: No such file or directory"
NETWORK = "ConnectionResetError: [Errno 104] Connection reset by peer"
DISK = "OSError: [Errno 28] No space left on device"
EXIT_CODE = "##[error]Process completed with exit code 1."
NO_ARTIFACT = "##[error]Unable to download artifact(s): Artifact not found for name: wheel-cpu"

_rules = functools.cache(load_rules)


class Runs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def log(self, *lines: str) -> Path:
        content = "".join(f"{line}\n" for line in lines).encode()
        path = self.folder / f"{hashlib.sha256(content).hexdigest()[:16]}.txt"
        if not path.exists():
            path.write_bytes(content)
        return path

    def failed(self, *lines: str, name: str = "build", conclusion: str = "failure", **fields) -> Job:
        return Job(name=name, conclusion=conclusion, log=self.log(*lines), **fields)


def job(conclusion: str = "success", name: str = "build", **fields) -> Job:
    """A job without a log."""
    return Job(name=name, conclusion=conclusion, **fields)


def cell(name: str = "py3.12-torch2.10-cpu-linux", **fields) -> Job:
    """A cell that is ready for a release."""
    return Job(**{"name": name, "conclusion": "success", "proof": "ran", "wheel": f"{name}.whl", **fields})


def run(*jobs: Job, **fields) -> RunRecord:
    return RunRecord(jobs=jobs, **fields)


def judged(head, base=None, history=(), known_flakes=(), change=None):
    """`head` and `base` are records or lists of jobs."""
    return judge(
        run(*head, commit="head") if isinstance(head, list) else head,
        base=run(*base, commit="base") if isinstance(base, list) else base,
        history=history,
        change=change,
        known_flakes=known_flakes,
        rules=_rules(),
        today=TODAY,
    )


def result_of(judgement, name: str = "build"):
    return next(result for result in judgement.jobs if result.name == name)


def outcome(judgement, name: str = "build"):
    result = result_of(judgement, name)
    return result.verdict, result.gate
