"""Remembers what a preprocessor's run came to, for as long as it would find the same files.

The tracer lists each path that the preprocessor tried. So a header that appears counts as a change, which it does not
in ccache's direct mode.
"""

import functools
import hashlib
import json
import os
import re
import stat
from collections.abc import Sequence
from typing import Any

from wheelkiln.wrappers.settings import Settings
from wheelkiln.wrappers.store import fetch, keep

VARIABLE = "WHEELKILN_LOOKUPS"  # names the file to which tracing.c adds them
_OPENED = "R"
_UNKNOWN = "?"
_MARKS = {"build": "\0b", "cache": "\0c"}  # stand for folders, and no path can hold them
_GCC_VARIABLES = re.compile(
    r"CPATH|\w+_INCLUDE_PATH|GCC_\w+|COMPILER_PATH|\w*DEPENDENCIES\w*|SOURCE_DATE_EPOCH|LANG|LC_\w+"
)
_UNSEEN_INPUT = re.compile(r"(?:^|,)(?:@|-M|-B|--?specs|-wrapper|-fplugin|-fmodule|-$)")  # or output
_FILE_TIME = re.compile(rb":\d\d:\d\d \d{4}")  # from __TIMESTAMP__


def recall(settings: Settings, command: Sequence[str], context: object = None) -> Any:
    """What was remembered for a command, or None."""
    if not (files := fetch(settings, _key(settings, command, context))):
        return None
    for record, state in json.loads(files["lookups"]).items():
        path = record[1:].replace(_MARKS["build"], settings.build).replace(_MARKS["cache"], settings.cache)
        if state_of(path, record[0] == _OPENED, settings.cache)[0] != state:
            return None
    return json.loads(files["outcome"])


def remember(
    settings: Settings, command: Sequence[str], trace: str, text: bytes, outcome: object, context: object
) -> None:
    """Keep an outcome, unless more than the files in `trace` may have decided `text`."""
    if any(map(_UNSEEN_INPUT.search, command)) or "SOURCE_DATE_EPOCH" not in os.environ:
        return
    if os.fsencode(settings.cache) in text or _FILE_TIME.search(text) or not os.path.exists(trace):
        return
    with open(trace, "rb") as file:
        start, *records = dict.fromkeys(os.fsdecode(file.read()).split("\0")[:-1])
    is_folder = functools.cache(os.path.isdir)

    def shortened(record: str) -> str:
        """Most paths are tried in vain, and one missing folder accounts for thousands of them."""
        while record[0] != _OPENED and (parent := record.rpartition("/")[0])[1:] and not is_folder(parent[1:]):
            record = parent
        return record

    lookups = {}
    for record in dict.fromkeys(map(shortened, records)):
        if not record.startswith(("/dev/", "/proc/", "/sys/"), 1):
            state, changed = state_of(record[1:], record[0] == _OPENED, settings.cache)
            if state == _UNKNOWN or changed >= int(start):
                return
            lookups[record.replace(settings.build, _MARKS["build"]).replace(settings.cache, _MARKS["cache"])] = state
    if any(record[0] == _OPENED for record in lookups):  # else the preprocessor ran without the tracer
        files = {"lookups": json.dumps(lookups).encode(), "outcome": json.dumps(outcome).encode()}
        keep(settings, _key(settings, command, context), files)


def start_trace(trace: str) -> None:
    """Make the tracer's file. It starts with the time, by the clock that stamps files."""
    with open(trace, "wb") as file:
        file.write(b"%d\0" % os.fstat(file.fileno()).st_mtime_ns)


def state_of(path: str, is_read: bool, cache: str) -> tuple[str, int]:
    """A file's hash if it is read, else only its kind; and when it last changed."""
    try:
        status = os.stat(path)
    except OSError:
        return _UNKNOWN if is_read else "absent", 0
    if not (is_read and stat.S_ISREG(status.st_mode)):
        return f"kind {stat.S_IFMT(status.st_mode)}", 0 if stat.S_ISDIR(status.st_mode) else status.st_mtime_ns
    digest, real_path = hash_file(path, status)
    # The audit must see the compiler itself read a file of the host.
    return digest if real_path.startswith(cache + "/") else _UNKNOWN, status.st_mtime_ns


def hash_file(path: str, status: os.stat_result) -> tuple[str, str]:
    """A file's hash and its real path. It is read again only if its status has changed."""
    return _read(path, status.st_ino, status.st_ctime_ns)


@functools.cache
def _read(path: str, *version: int) -> tuple[str, str]:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest(), os.readlink(f"/proc/self/fd/{file.fileno()}")


def _key(settings: Settings, command: Sequence[str], context: object) -> str:
    variables = sorted(f"{name}={value}" for name, value in os.environ.items() if _GCC_VARIABLES.fullmatch(name))
    words = map(settings.portable, [os.getcwd(), *variables, *command])
    return settings.key("lookups", settings.cell, context, *words)
