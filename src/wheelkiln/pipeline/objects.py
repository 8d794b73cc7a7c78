"""Counts the object files of a compile, says how far it is, and notes in the cache what the next run should know."""

import contextlib
import hashlib
import json
import os
import re
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.atomic import replacing
from wheelkiln.durations import describe_duration
from wheelkiln.matrix.plan import Plan
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.record import Objects, Progress
from wheelkiln.release.provenance import recorded_settings
from wheelkiln.toolchain.cache import Cache

# Counters of ccache's `stats_log`, and of nvcc's wrapper. Links, -E calls and failures have others.
_COUNTERS = {
    b"preprocessed_cache_hit": "files_reused",
    b"cache_miss": "files_compiled",
    b"recache": "files_compiled",  # under --no-cache
    b"stage_hit": "stages_reused",
    b"stage_miss": "stages_compiled",
}
_NINJA_STATUS = re.compile(rb"^\[(\d{1,6})/(\d{1,6})\] ", re.MULTILINE)
_LOG_TAIL_BYTES = 1 << 20
_MOST_IN_A_NOTE = 10**9


def count_objects(log: Path) -> Objects | None:
    """Count what a build's `objects.log` shows as finished. None if no compiler has written one."""
    try:
        lines = log.read_bytes().splitlines()
    except FileNotFoundError:
        return None
    return Objects(**Counter(_COUNTERS[line] for line in lines if line in _COUNTERS))


class Note:
    """A few numbers that lie among the cached objects, and travel with them. A lost or damaged note is empty."""

    def __init__(self, cache: Cache, *subject: object) -> None:
        name = hashlib.sha256(os.fsencode(repr(subject))).hexdigest()[:32]
        self._file = cache.objects / "stages" / "notes" / f"{name}.json"

    def read(self) -> dict[str, float]:
        try:
            numbers = json.loads(self._file.read_bytes())
            return {name: number for name, number in numbers.items() if 0 < number <= _MOST_IN_A_NOTE}
        except (OSError, ValueError, TypeError, AttributeError):
            return {}

    def update(self, **numbers: float) -> None:
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._file) as partial:
                partial.write_text(json.dumps(self.read() | numbers), encoding="utf-8")

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self._file.unlink()


@dataclass(kw_only=True)
class Meter:
    """Follows one compile. `last_run` has the build's number of `files`, and its `pace` in seconds a compiled file."""

    objects_log: Path
    output: Path
    last_run: Note
    sources: int  # in the project, which need not all be compiled
    jobs: int

    def __post_init__(self) -> None:
        self.objects_log.unlink(missing_ok=True)  # what provisioning compiled is not the project's
        self._start, self._known = time.monotonic(), self.last_run.read()

    def status(self) -> str:
        """Say how far the compile is, or nothing if that is unknown."""
        done, total = count_objects(self.objects_log), int(self._known.get("files", 0))
        if done is None or not (done.files or done.stages):
            return self._ninja_status()
        stages = f" and {done.stages:,} of nvcc's stages" if done.stages else ""
        if done.files > total or not total:
            known = self._ninja_status() or f"the project has {self.sources:,} sources"
            return f"{done.files:,} files{stages} done; {known}"
        left = self._seconds_left(done, total)
        estimate = f"; about {describe_duration(left)} left at that run's pace" if left >= 1 else ""
        return f"{done.files:,} of the last run's {total:,} files{stages} done{estimate}"

    def stop(self, *, is_complete: bool) -> Objects | None:
        done = count_objects(self.objects_log)
        if done and done.files:
            learnt: dict[str, float] = {"files": done.files} if is_complete else {}
            if done.files_compiled >= min(done.files / 2, 2 * self.jobs):  # fewer are mostly overhead, on idle cores
                learnt["pace"] = (time.monotonic() - self._start) / done.files_compiled
            self.last_run.update(**learnt)
        return done

    def _seconds_left(self, done: Objects, total: int) -> float:
        """Count down from the last run's time, within what the files that are left can take at its pace."""
        pace, left = self._known.get("pace", 0), total - done.files
        by_the_clock = (total - done.files_reused) * pace - (time.monotonic() - self._start)
        return min(max(by_the_clock, (left - self.jobs) * pace), left * pace)

    def _ninja_status(self) -> str:
        with self.output.open("rb") as file:
            file.seek(max(0, self.output.stat().st_size - _LOG_TAIL_BYTES))
            found = _NINJA_STATUS.findall(file.read())
        return "ninja is at step {:,} of {:,}".format(*map(int, found[-1])) if found else ""


def progress_note(cache: Cache, plan: Plan, snapshot: Snapshot) -> Note:
    """The note of the commands that do the same work. One commit may be built with other settings, or a new nightly."""
    project = plan.config.source.relative_to(snapshot.original).as_posix()
    builds = [(build.id, build.target.nightly, recorded_settings(plan, build)) for build in plan.builds]
    return Note(cache, snapshot.files_digest, snapshot.commit, project, builds)


def note_progress(builds: Iterable[Objects], earlier: Note) -> Progress:
    """Sum up the builds of a command that the deadline stopped, and keep the best sum for the next such command."""
    reused = compiled = 0
    for objects in builds:
        reused += objects.files_reused + objects.stages_reused
        compiled += objects.files_compiled + objects.stages_compiled
    progress = Progress(reused=reused, compiled=compiled, before=int(earlier.read().get("done", 0)))
    earlier.update(done=max(progress.done, progress.before))
    return progress
