"""Locks among this run's threads and among runs, and answers that are worked out once. Ctrl-C ends any wait."""

import contextlib
import hashlib
import itertools
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from wheelkiln.process import POLL_SECONDS, check_stop, progress

T = TypeVar("T")


class ThreadLocks:
    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}

    @contextlib.contextmanager
    def holding(self, key: Hashable) -> Iterator[None]:
        lock = self._locks.setdefault(key, threading.Lock())
        while not lock.acquire(timeout=POLL_SECONDS):
            check_stop()
        try:
            yield
        finally:
            lock.release()


class Locks:
    """Locks that hold among all runs that share a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._threads = folder, ThreadLocks()

    @contextlib.contextmanager
    def holding(self, key: str, *, what: str) -> Iterator[None]:
        lock = FileLock(self._folder / short_hash(key))
        with self._threads.holding(key):
            for waited in itertools.count():
                with contextlib.suppress(Timeout):
                    lock.acquire(timeout=POLL_SECONDS)
                    break
                check_stop()
                if waited == 2 / POLL_SECONDS:
                    progress.info("waiting for another run that is using %s", what)
            try:
                yield
            finally:
                lock.release()


class Memo:
    """Answers each question once in a run, whichever threads ask it."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}
        self._threads = ThreadLocks()

    def once(self, question: Hashable, answer: Callable[[], T]) -> T:
        with self._threads.holding(question):
            if question not in self._answers:
                self._answers[question] = answer()
            known: T = self._answers[question]
            return known

    def forget(self, question: Hashable) -> None:
        with self._threads.holding(question):
            self._answers.pop(question, None)


def short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
