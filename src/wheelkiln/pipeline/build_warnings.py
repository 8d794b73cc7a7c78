"""Reads what a project's own build script warned of from the log, which is all that every engine gives."""

import re
from collections.abc import Iterator
from pathlib import Path

from wheelkiln.pipeline.engines.build_watcher import WARNING_MARK

_MOST = 10
_LONGEST = 500
_CMAKE = re.compile(r"CMake Warning at (?![/\\]|\w:|\.\.)[^:]+:\d+ \(message\):")  # by a file of the project's


def read_build_warnings(log: Path, start: int, folder: Path) -> tuple[str, ...]:
    """The warnings from `start` on, without `folder` in their paths."""
    own = re.compile(re.escape(str(folder)) + r"[/\\]")
    texts = list(dict.fromkeys(own.sub("", text)[:_LONGEST] for text in _warnings_in(log, start)))
    more = [f"The build script gave {len(texts) - _MOST} more warnings; see the log."] if texts[_MOST:] else []
    return *(f"The build script warns: {text}" for text in texts[:_MOST]), *more


def _warnings_in(log: Path, start: int) -> Iterator[str]:
    of_cmake: str | None = None
    with log.open(encoding="utf-8", errors="replace") as file:
        file.seek(start)
        for line in iter(lambda: file.readline(1 << 16), ""):
            if of_cmake is not None and line[0].isspace():
                of_cmake = " ".join(f"{of_cmake} {line}".split())[:_LONGEST]
                continue
            if of_cmake:
                yield of_cmake
            of_cmake = "" if _CMAKE.search(line) else None
            if WARNING_MARK in line:
                yield line.partition(WARNING_MARK)[2].strip()
    if of_cmake:
        yield of_cmake
