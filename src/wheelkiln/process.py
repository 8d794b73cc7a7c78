"""The one gateway to other programs, and the log that their output goes to."""

import contextlib
import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from wheelkiln.errors import CommandError, CommandTimeoutError, StepError

Command = Sequence[str | Path]

progress = logging.getLogger("wheelkiln")

_HEARTBEAT_SECONDS = 15
_DRAIN_SECONDS = 5


class Log:
    """A log file. wheelkiln's own lines start with `[wheelkiln]`, which `explain` understands."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._latest_output = ""
        self._line_is_open = False

    def step(self, name: str) -> None:
        self._say(f"step: {name}")

    def note(self, text: str) -> None:
        self._say(f"note: {text}")

    def announce(self, text: str) -> None:
        """A note that the person who waits sees too."""
        self.note(text)
        progress.info("  %s", text)

    def warning(self, text: str) -> None:
        self._say(f"warning: {text}")
        progress.warning("  warning: %s", text)

    def error(self, text: str) -> None:
        self._say(f"error: {text}")

    def run(
        self, command: Command, *, env: Mapping[str, str], cwd: Path, timeout: float = 3600, quiet: bool = False
    ) -> None:
        """Run a program to its end. Whatever it started is stopped with it, also on Ctrl-C."""
        arguments = [str(part) for part in command]
        self._say(f"$ {shlex.join(arguments)}")
        self._latest_output = ""
        try:
            process = subprocess.Popen(
                arguments,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if quiet else subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise StepError(f"cannot run {arguments[0]}: {error.strerror}") from error
        reader = threading.Thread(target=self._copy_output, args=(process.stdout,), daemon=True)
        try:
            reader.start()
            status = self._wait(process, timeout)
        except KeyboardInterrupt:
            _interrupt(process)
            raise
        finally:
            _kill_tree(process)
            reader.join(_DRAIN_SECONDS)
        if status is None:
            self._say(f"timed out after {timeout:.0f} s")
            raise CommandTimeoutError(f"timed out after {timeout:.0f} s")
        if status != 0:
            self._say(_describe_ending(status))
            raise CommandError(_describe_ending(status))

    def _wait(self, process: "subprocess.Popen[bytes]", timeout: float) -> int | None:
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < timeout:
            if elapsed >= _HEARTBEAT_SECONDS:
                progress.info("  %4.0f s  %s", elapsed, self._latest_output or "still running")
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(min(_HEARTBEAT_SECONDS, timeout - elapsed))
        return None

    def _copy_output(self, pipe: IO[bytes] | None) -> None:
        if pipe is None:
            return
        with pipe:
            while chunk := pipe.read(65536):
                with contextlib.suppress(OSError):  # on a full disk, keep reading so that the program can end
                    self._append(chunk)
                if lines := chunk.strip().splitlines():
                    self._latest_output = lines[-1].decode(errors="replace").strip()[:100]

    def _say(self, text: str) -> None:
        start = "\n" if self._line_is_open else ""
        self._append(f"{start}[wheelkiln] {' '.join(text.splitlines())}\n".encode(errors="replace"))

    def _append(self, data: bytes) -> None:
        with self.path.open("ab") as file:
            file.write(data)
        self._line_is_open = not data.endswith(b"\n")


def capture(command: Command, *, env: Mapping[str, str], cwd: Path) -> str:
    """The standard output of a short query. Raises StepError with the program's own words."""
    try:
        done = subprocess.run(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise StepError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise StepError(done.stderr.decode(errors="replace").strip() or _describe_ending(done.returncode))
    return os.fsdecode(done.stdout)


def _interrupt(process: "subprocess.Popen[bytes]") -> None:
    """Let a program clean up after itself, such as by removing its container."""
    if sys.platform != "win32":  # where the console has already told it
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_DRAIN_SECONDS)


def _kill_tree(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            if process.poll() is None:
                subprocess.run(["taskkill", "/f", "/t", "/pid", str(process.pid)], capture_output=True, check=False)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _describe_ending(status: int) -> str:
    if -status in set(signal.Signals):
        return f"killed by signal {signal.Signals(-status).name}"
    return f"exit status {status}"
