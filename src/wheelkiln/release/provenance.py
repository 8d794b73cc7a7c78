"""What a record says was proven, and how that differs from what a config asks for."""

import hashlib
import json
import os
import shlex
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.record import Job, Proof, RunRecord, Tested, short_commit

# Where and how long a build runs does not shape its wheel.
_NOT_COMPARED = ("build_timeout", "runner", "gpu_runner", "parallel_jobs")
_READ_BY_TESTS = ("environment", "extensions", "stable-extensions", "external-libraries")


def recorded_settings(plan: Plan, build: Build) -> dict[str, str]:
    """A build's settings as a record has them. Defaults are left out, so that a later release can add settings."""
    defaults = asdict(BuildSettings(engine=""))
    chosen = {
        name.replace("_", "-"): value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        for name, value in asdict(build.settings).items()
        if value != defaults[name] and name not in _NOT_COMPARED
    }
    source = _from_root(plan, plan.config.source)
    return chosen if source == "." else chosen | {"source": source}


def planned_tests(plan: Plan, build: Build, cell: Cell, locate: Callable[[Path], Path] = Path) -> Tested:
    """The tests that a plan asks of a cell. `locate` gives the copy of a file that is run in its place."""
    settings = plan.cells[cell]
    shared = {key: value for key, value in recorded_settings(plan, build).items() if key in _READ_BY_TESTS}
    tested = Tested(requires=tuple(sorted(settings.smoke_requires)), settings=shared, tests=settings.tests)
    if not settings.smoke:
        return tested
    script = (plan.config.root / settings.smoke).resolve()
    # git may give Windows other line endings.
    text = locate(script).read_bytes().replace(b"\r\n", b"\n") if locate(script).is_file() else None
    digest = None if text is None else hashlib.sha256(text).hexdigest()
    return replace(tested, smoke=_from_root(plan, script), smoke_sha256=digest)


def origin_problems(job: Job, record: RunRecord) -> list[tuple[str, str]]:
    """Why a job's wheel may not be of the record's commit, as kinds of problem and their messages."""
    if job.was_handed_its_wheel:
        remedy = "give `wheelkiln smoke` the wheel where it lies beside its build's run.json"
        return [("unknown-origin", f"Nothing shows which commit its wheel was compiled from; {remedy}")]
    if job.built and job.built.commit != record.commit:
        compiled, tested = (short_commit(commit or "none") for commit in (job.built.commit, record.commit))
        return [("other-commit", f"Its wheel was compiled from commit {compiled}, not {tested}; build it again")]
    if job.built and job.built.dirty and not record.dirty:
        return [("dirty", "Its wheel was compiled with uncommitted changes; commit them and build again")]
    return []


def differences(job: Job, plan: Plan, build: Build, cell: Cell) -> Iterator[tuple[str, str]]:
    """How a job was built or tested otherwise than the plan says. Without a config, the plan says nothing of that."""
    if plan.config.file is None:
        return
    remedy = "build with the release's --profile and --engine"
    if job.built:
        wanted, used = recorded_settings(plan, build), job.built.settings
        if keys := sorted(key for key in wanted.keys() | used.keys() if wanted.get(key) != used.get(key)):
            yield "other-settings", f"Built with another {', '.join(keys)} than the config gives; {remedy}"
    if not job.tested and plan.cells[cell].tests:
        yield "other-tests", "Its record does not say that the config's tests ran; build again"
    if job.tested and job.proof != Proof.AUDITED:
        asked, ran = planned_tests(plan, build, cell), job.tested
        if asked.smoke and ran.smoke != asked.smoke:
            yield "other-tests", f"The config's smoke script is {asked.smoke}, but {ran.smoke or 'none'} ran; {remedy}"
        elif asked.smoke and ran.smoke_sha256 != asked.smoke_sha256:
            yield "other-tests", f"{asked.smoke} is not the file that ran; build again"
        elif asked.tests != ran.tests or (asked.tests and job.passed and not ran.suite):
            wanted_tests, ran_tests = (
                shlex.join(each) or "none" for each in (asked.tests, ran.tests if ran.suite else ())
            )
            yield "other-tests", f"The config's tests are {wanted_tests}, but {ran_tests} ran; {remedy}"
        elif asked.requires != ran.requires:
            yield "other-tests", f"Tested with other smoke-requires than the config gives; {remedy}"
        elif asked.settings != ran.settings and job.built and job.built.settings == recorded_settings(plan, build):
            yield "other-tests", f"Tested with other extensions, libraries or environment than the config's; {remedy}"


def _from_root(plan: Plan, path: Path) -> str:
    is_on_same_drive = path.anchor == plan.config.root.anchor
    return Path(os.path.relpath(path, plan.config.root) if is_on_same_drive else path).as_posix()
