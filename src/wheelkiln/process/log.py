"""The log of one attempt, and the progress that the person who waits sees."""

import logging
import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

from wheelkiln.atomic import naming
from wheelkiln.durations import describe_duration
from wheelkiln.errors import CommandError, CommandTimeoutError
from wheelkiln.process.deadline import Slots, TimeLimit
from wheelkiln.process.endings import describe_ending
from wheelkiln.process.running import Command, run_program

progress = logging.getLogger("wheelkiln")

_HEARTBEAT_SECONDS = 20
_SLOWEST_HEARTBEAT_SECONDS = 300


class Log:
    """A log file. wheelkiln's own lines start with `[wheelkiln]`, which `explain` understands."""

    def __init__(self, path: Path, name: str = "") -> None:
        self.path = path
        self.status: Callable[[], str] = str  # how far the step is, to show in place of a program's latest output
        self._prefix = f"{name}: " if name else ""  # since several logs show their progress at once
        self._latest_output = ""
        self._next_heartbeat = 0.0
        self._line_is_open = False
        self._lost_output: OSError | None = None

    def step(self, name: str) -> None:
        self._say(f"step: {name}")

    def note(self, text: str) -> None:
        self._say(f"note: {text}")

    def show(self, text: str) -> None:
        """Tell the person who waits, and not the file."""
        progress.info("%s%s", self._prefix, text)

    def announce(self, text: str) -> None:
        self.note(text)
        self.show(text)

    def warning(self, text: str) -> None:
        self._say(f"warning: {text}")
        self.show(f"warning: {text}")

    def error(self, text: str) -> None:
        self._say(f"error: {text}")

    def append(self, data: bytes) -> None:
        with naming(self.path), self.path.open("ab") as file:
            file.write(data)
        self._line_is_open = not data.endswith(b"\n")

    def append_file(self, file: Path) -> None:
        with file.open("rb") as source:
            while chunk := source.read(1 << 20):
                self.append(chunk)

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def rewind(self, size: int) -> None:
        os.truncate(self.path, size)

    def turn_into_notes(self, start: int) -> None:
        """Keep a tool's short output from `start` on, but not as the failure: wheelkiln says it better."""
        with self.path.open("rb") as file:
            file.seek(start)
            lines = file.read().decode(errors="replace").splitlines()
        self.rewind(start)
        for line in filter(str.strip, lines):
            self.note(line.removeprefix("[wheelkiln] "))

    def run(
        self,
        command: Command,
        *,
        env: Mapping[str, str],
        cwd: Path,
        timeout: float = 3600,
        quiet: bool = False,
        describe: Callable[[int], str] = describe_ending,
        slots: Slots | None = None,
    ) -> None:
        """Run a program to its end. Whatever it started is stopped with it, also on Ctrl-C."""
        self._say(f"$ {shlex.join(map(str, command))}")
        self._latest_output, self._next_heartbeat, self._lost_output = "", _HEARTBEAT_SECONDS, None
        output = None if quiet else self._take_output
        limit = TimeLimit(timeout, slots)
        status = run_program(
            command,
            env=env,
            cwd=cwd,
            timeout=limit.seconds,
            output=output,
            while_waiting=self._beat,
            may_overrun=limit.allows,
        )
        if self._lost_output:  # a log with a gap could hide the one failure that the base lacks
            raise self._lost_output
        if status is None:
            self.time_out(limit.seconds)
        elif status != 0:
            self._say(ending := describe(status))
            raise CommandError(ending)

    def time_out(self, seconds: float) -> NoReturn:
        self._say(text := f"timed out after {seconds:.0f} s")
        raise CommandTimeoutError(text)

    def _beat(self, seconds: float) -> None:
        if seconds >= self._next_heartbeat:
            self._next_heartbeat = seconds + min(max(seconds / 4, _HEARTBEAT_SECONDS), _SLOWEST_HEARTBEAT_SECONDS)
            self.show(f"{describe_duration(seconds)}  {self.status() or self._latest_output or 'still running'}")

    def _take_output(self, chunk: bytes) -> None:
        try:
            self.append(chunk)
        except OSError as error:  # keep reading, so that the program can end
            self._lost_output = error
        if lines := chunk.strip().splitlines():
            self._latest_output = lines[-1].decode(errors="replace").strip()[:80]

    def _say(self, text: str) -> None:
        start = "\n" if self._line_is_open else ""
        self.append(f"{start}[wheelkiln] {' '.join(text.splitlines())}\n".encode(errors="replace"))
