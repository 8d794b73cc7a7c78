"""Job slots, and locks on work in progress, for all compilers of a run.

Each is one byte of one file. A lock belongs to the opened file, so it ends with the last process that has it.
"""

import contextlib
import fcntl
import os
import struct
import time
from collections.abc import Iterator

from wheelkiln.wrappers.settings import Settings

_QUEUE, _FIRST_SLOT, _FIRST_KEY = 0, 1, 1 << 32
_POLL_SECONDS = 0.02


def take_slot(settings: Settings) -> int:
    """Wait for a job slot, and give the descriptor that holds it. None is given out once they are closed."""
    slot = _open(settings.locks)
    _set(slot, fcntl.F_OFD_SETLKW, fcntl.F_WRLCK, _QUEUE)  # so that only the first in line polls
    while True:
        for number in range(settings.jobs if os.fstat(slot).st_size == 0 else 0):
            with contextlib.suppress(BlockingIOError):
                _set(slot, fcntl.F_OFD_SETLK, fcntl.F_WRLCK, _FIRST_SLOT + number)
                _set(slot, fcntl.F_OFD_SETLK, fcntl.F_UNLCK, _QUEUE)
                return slot
        time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def job_slot(settings: Settings) -> Iterator[None]:
    with open(take_slot(settings), "wb"):
        yield


def close_slots(locks: str) -> bool:
    """Let no further compiler start, and say whether one still runs."""
    with open(_open(locks), "wb") as file:
        file.truncate(1)
        holder = _set(file.fileno(), fcntl.F_OFD_GETLK, fcntl.F_WRLCK, _FIRST_SLOT, _FIRST_KEY - _FIRST_SLOT)
    return holder != fcntl.F_UNLCK


def lock_key(file: int, key: str) -> None:
    """Wait until nobody else works on a key, and hold it for as long as `file` is open."""
    _set(file, fcntl.F_OFD_SETLKW, fcntl.F_WRLCK, _FIRST_KEY + int(key[:15], 16))


@contextlib.contextmanager
def working_on(settings: Settings, key: str) -> Iterator[None]:
    with open(_open(settings.locks), "wb") as file:
        lock_key(file.fileno(), key)
        yield


def _open(locks: str) -> int:
    return os.open(locks, os.O_WRONLY | os.O_CREAT, 0o666)


def _set(file: int, command: int, kind: int, start: int, length: int = 1) -> int:
    answer = fcntl.fcntl(file, command, struct.pack("hhqqi4x", kind, os.SEEK_SET, start, length, 0))
    return int(struct.unpack_from("h", answer)[0])
