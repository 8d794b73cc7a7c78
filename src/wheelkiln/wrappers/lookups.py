"""Remembers what a preprocessor's run came to, for as long as it would find the same files.

The tracer lists each path that the preprocessor tried. So a header that appears counts as a change, which it does not
in ccache's direct mode.
"""

import codecs
import functools
import hashlib
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from wheelkiln.wrappers.settings import Settings
from wheelkiln.wrappers.store import fetch, keep

VARIABLE = "WHEELKILN_LOOKUPS"  # names the file to which tracing.c adds them
_OPENED = "R"
_UNKNOWN = "?"
_BUILD, _CACHE = "\0b", "\0c"  # stand for the folders that differ between builds; no path can hold them
_HAS_MARK = "+"  # starts the hash of a file with a byte order mark, which gcc drops
_NO_FILES = ("/dev/", "/proc/", "/sys/")
_GCC_VARIABLES = re.compile(
    r"CPATH|\w+_INCLUDE_PATH|GCC_\w+|COMPILER_PATH|\w*DEPENDENCIES\w*|SOURCE_DATE_EPOCH|LANG|LC_\w+"
)
_UNSEEN_INPUT = re.compile(r"(?:^|,)(?:@|-M|-B|--?specs|-wrapper|-fplugin|-fmodule|-$)")  # or output
_FILE_TIME = re.compile(rb":\d\d:\d\d \d{4}")  # from __TIMESTAMP__
_COMPARES_TIMES = re.compile(rb"GCC\s+dependency")


class _State(NamedTuple):
    text: str
    changed: int = 0  # in nanoseconds
    identity: object = None  # by which gcc tells it from what other paths lead to


def recall(settings: Settings, command: Sequence[str], context: object = None) -> Any:
    """What was remembered for a command, or None."""
    for key in _keys(settings, command, context):
        if files := fetch(settings, key):
            lookups = json.loads(files["lookups"])
            records = (record.replace(_BUILD, settings.build).replace(_CACHE, settings.cache) for record in lookups)
            if all(now == then for (now, _), then in zip(_states(records, settings), lookups.values(), strict=True)):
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
    with open(trace, "rb") as file:
        start, *records = dict.fromkeys(os.fsdecode(file.read()).split("\0")[:-1])
    is_folder = functools.cache(os.path.isdir)

    def shortened(record: str) -> str:
        """Most paths are tried in vain, and one missing folder accounts for thousands of them."""
        while record[0] != _OPENED and (parent := record.rpartition("/")[0])[1:] and not is_folder(parent[1:]):
            record = parent
        return record

    records = [each for each in dict.fromkeys(map(shortened, records)) if not each.startswith(_NO_FILES, 1)]
    lookups = {}
    for record, (state, changed) in zip(records, _states(records, settings), strict=True):
        if state == _UNKNOWN or changed >= int(start):
            return
        lookups[_marked(record, settings)] = state
    if any(record[0] == _OPENED for record in lookups):  # else the preprocessor ran without the tracer
        files = {"lookups": json.dumps(lookups).encode(), "outcome": json.dumps(outcome).encode()}
        for key in _keys(settings, command, context):
            keep(settings, key, files)


def start_trace(trace: str) -> None:
    """Make the tracer's file. It starts with the time, by the clock that stamps files."""
    with open(trace, "wb") as file:
        file.write(b"%d\0" % os.fstat(file.fileno()).st_mtime_ns)


def _states(records: Iterable[str], settings: Settings) -> Iterator[tuple[str, int]]:
    """The state of each record's path, with the first record that gcc takes for the same; and when it last changed."""
    first: dict[object, int] = {}
    for number, record in enumerate(records):
        state, changed, identity = _state_of(record[1:], record[0] == _OPENED, settings)
        twin = first.setdefault(identity, number) if identity else number
        yield state if twin == number else f"{state} as {twin}", changed


def _state_of(path: str, is_read: bool, settings: Settings) -> _State:
    """A file's hash if it is read, else its real path. Of anything else, only the kind."""
    try:
        status = os.stat(path)
    except OSError:
        return _State(_UNKNOWN if is_read else "absent")
    if stat.S_ISDIR(status.st_mode):  # gcc searches a folder once, under whichever name comes first
        return _State("folder", 0, (status.st_dev, status.st_ino))
    if not stat.S_ISREG(status.st_mode):
        return _State(f"kind {stat.S_IFMT(status.st_mode)}", status.st_mtime_ns)
    if not is_read:
        return _State(settings.portable(_real_path(path)), status.st_mtime_ns)
    if not _real_path(path).startswith(settings.cache + "/"):  # the audit must see the compiler itself read it
        return _State(_UNKNOWN)
    digest, compares_times = _read(path, status.st_ino, status.st_ctime_ns)
    # Under `#pragma once`, files are one if they have the same text and were written in the same second.
    identity = digest.removeprefix(_HAS_MARK), status.st_mtime_ns // 10**9
    return _State(_UNKNOWN) if compares_times else _State(digest, status.st_mtime_ns, identity)


def hash_file(path: str, status: os.stat_result) -> str:
    """A file's hash. It is read again only if its status has changed."""
    return _read(path, status.st_ino, status.st_ctime_ns)[0]


@functools.cache
def _read(path: str, *version: int) -> tuple[str, bool]:
    """A file's hash, and whether it has the pragma that compares its time with another's."""
    with open(path, "rb") as file:
        text = (content := file.read()).removeprefix(codecs.BOM_UTF8)
    digest = (_HAS_MARK if len(text) < len(content) else "") + hashlib.sha256(text).hexdigest()
    return digest, bool(_COMPARES_TIMES.search(text))


def _real_path(path: str) -> str:
    """Ask the kernel, since os.path.realpath makes a call for each folder on the way."""
    file = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{file}")
    finally:
        os.close(file)


def _marked(text: str, settings: Settings) -> str:
    return text.replace(settings.build, _BUILD).replace(settings.cache, _CACHE)


def _keys(settings: Settings, command: Sequence[str], context: object) -> list[str]:
    """The key of this cell's last run, and that of the last run of any cell."""
    variables = sorted(f"{name}={value}" for name, value in os.environ.items() if _GCC_VARIABLES.fullmatch(name))
    words = [_marked(word, settings) for word in (os.getcwd(), *variables, *command)]
    return [settings.key("lookups", cell, context, *words) for cell in (settings.cell, None)]
