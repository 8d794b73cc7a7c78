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
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

from wheelkiln.wrappers.settings import Settings
from wheelkiln.wrappers.store import fetch, keep

VARIABLE = "WHEELKILN_LOOKUPS"  # names the file to which tracing.c adds them
_OPENED = "R"
_UNKNOWN = "?"
_TEMPORARY = "\0t"
_GCC_VARIABLES = re.compile(
    r"CPATH|\w+_INCLUDE_PATH|GCC_\w+|COMPILER_PATH|\w*DEPENDENCIES\w*|SOURCE_DATE_EPOCH|LANG|LC_\w+"
)
_UNSEEN_INPUT = re.compile(r"(?:^|,)(?:@|-M|-B|--?specs|-wrapper|-fplugin|-fmodule|-$)")  # or output
_FILE_TIME = re.compile(rb":\d\d:\d\d \d{4}")  # from __TIMESTAMP__


def recall(settings: Settings, command: Sequence[str], context: object = None) -> Any:
    """What was remembered for a command, or None."""
    folders = _folders(settings)

    def is_as_before(record: str, state: str) -> bool:
        path = record[1:]
        for mark, folder in folders.items():
            path = path.replace(mark, folder)
        return state_of(path, record[0] == _OPENED, settings)[0] == state

    for key in _keys(settings, command, context):
        if (files := fetch(settings, key)) and all(starmap(is_as_before, json.loads(files["lookups"]).items())):
            return json.loads(files["outcome"])
    return None


def remember(
    settings: Settings, command: Sequence[str], trace: str, text: bytes, outcome: object, context: object
) -> None:
    """Keep an outcome, unless more than the files in `trace` may have decided `text`."""
    if any(map(_UNSEEN_INPUT.search, command)) or "SOURCE_DATE_EPOCH" not in os.environ:
        return
    if os.fsencode(settings.cache) in text or _FILE_TIME.search(text) or not os.path.exists(trace):
        return
    folders, encoded = _folders(settings), json.dumps(outcome).encode()
    temporary = os.fsencode(folders.get(_TEMPORARY, "").removeprefix(settings.build))
    if temporary and (temporary in text or temporary in encoded):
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
            state, changed = state_of(record[1:], record[0] == _OPENED, settings)
            if state == _UNKNOWN or changed >= int(start):
                return
            lookups[_marked(record, folders)] = state
    if any(record[0] == _OPENED for record in lookups):  # else the preprocessor ran without the tracer
        files = {"lookups": json.dumps(lookups).encode(), "outcome": encoded}
        for key in _keys(settings, command, context):
            keep(settings, key, files)


def start_trace(trace: str) -> None:
    """Make the tracer's file. It starts with the time, by the clock that stamps files."""
    with open(trace, "wb") as file:
        file.write(b"%d\0" % os.fstat(file.fileno()).st_mtime_ns)


def state_of(path: str, is_read: bool, settings: Settings) -> tuple[str, int]:
    """A file's hash if it is read, else its real path; and when it last changed. Of anything else, only the kind."""
    try:
        status = os.stat(path)
    except OSError:
        return _UNKNOWN if is_read else "absent", 0
    if not stat.S_ISREG(status.st_mode):
        return f"kind {stat.S_IFMT(status.st_mode)}", 0 if stat.S_ISDIR(status.st_mode) else status.st_mtime_ns
    if not is_read:
        return settings.portable(_real_path(path)), status.st_mtime_ns
    # The audit must see the compiler itself read a file of the host.
    is_own = _real_path(path).startswith(settings.cache + "/")
    return hash_file(path, status) if is_own else _UNKNOWN, status.st_mtime_ns


def hash_file(path: str, status: os.stat_result) -> str:
    """A file's hash. It is read again only if its status has changed."""
    return _hash_of(path, status.st_ino, status.st_ctime_ns)


@functools.cache
def _hash_of(path: str, *version: int) -> str:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def _real_path(path: str) -> str:
    """Ask the kernel, since os.path.realpath makes a call for each folder on the way."""
    file = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{file}")
    finally:
        os.close(file)


def _folders(settings: Settings) -> dict[str, str]:
    """The folders whose names differ between builds, innermost first, each under a mark that no path can hold."""
    temporary = re.match(re.escape(settings.temporary) + "/[^/]+", os.getcwd())
    return {**({_TEMPORARY: temporary[0]} if temporary else {}), "\0b": settings.build, "\0c": settings.cache}


def _marked(text: str, folders: Mapping[str, str]) -> str:
    for mark, folder in folders.items():
        text = text.replace(folder, mark)
    return text


def _keys(settings: Settings, command: Sequence[str], context: object) -> list[str]:
    """The key of this cell's last run, and that of the last run of any cell."""
    variables = sorted(f"{name}={value}" for name, value in os.environ.items() if _GCC_VARIABLES.fullmatch(name))
    folders = _folders(settings)
    words = [_marked(word, folders) for word in (os.getcwd(), *variables, *command)]
    return [settings.key("lookups", cell, context, *words) for cell in (settings.cell, None)]
