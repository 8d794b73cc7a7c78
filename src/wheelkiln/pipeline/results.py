"""The results of steps that passed, kept under a hash of everything that went into them."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import wheelkiln
from wheelkiln.digest import sha256_of
from wheelkiln.pipeline.engines.engine import BuildEnvironment
from wheelkiln.record import Objects, Proof, Suite
from wheelkiln.toolchain.cache import Cache, Usage
from wheelkiln.toolchain.files import remove_tree
from wheelkiln.toolchain.host import describe_host
from wheelkiln.toolchain.tracing import describe_use
from wheelkiln.toolchain.uv import resolve

MOST_LOG_BYTES = 16 << 20


@dataclass(frozen=True, kw_only=True)
class Result:
    """What the steps of a build or a cell have given so far."""

    proof: Proof | None = None
    wheel: Path | None = None
    sdist: Path | None = None
    warnings: tuple[str, ...] = ()
    tests_passed: int | None = None
    suite: Suite | None = None
    environment: BuildEnvironment | None = None  # is not kept
    host_files: tuple[Path, ...] = ()  # that went into the wheel, for the audit
    reason: str | None = None  # why the cell got no further
    # Only in a result that is kept or found:
    stand_ins: tuple[str, ...] = ()
    versions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # as in AttemptLog
    objects: Objects | None = None
    log: Path | None = None
    log_start: int = 0  # what lies before it is of earlier steps


def result_key(*inputs: object) -> str:
    """Hash the repr of some inputs, together with wheelkiln's own code, its dependencies and the host."""
    return hashlib.sha256(os.fsencode(repr((_own_code(), describe_host(), inputs)))).hexdigest()[:32]


def find_result(cache: Cache, key: str, work: Path) -> Result | None:
    """A result whose toolchains and packages are still the ones that would be used. Its files are put in `work`."""
    folder = cache.objects / "results" / key
    try:
        kept = json.loads((folder / "result.json").read_bytes())
        if not all(sha256_of(folder / name) == digest for name, digest in kept["files"].items()):
            return None
        entries = {cache.root / "tools" / name: stamp for name, stamp in kept["entries"].items()}
        if not all(cache.store.current_stamp(entry) == stamp for entry, stamp in entries.items()):
            return None
        if any(describe_use(record) != state for record, state in kept["host_files"].items()):
            return None
        for question, changes in kept["resolutions"]:
            resolution = resolve(cache, tuple(question))
            if resolution is None or list(resolution.changes) != changes:
                return None
        for used in (folder, *entries):
            os.utime(used)
        made = [shutil.copyfile(folder / name, work / name) for name in kept["files"] if name != "log.txt"]
        return Result(
            proof=kept["proof"] and Proof(kept["proof"]),
            stand_ins=tuple(kept["stand_ins"]),
            versions=dict(kept["versions"]),
            warnings=tuple(kept["warnings"]),
            tests_passed=kept["tests_passed"],
            suite=kept["suite"] and Suite(**kept["suite"] | {"failures": ()}),
            objects=kept["objects"] and Objects(**kept["objects"]),
            log=shutil.copyfile(folder / "log.txt", work / f"{key}.txt"),
            wheel=next((file for file in made if file.suffix == ".whl"), None),
            sdist=next((file for file in made if file.suffix == ".gz"), None),
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # absent or damaged
        return None


def keep_result(cache: Cache, key: str, result: Result, used: Usage) -> None:
    if used.untracked or not result.log:
        return
    # A full disk, or another run that has just kept the same result, costs only time.
    with contextlib.suppress(OSError), cache.workspace() as work:
        folder = work / "result"
        folder.mkdir()
        _copy_log(result.log, result.log_start, folder / "log.txt")
        for made in filter(None, (result.wheel, result.sdist)):
            shutil.copyfile(made, folder / made.name)
        kept = {
            "proof": result.proof,
            "stand_ins": result.stand_ins,
            "versions": result.versions,
            "warnings": result.warnings,
            "tests_passed": result.tests_passed,
            "suite": result.suite and asdict(result.suite),
            "objects": result.objects and asdict(result.objects),
            "files": {file.name: sha256_of(file) for file in folder.iterdir()},
            "entries": used.entries,
            "host_files": used.files,
            "resolutions": list(used.resolutions.items()),
        }
        (folder / "result.json").write_text(json.dumps(kept), encoding="utf-8")
        forget_result(cache, key)
        shutil.move(folder, cache.objects / "results" / key)  # to another disk it copies, and half a copy is not found


def forget_result(cache: Cache, key: str) -> None:
    with contextlib.suppress(OSError):
        remove_tree(cache.objects / "results" / key)


def _copy_log(log: Path, start: int, copy: Path) -> None:
    """Copy a log from `start` on, or only the two ends of a long one."""
    with log.open("rb") as source, copy.open("wb") as target:
        source.seek(start)
        if (excess := log.stat().st_size - start - MOST_LOG_BYTES) > 0:
            target.write(source.read(MOST_LOG_BYTES // 2))
            target.write(f"\n[wheelkiln] note: {excess:,} bytes of this log were not kept\n".encode())
            source.seek(excess, os.SEEK_CUR)
        shutil.copyfileobj(source, target)


@functools.cache
def _own_code() -> str:
    digest = hashlib.sha256(sys.version.encode())
    for file in sorted(Path(wheelkiln.__file__).parent.rglob("*")):
        if file.suffix in (".py", ".toml", ".c", ".cpp"):
            digest.update(file.read_bytes())
    installed = sorted(
        package.name for folder in filter(None, sys.path) for package in Path(folder).glob("*.dist-info")
    )
    digest.update(os.fsencode(repr(installed)))
    return digest.hexdigest()
