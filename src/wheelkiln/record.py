"""The run record: a commit's jobs, and the only thing that building hands to judging."""

import contextlib
import enum
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from wheelkiln.atomic import replacing
from wheelkiln.errors import InputError
from wheelkiln.fields import Decimal, Fields, read_text, respelling
from wheelkiln.matrix.axes import AXES, parse_cell_id, refuse_lost_zero

FORMAT = 1
_MAX_MIB = 16
_MAX_JOBS = 20_000
_MOST_BYTES_OF_FAILED_TESTS = 8 << 20
_MOST_BYTES_OF_VERSIONS = 4 << 20
_KEYWORD_SETTINGS = ("engine", "python-abi", "torch-abi")
_UNFINISHED = ("queued", "in_progress", "waiting", "requested")  # GitHub's statuses, read as "pending"

# Unlike other stand-ins it leaves no mark on the wheel, so a later test on a real device does not inherit it.
CPU_FOR_INTEL_GPU = "Intel's OpenCL runtime for CPUs stood in for an Intel GPU"
OUT_OF_TIME = "the job reached its deadline"  # the reason of an attempt that was cut short, or never started
GPU_JOB = "gpu"  # among the steps whose seconds are given: all that a workflow's GPU job did for the cell


class Conclusion(enum.StrEnum):
    """How an attempt ended: GitHub's words, and the last three."""

    SUCCESS = "success"
    FAILURE = "failure"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    NEUTRAL = "neutral"
    ACTION_REQUIRED = "action_required"
    STALE = "stale"
    STARTUP_FAILURE = "startup_failure"
    PENDING = "pending"
    UNAVAILABLE = "unavailable"
    MISSING = "missing"  # planned, and not in the record: triage concludes this, and no record may say it


class Proof(enum.StrEnum):
    """How far a cell got, from the least to the most."""

    BUILT = "built"
    AUDITED = "audited"
    RAN = "ran"
    RAN_ON_DEVICE = "ran-on-device"

    def is_met_by(self, proof: "Proof | None") -> bool:
        """Whether `proof` is this one or a stronger one."""
        return proof in PROOFS[PROOFS.index(self) :]


class Step(enum.StrEnum):
    """A step of the pipeline. Another tool's record may name others."""

    PROVISION = "provision"
    SDIST = "sdist"
    COMPILE = "compile"
    REPAIR = "repair"
    AUDIT = "audit"
    SMOKE = "smoke"


PROOFS = tuple(Proof)
CONCLUSIONS = tuple(each for each in Conclusion if each != Conclusion.MISSING)  # those that a record may hold
FAILED = frozenset({Conclusion.FAILURE, Conclusion.TIMED_OUT, Conclusion.STARTUP_FAILURE})


@dataclass(frozen=True, kw_only=True)
class Built:
    """How a job's wheel was compiled."""

    commit: str | None = None
    dirty: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)  # those that are not the defaults, by their config keys
    sdist: str | None = None  # that it was built from
    sdist_sha256: str | None = None
    sdist_contents: str | None = None  # a hash of its sources alone
    versions: Mapping[str, str] = field(default_factory=dict)  # of the toolchain and the packages, torch among them


@dataclass(frozen=True, kw_only=True)
class FailedTest:
    test: str  # pytest's id
    errors: tuple[str, ...] = ()  # the first line of each error: in its setup, its body, a subtest or its teardown
    detail: tuple[str, ...] = ()  # some of their other lines
    places: tuple[str, ...] = ()  # path:line
    digest: str  # equal for two failures that differ only in noise and line numbers


@dataclass(frozen=True, kw_only=True)
class Suite:
    """How the project's own pytest suite went."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    stopped_early: bool = False
    problem: str | None = None  # what went wrong beyond the failed tests
    failures: tuple[FailedTest, ...] = ()  # the first of them, by name
    digest: str | None = None  # of all failures, listed or not

    @property
    def counts(self) -> str:
        counts = f"{self.passed:,} passed, {self.failed:,} failed, {self.skipped:,} skipped"
        return f"{counts}, stopped early" if self.stopped_early else counts


@dataclass(frozen=True, kw_only=True)
class Tested:
    """How a job's wheel was tested."""

    smoke: str | None = None  # the script, from the config's folder
    smoke_sha256: str | None = None
    requires: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)  # those of the build that a test reads too
    passed: int | None = None  # the tests that pytest and unittest counted in the script
    tests: tuple[str, ...] = ()  # pytest's arguments for the suite
    suite: Suite | None = None
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Objects:
    """What a build's compilers finished: source files, and the stages in which nvcc compiles its files."""

    files_reused: int = 0
    files_compiled: int = 0
    stages_reused: int = 0
    stages_compiled: int = 0

    @property
    def files(self) -> int:
        return self.files_reused + self.files_compiled

    @property
    def stages(self) -> int:
        return self.stages_reused + self.stages_compiled


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The files and stages that all builds of one command had finished when the deadline stopped it."""

    reused: int = 0
    compiled: int = 0
    before: int = 0  # the most that an earlier such command finished, as far as the cache knows

    @property
    def done(self) -> int:
        return self.reused + self.compiled


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Where an attempt's time went."""

    build: str | None = None
    seconds: Mapping[str, float] = field(default_factory=dict)  # by step, in this attempt alone
    reused: tuple[str, ...] = ()  # the steps that an earlier run's result replaced
    objects: Objects | None = None
    progress: Progress | None = None


@dataclass(frozen=True, kw_only=True)
class Job:
    """One attempt at one job. `docs/records.md` describes the fields."""

    name: str
    conclusion: Conclusion
    attempt: int = 1
    log: Path | None = None
    needs: tuple[str, ...] = ()
    url: str | None = None
    axes: Mapping[str, str] = field(default_factory=dict)
    proof: Proof | None = None
    step: Step | str | None = None  # another tool's record may name any step
    reason: str | None = None
    optional: bool = False
    wheel: str | None = None
    wheel_sha256: str | None = None
    stand_ins: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    reproduce: str | None = None
    release_proof: Proof | None = None
    release_stand_ins: bool = False
    built: Built | None = None
    tested: Tested | None = None
    warnings: tuple[str, ...] = ()
    timing: Timing | None = None

    @property
    def passed(self) -> bool:
        return self.conclusion == Conclusion.SUCCESS

    @property
    def is_out_of_time(self) -> bool:
        """Whether the deadline stopped it, and not a limit of the config."""
        return self.conclusion == Conclusion.TIMED_OUT and self.reason == OUT_OF_TIME

    @property
    def suite(self) -> Suite | None:
        return self.tested.suite if self.tested else None

    @property
    def is_optional_and_unavailable(self) -> bool:
        return self.optional and self.conclusion == Conclusion.UNAVAILABLE

    @property
    def was_handed_its_wheel(self) -> bool:
        """Whether it tested a wheel whose origin no record shows. Other tools' and old records have neither field."""
        return self.tested is not None and self.built is None


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    commit: str | None = None
    committed_at: datetime | None = None
    parents: tuple[str, ...] = ()  # of the commit
    dirty: bool = False
    partial: bool = False
    url: str | None = None
    artifacts_url: str | None = None
    planned: tuple[str, ...] = ()
    release_refusals: tuple[str, ...] = ()  # what the release gate said when the record was written
    jobs: tuple[Job, ...] = ()

    @property
    def names(self) -> set[str]:
        """The names of its jobs, planned or present."""
        return {*self.planned, *(job.name for job in self.jobs)}

    @property
    def has_failures(self) -> bool:
        return any(job.conclusion in FAILED for job in self.jobs)


Counts = TypeVar("Counts", Objects, Progress)

_RUN_KEYS = respelling(["format", *RunRecord.__dataclass_fields__])
_JOB_KEYS = respelling(Job.__dataclass_fields__, logs="log", run_attempt="attempt")
_SETTINGS_KEYS = respelling(_KEYWORD_SETTINGS)


class _Numbering:
    """Numbers one job's attempts. One without a number that follows attempt 2 is attempt 1, and no rerun of that."""

    def __init__(self) -> None:
        self._given: set[int] = set()
        self._free = (number for number in itertools.count(1) if number not in self._given)

    def take(self, given: int | None) -> int:
        if given:
            self._given.add(given)
        return given or next(self._free)


def short_commit(commit: str) -> str:
    """Abbreviate a full SHA-1 or SHA-256 hash as git does. Anything else stays as it is."""
    return commit[:7] if len(commit) in (40, 64) else commit


def parse_time(text: str) -> datetime:
    """Parse an ISO 8601 time, which is in UTC unless it names a zone."""
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def read_record(path: Path, *, with_logs: bool = True) -> RunRecord:
    """Read a record, which is untrusted. Unknown keys are ignored, so that later releases can add some."""
    try:
        document = json.loads(read_text(path, _MAX_MIB), parse_float=Decimal, object_pairs_hook=_without_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(document, dict):
        raise InputError(f'{path} is not a run record: it must be a JSON object with a "jobs" list')
    fields = Fields(document, source=str(path))
    fields.rename_keys(_RUN_KEYS)
    if fields.get("format", int) not in (None, FORMAT):
        fields.fail("format", f"this wheelkiln reads format {FORMAT} only; upgrade it")
    if "jobs" not in fields:
        fields.fail("jobs", "is missing; it must be a list")
    entries = fields.tables("jobs")
    if len(entries) > _MAX_JOBS:
        fields.fail("jobs", f"has {len(entries)} entries, and the limit is {_MAX_JOBS}; split the run")

    folder = path.parent.resolve() if with_logs else None
    numberings: defaultdict[str, _Numbering] = defaultdict(_Numbering)
    jobs = [_read_job(entry, folder, numberings) for entry in entries]
    return RunRecord(
        commit=_read_hash(fields, "commit"),
        committed_at=_read_time(fields, "committed_at"),
        parents=fields.strings("parents", str.lower),
        dirty=bool(fields.get("dirty", bool)),
        partial=bool(fields.get("partial", bool)),
        url=fields.get("url", str),
        artifacts_url=fields.get("artifacts_url", str),
        planned=fields.strings("planned", _clean_name),
        release_refusals=fields.strings("release_refusals"),
        jobs=tuple(jobs),
    )


def write_record(record: RunRecord, path: Path) -> None:
    """Write a record whole or not at all. Its logs must lie under the same folder."""
    document = {"format": FORMAT, **_without_blanks(asdict(replace(record, jobs=())))}
    if record.committed_at:
        document["committed_at"] = record.committed_at.isoformat()
    folder = path.parent.resolve()
    document["jobs"] = [
        {**_without_blanks(asdict(job)), "log": job.log and job.log.resolve().relative_to(folder).as_posix()}
        for job in record.jobs
    ]
    _fit_failed_tests([job["tested"]["suite"] for job in document["jobs"] if job.get("tested", {}).get("suite")])
    _fit_versions(document["jobs"])
    with replacing(path) as partial:
        partial.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def _fit_failed_tests(suites: list[dict[str, Any]]) -> None:
    """Shorten the lists of failed tests, so that the record can be read. Each suite's digest still covers them all."""
    failing = [suite for suite in suites if suite["failures"]]
    for suite in failing:
        room = _MOST_BYTES_OF_FAILED_TESTS // len(failing)
        sizes = itertools.accumulate(len(json.dumps(failure, indent=8)) for failure in suite["failures"])
        suite["failures"] = suite["failures"][: sum(size <= room for size in sizes)]


def _fit_versions(jobs: list[dict[str, Any]]) -> None:
    """Leave out the lists of versions that a huge record has no room for, those of failed attempts last."""
    ordered = sorted(jobs, key=lambda job: job["conclusion"] not in FAILED)
    parts = [job[key] for job in ordered for key in ("built", "tested") if key in job]
    sizes = itertools.accumulate(len(json.dumps(part["versions"], indent=5)) for part in parts)
    for part, size in zip(parts, sizes, strict=True):
        if size > _MOST_BYTES_OF_VERSIONS:
            part["versions"] = {}


def _without_blanks(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a key with two values. JSON keeps the last, which could drop a failure unseen."""
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values and values[key] != value:
            raise ValueError(f"the key {key!r:.60} appears twice in one object, with different values")
        values[key] = value
    return values


def _read_time(fields: Fields, key: str) -> datetime | None:
    text = fields.get(key, str)
    try:
        return None if text is None else parse_time(text)
    except ValueError:
        fields.fail(key, f"{text!r:.60} is not a time such as 2027-01-31T12:00:00Z")


def _read_job(entry: Fields, folder: Path | None, numberings: Mapping[str, _Numbering]) -> Job:
    # An unknown key is ignored, and a job whose "Log" went unread would pass for a flake.
    entry.rename_keys(_JOB_KEYS)
    name = _clean_name(entry.require("name", str))
    if not name.strip():
        entry.fail("name", "is empty")
    conclusion = entry.choice("conclusion", CONCLUSIONS + _UNFINISHED) or entry.require("conclusion", str)
    attempt = entry.get("attempt", int)
    if attempt is not None and attempt < 1:
        entry.fail("attempt", "counts from 1")
    return Job(
        name=name,
        conclusion=Conclusion.PENDING if conclusion in _UNFINISHED else Conclusion(conclusion),
        attempt=numberings[name].take(attempt),
        log=folder and _read_log_path(entry, folder),
        needs=entry.strings("needs", _clean_name),
        url=entry.get("url", str),
        axes=_read_axes(entry.table("axes")),
        proof=entry.choice("proof", PROOFS),
        step=(step := entry.get("step", str)) and step.lower(),
        reason=entry.get("reason", str),
        optional=bool(entry.get("optional", bool)),
        wheel=entry.get("wheel", str),
        wheel_sha256=_read_hash(entry, "wheel_sha256"),
        stand_ins=entry.strings("stand_ins"),
        settings=_read_settings(entry.table("settings")),
        reproduce=entry.get("reproduce", str),
        release_proof=entry.choice("release_proof", PROOFS[1:]),
        release_stand_ins=bool(entry.get("release_stand_ins", bool)),
        built=_read_built(entry.table("built")) if "built" in entry else None,
        tested=_read_tested(entry.table("tested")) if "tested" in entry else None,
        warnings=entry.strings("warnings"),
        timing=_read_timing(entry.table("timing")) if "timing" in entry else None,
    )


def _read_timing(table: Fields) -> Timing:
    table.ignore_key_case()
    seconds = table.table("seconds")
    seconds.ignore_key_case()
    return Timing(
        build=table.get("build", str),
        seconds={step: seconds.amount(step) for step in seconds if step in seconds},
        reused=table.strings("reused", str.lower),
        objects=_read_counts(table.table("objects"), Objects) if "objects" in table else None,
        progress=_read_counts(table.table("progress"), Progress) if "progress" in table else None,
    )


def _read_counts(table: Fields, kind: type[Counts]) -> Counts:
    table.rename_keys(respelling(kind.__dataclass_fields__))
    return kind(**{key: int(table.amount(key, whole=True)) for key in kind.__dataclass_fields__ if key in table})


def _read_built(table: Fields) -> Built:
    table.rename_keys(respelling(Built.__dataclass_fields__))
    return Built(
        commit=_read_hash(table, "commit"),
        dirty=bool(table.get("dirty", bool)),
        settings=table.table("settings").flattened(),
        sdist=table.get("sdist", str),
        sdist_sha256=_read_hash(table, "sdist_sha256"),
        sdist_contents=_read_hash(table, "sdist_contents"),
        versions=table.table("versions").flattened(),
    )


def _read_tested(table: Fields) -> Tested:
    table.rename_keys(respelling(Tested.__dataclass_fields__))
    return Tested(
        smoke=table.get("smoke", str),
        smoke_sha256=_read_hash(table, "smoke_sha256"),
        requires=table.strings("requires"),
        settings=table.table("settings").flattened(),
        passed=table.get("passed", int),
        tests=table.sequence("tests"),
        suite=_read_suite(table.table("suite")) if "suite" in table else None,
        versions=table.table("versions").flattened(),
    )


def _read_suite(table: Fields) -> Suite:
    table.rename_keys(respelling(Suite.__dataclass_fields__))
    failures = tuple(
        FailedTest(
            test=entry.require("test", str),
            errors=entry.sequence("errors"),
            detail=entry.sequence("detail"),
            places=entry.sequence("places"),
            digest=entry.require("digest", str),
        )
        for entry in table.tables("failures")
    )
    return Suite(
        passed=table.get("passed", int) or 0,
        failed=max(table.get("failed", int) or 0, len(failures)),
        skipped=table.get("skipped", int) or 0,
        stopped_early=bool(table.get("stopped_early", bool)),
        problem=table.get("problem", str),
        failures=failures,
        digest=table.get("digest", str),
    )


def _clean_name(name: str) -> str:
    cell = parse_cell_id(name)
    return cell.id if cell else name


def _read_hash(fields: Fields, key: str) -> str | None:
    text = fields.get(key, str)
    return text.strip().lower() if text and re.fullmatch(r"\s*[0-9A-Fa-f]+\s*", text) else text


def _read_axes(table: Fields) -> dict[str, str]:
    """Read a job's axes in the matrix's spelling. Values that it does not know, such as macos, are allowed."""
    table.ignore_key_case()
    axes = {axis: table.require(axis, str) for axis in table if axis in table}
    for axis in axes.keys() & AXES.keys():
        try:
            refuse_lost_zero(axes[axis])
        except ValueError as error:
            table.fail(axis, str(error))
        axes[axis] = axes[axis].strip().lower()
        with contextlib.suppress(ValueError):
            axes[axis] = AXES[axis](axes[axis])
    return axes


def _read_settings(table: Fields) -> dict[str, str]:
    table.ignore_key_case()
    table.rename_keys(_SETTINGS_KEYS)
    settings = {key: table.require(key, str) for key in table if key in table}
    return {key: text.lower() if key in _KEYWORD_SETTINGS else text for key, text in settings.items()}


def _read_log_path(entry: Fields, folder: Path) -> Path | None:
    text = entry.get("log", str)
    if text is None:
        return None
    try:
        log = (folder / text.replace("\\", "/")).resolve()
        leaves_folder = bool(PureWindowsPath(text).anchor) or not log.is_relative_to(folder)
        exists = not leaves_folder and log.is_file()
    except (OSError, RuntimeError, ValueError) as error:
        entry.fail("log", f"{text!r:.200} is not a usable path: {error}")
    if leaves_folder:
        entry.fail("log", f"{text!r} leaves the record's folder; give a path inside it")
    if not exists:
        # A job with no log is a suspected flake, so a lost file must not pass for one.
        entry.fail("log", f"{text!r} is not a file; put the log there, or write null if the job left none")
    return log
