"""The threads that overlap downloads, builds and smoke tests, within the machine's cores and memory."""

import contextlib
import sysconfig
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TypeVar

from wheelkiln.pipeline.facts import ProjectFacts
from wheelkiln.process import POLL_SECONDS, check_stop, stop_thread_on
from wheelkiln.toolchain.capacity import jobs_asked_for, usable_cores, usable_memory

T = TypeVar("T")

_COMPILER_BYTES = 2 << 30
_NVCC_BYTES = 4 << 30
_PYTHON_BYTES = 1 << 30  # with torch imported
_LOOKUPS = 6  # threads beyond the cores, since looking a result up waits for the network


class Budget:
    """Amounts that tasks take and give back. The first in line that fits goes next."""

    def __init__(self, **amounts: int) -> None:
        self._whole = Counter(amounts)
        self._free = Counter(amounts)
        self._line: dict[object, Counter[str]] = {}
        self._changed = threading.Condition()
        self._held: dict[int, Counter[str]] = {}  # by thread

    @contextlib.contextmanager
    def taking(self, **amounts: int) -> Iterator[None]:
        """Hold some amounts for the block. A task that wants more than there is gets all of it."""
        self._take(Counter(amounts) & self._whole)
        try:
            yield
        finally:
            self.give_back()

    @contextlib.contextmanager
    def standing_aside(self) -> Iterator[None]:
        """Let others have what this thread holds, while it waits for them."""
        claim = self.give_back()
        yield
        self._take(claim)

    def give_back(self) -> Counter[str]:
        """Give up what this thread holds, if anything."""
        with self._changed:
            claim = self._held.pop(threading.get_ident(), Counter())
            self._free += claim
            self._changed.notify_all()
        return claim

    def _take(self, claim: Counter[str]) -> None:
        ticket = object()
        with self._changed:
            self._line[ticket] = claim
            try:
                while next((each for each, wanted in self._line.items() if wanted <= self._free), None) is not ticket:
                    self._changed.wait(POLL_SECONDS)
                    check_stop()
            finally:
                del self._line[ticket]
                self._changed.notify_all()
            self._free -= claim
            self._held[threading.get_ident()] = claim


class Sharing:
    """Counts the time that each build loses while several take turns in the job slots."""

    def __init__(self) -> None:
        self._builds, self._lost, self._since, self._lock = 0, 0.0, time.monotonic(), threading.Lock()

    def seconds_lost(self, joining: int = 0) -> float:
        with self._lock:
            before, self._since = self._since, time.monotonic()
            self._lost += (self._since - before) * (1 - 1 / max(1, self._builds))
            self._builds += joining
            return self._lost

    @contextlib.contextmanager
    def taking_turns(self) -> Iterator[None]:
        self.seconds_lost(joining=1)
        try:
            yield
        finally:
            self.seconds_lost(joining=-1)


@dataclass(frozen=True)
class Compilers:
    jobs: int  # what the build is told
    busy: int  # how many of them its sources can keep busy
    bytes_each: int
    cores: int  # that it keeps from other steps


class Scheduler:
    """Runs builds, tests and downloads in threads. Leaving the block stops whatever still runs."""

    def __init__(self) -> None:
        sysconfig.get_config_vars()  # before Python 3.12, a thread sees them empty while another loads them
        self._asked = jobs_asked_for()
        self._cores, self._memory = self._asked or usable_cores(), usable_memory()
        spare = 0 if self._asked else 2  # a step spends a part of its time waiting for the disk and the network
        self._budget = Budget(cores=self._cores + spare, compilers=self._cores, memory=self._memory, gpus=1)
        self.sharing = Sharing()
        self._stop = threading.Event()
        # One more than compile at a time, so that the next build is provisioned when its turn comes.
        self._builders = self._pool(1 if self._asked == 1 else max(2, self._cores // 2) + 1)
        self._testers = self._pool(1 if self._asked == 1 else self._cores + _LOOKUPS)
        self._fetchers = self._pool(1)

    def __enter__(self) -> "Scheduler":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for pool in (self._builders, self._testers, self._fetchers):
            pool.shutdown(cancel_futures=True)

    def start_build(self, task: Callable[[], T]) -> "Future[T]":
        return self._builders.submit(task)

    def start_test(self, task: Callable[[], T]) -> "Future[T]":
        return self._testers.submit(task)

    def fetch_ahead(self, task: Callable[[], object]) -> None:
        """Start a download that nothing waits for. If it fails, the step that needs it tries again."""

        def fetch() -> None:
            with self.running_python():
                task()

        self._fetchers.submit(fetch)

    def compilers_for(self, facts: ProjectFacts, *, with_nvcc: bool, in_slots: bool = False) -> Compilers:
        """What a build may use. Compilers `in_slots` wait for the run's job slots, so a second build can fill gaps."""
        each = _NVCC_BYTES if with_nvcc else _COMPILER_BYTES
        jobs = self._asked or max(1, min(self._cores, self._memory // each))
        busy = jobs if with_nvcc and in_slots else min(jobs, facts.source_count or jobs)
        return Compilers(jobs, busy, each, min(busy, max(1, jobs // 2)) if in_slots else busy)

    @contextlib.contextmanager
    def compiling(self, compilers: Compilers) -> Iterator[None]:
        cores, memory = compilers.cores, compilers.busy * compilers.bytes_each
        with self._budget.taking(cores=cores, compilers=cores, memory=memory), self.sharing.taking_turns():
            yield

    def running_python(self, *, on_gpu: bool = False) -> contextlib.AbstractContextManager[None]:
        return self._budget.taking(cores=1, memory=_PYTHON_BYTES, gpus=on_gpu)

    def standing_aside(self) -> contextlib.AbstractContextManager[None]:
        return self._budget.standing_aside()

    def give_back(self) -> None:
        """Let the next step start, while this one only clears up."""
        self._budget.give_back()

    def _pool(self, threads: int) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(threads, initializer=stop_thread_on, initargs=(self._stop,))


def result_of(future: "Future[T]") -> T:
    while not wait([future], POLL_SECONDS).done:  # on Windows, Ctrl-C cannot end a longer wait
        pass
    return future.result()
