"""Runs a program so that nothing that it starts outlives it."""

import atexit
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from wheelkiln.errors import StepError
from wheelkiln.process.endings import describe_ending

if sys.platform == "win32":
    from wheelkiln.process.job import Job as Group
else:
    from wheelkiln.process.group import Group

POLL_SECONDS = 0.1

_thread = threading.local()
Command = Sequence[str | Path]
Sink = Callable[[bytes], None]

_DRAIN_SECONDS = 5
_QUERY_SECONDS = 3600
_MARK = f"WHEELKILN_RUN_{secrets.token_hex(8)}"
_watchdog_is_started = threading.Lock()


def stop_thread_on(event: threading.Event) -> None:
    """Carry Ctrl-C, which Python gives to the main thread alone, to this thread."""
    _thread.stop = event


def check_stop() -> None:
    """Raise KeyboardInterrupt if this thread is to stop. Whatever waits calls it every POLL_SECONDS."""
    if hasattr(_thread, "stop") and _thread.stop.is_set():
        raise KeyboardInterrupt


def run_program(
    command: Command,
    *,
    env: Mapping[str, str],
    cwd: Path,
    timeout: float,
    output: Sink | None,
    errors: Sink | None = None,
    while_waiting: Callable[[float], None] = lambda seconds: None,
    may_overrun: Callable[[float], bool] = lambda seconds: False,  # given the time since its start
) -> int | None:
    """The exit status, or None if the time ran out. Without `errors`, both streams go to `output`."""
    check_stop()
    _start_watchdog()
    group = Group()
    try:
        process = subprocess.Popen(
            command,
            env={**env, **group.variables, _MARK: "1"},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if output else subprocess.DEVNULL,
            stderr=subprocess.PIPE if errors else subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
            creationflags=group.creation_flags,
            umask=0o022,  # the user's must not reach a wheel
        )
    except OSError as error:
        raise StepError(f"cannot run {command[0]}: {error.strerror}") from error
    start, ended, readers = time.monotonic(), threading.Event(), []
    try:
        group.adopt(process)
        _in_background(_report_end, process, ended)
        for pipe, sink in ((process.stdout, output), (process.stderr, errors)):
            if pipe and sink:
                readers.append(_in_background(_copy, pipe, sink))
        while not ended.wait(POLL_SECONDS):
            check_stop()
            if (seconds := time.monotonic() - start) >= timeout and not may_overrun(seconds):
                return None
            while_waiting(seconds)
        return process.returncode
    except KeyboardInterrupt:
        group.interrupt()  # so that it can clean up, such as by removing its container
        ended.wait(_DRAIN_SECONDS)
        raise
    finally:
        group.kill()
        process.kill()  # in case it was never adopted
        process.wait()
        for reader in readers:
            reader.join(_DRAIN_SECONDS)


def capture(command: Command, *, env: Mapping[str, str], cwd: Path) -> str:
    """The standard output of a query. Raises StepError with the program's own words."""
    output, errors = bytearray(), bytearray()
    status = run_program(command, env=env, cwd=cwd, timeout=_QUERY_SECONDS, output=output.extend, errors=errors.extend)
    if status is None:
        raise StepError(f"{command[0]} timed out after {_QUERY_SECONDS} s")
    if status != 0:
        raise StepError(errors.decode(errors="replace").strip() or describe_ending(status))
    return os.fsdecode(bytes(output))


def _start_watchdog() -> None:
    if sys.platform == "linux" and _watchdog_is_started.acquire(blocking=False):
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("watchdog.py")), _MARK]
        quiet = subprocess.DEVNULL
        watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        atexit.register(watchdog.communicate)


def _in_background(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _report_end(process: "subprocess.Popen[bytes]", ended: threading.Event) -> None:
    process.wait()  # with a time limit, it would poll
    ended.set()


def _copy(pipe: IO[bytes], sink: Sink) -> None:
    with pipe:
        while chunk := pipe.read(65536):
            sink(chunk)
