"""A program that waits for its input to close, and then kills every process that has a variable: watchdog.py NAME

The input closes however wheelkiln ends, also by SIGKILL. The variable reaches even a daemon in a session of its own.
"""

import os
import signal
import sys
from pathlib import Path


def _marked(name: str) -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"\0{name}=".encode() in b"\0" + (process / "environ").read_bytes():
                found.append(int(process.name))
        except OSError:  # it has ended, or is another user's
            continue
    return found


def _main(name: str) -> None:
    sys.stdin.buffer.read()
    for _ in range(100):  # until none is left that was being started meanwhile
        if not (pids := _marked(name)):
            return
        for pid in pids:
            try:
                os.killpg(os.getpgid(pid), signal.SIGKILL)
            except OSError:
                continue


if __name__ == "__main__":
    _main(sys.argv[1])
