"""A POSIX session, which holds a program and all that it starts. job.py is its twin for Windows."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

assert sys.platform != "win32"


class Group:
    """Start the program in a new session, and then `adopt` it."""

    creation_flags = 0

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self._leader: int | None = None

    def adopt(self, process: "subprocess.Popen[bytes]") -> None:
        self._leader = process.pid

    def interrupt(self) -> None:
        self._send(signal.SIGINT)

    def kill(self) -> None:
        """Kill the program, and then the other groups of its session: ninja gives each compiler its own."""
        self._send(signal.SIGKILL)
        killed: set[int] = set()
        while groups := self._groups() - killed:
            killed |= groups
            for group in groups:
                _signal_group(group, signal.SIGKILL)

    def _groups(self) -> set[int]:
        found = set()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):  # it has ended
                if os.getsid(int(process.name)) == self._leader:
                    found.add(os.getpgid(int(process.name)))
        return found

    def _send(self, number: int) -> None:
        if self._leader is not None:
            _signal_group(self._leader, number)


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
