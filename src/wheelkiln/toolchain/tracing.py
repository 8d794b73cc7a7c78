"""Finds the files outside the checkout and the toolchains that a build or a smoke test used, and sees them change.

tracing.c is preloaded into every program of the step. It also sees a file that was looked for and not found, such as
a header that would shadow another if it appeared.
"""

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from wheelkiln.digest import sha256_of
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.gcc import provide_gcc
from wheelkiln.toolchain.host import project_environment

_SOURCES = [Path(__file__).with_name(name) for name in ("tracing.c", "huge_pages.c")]
_STARTED = "P"  # a traced program started
_OPENED = "R"  # a file was opened, or a folder listed
_COMPILED = "C"  # a compiler or linker opened a file outside, or an archive anywhere
_UNTRACKED = "!"  # a program used the network, or started another without the tracer
_ABSENT = "absent"


@contextlib.contextmanager
def tracing(cache: Cache, log: Log, variables: Mapping[str, str], *own_folders: Path) -> Iterator[Mapping[str, str]]:
    """The variables under which programs are traced. What they used is added to `cache.used` if the block ends well."""
    # The loader splits LD_PRELOAD at spaces, which the cache's path may hold.
    with _provide_tracer(cache, log).open("rb") as tracer, cache.workspace() as work:
        trace = work / "trace"
        trace.touch()
        start = trace.stat().st_ctime_ns
        preload = f"/proc/{Path('/proc/self').readlink()}/fd/{tracer.fileno()}"
        own = {"LD_PRELOAD": preload, "WHEELKILN_TRACE": str(trace), "WHEELKILN_TRACE_CACHE": str(cache.root)}
        yield {**own, **variables}  # with an LD_PRELOAD of the project's, nothing is traced
        records = set(os.fsdecode(trace.read_bytes()).split("\0")[:-1]) if trace.exists() else set()
    compiled = {record for record in records if record[0] == _COMPILED}
    if _STARTED in records:
        cache.used.compiled = {*(cache.used.compiled or ()), *(Path(record[1:]) for record in compiled)}
    paths = {record: Path(record[1:]) for record in records - compiled - {_STARTED, _UNTRACKED}}
    own_folders += (cache.objects / "ccache", cache.objects / "stages")
    used = [record for record, path in paths.items() if not any(map(path.is_relative_to, own_folders))]
    cache.used.files = {record: describe_use(record) for record in used} | cache.used.files  # the first state counts
    cache.used.opened |= {paths[record] for record in used if record[0] == _OPENED}
    reasons = [f"{record[1:]} changed while it ran" for record in sorted(used) if _changed_since(record, start)]
    if _STARTED not in records or _UNTRACKED in records:
        reasons.append("it used the network, or a program of it could not be traced")
    if reasons:
        cache.used.untracked = True
        log.note(f"this result will not be kept: {reasons[0]}")


def describe_use(record: str) -> str:
    """A text that differs once the path of a record has changed. Even `touch` counts."""
    status = _status_of(record)
    if isinstance(status, str):
        return status
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _status_of(record: str) -> os.stat_result | str:
    """The status of a record's path. Of a folder that was not listed, only its place matters."""
    path = Path(record[1:])
    try:
        status = path.stat()
    except OSError:
        return _ABSENT
    return os.path.realpath(path) if stat.S_ISDIR(status.st_mode) and record[0] != _OPENED else status


def _changed_since(record: str, start: int) -> bool:
    """Whether the step may have seen the path in another state than it has now."""
    status = _status_of(record)
    if isinstance(status, str):
        return status == _ABSENT and record[0] == _OPENED
    return status.st_ctime_ns >= start


def _provide_tracer(cache: Cache, log: Log) -> Path:
    def fill(folder: Path) -> None:
        programs = provide_gcc(cache, log) / "path"
        folder.mkdir()
        with cache.workspace() as work:
            command = [programs / "gcc", "-shared", "-fPIC", "-O2", "-o", folder / "tracer.so", *_SOURCES, "-ldl"]
            log.run(list(map(str, command)), env=project_environment(work, programs), cwd=work)

    return cache.entry("tracer", " ".join(map(sha256_of, _SOURCES)), fill) / "tracer.so"
