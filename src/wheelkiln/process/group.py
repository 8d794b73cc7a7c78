"""A POSIX process group, which holds a program and all that it starts. job.py is its twin for Windows."""

import contextlib
import os
import signal
import subprocess
import sys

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
        self._send(signal.SIGKILL)

    def _send(self, number: int) -> None:
        if self._leader is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader, number)
