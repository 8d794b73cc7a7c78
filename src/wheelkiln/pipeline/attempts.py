"""The attempts of cells that go through steps together, with their log files."""

import contextlib
import copy
import shutil
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelkiln.errors import CommandError, CommandTimeoutError, OutageError, UnavailableError, WheelkilnError
from wheelkiln.matrix.axes import Cell
from wheelkiln.pipeline.results import Result
from wheelkiln.process import Log, seconds_to_deadline
from wheelkiln.record import OUT_OF_TIME, Built, Conclusion, Job, Objects, Step, Suite, Tested, Timing


class SuiteError(CommandError):
    """The project's suite did not pass."""

    def __init__(self, suite: Suite, *, timed_out: bool) -> None:
        super().__init__(suite.problem or suite.counts)
        self.suite, self.timed_out = suite, timed_out


class AttemptLog:
    """Notes how each attempt ended. The first cell's file is written live, and copied for the others at the end."""

    def __init__(self, name: str, cells: Sequence[Cell], folder: Path) -> None:
        self.cells = cells
        self.ended: list[Job] = []  # one for each cell and attempt
        self.stand_ins: tuple[str, ...] = ()
        self.versions: Mapping[str, Mapping[str, str]] = {}  # for the record's "built" and "tested"
        self.explain: Callable[[Log], None] | None = None  # adds to the log of a step that failed
        self.met_outage = False  # one that the failed step has already waited for
        self.timing = Timing(build=name)  # of the present attempt
        self._name, self._folder, self._number = name, folder, 1
        self.log = Log(self._file_of(cells[0]), name)

    def add_stand_ins(self, stand_ins: Iterable[str]) -> None:
        for stand_in in stand_ins:
            if stand_in not in self.stand_ins:
                self.stand_ins += (stand_in,)
                self.log.note(stand_in)

    def run(self, step: Step, action: Callable[[Result], Result], so_far: Result) -> Result | None:
        """Take a step, and give its result. Without one, the attempt has ended."""
        self.log.show(f"{step} (attempt {self._number})" if self._number > 1 else step)
        self.log.step(step)
        try:
            with self._timing_of(step):
                if not seconds_to_deadline():
                    self.log.time_out(0)
                result = action(so_far)
        except UnavailableError as error:
            self.log.announce(f"unavailable: {error}")
            self.end(Conclusion.UNAVAILABLE, Result(proof=so_far.proof, reason=str(error)), step)
        except Exception as error:  # whatever went wrong, the other cells go on
            self._log_failure(error)
            if self.explain and step is not Step.PROVISION:
                self.explain(self.log)
            self.log.show(f"{step} failed after {self.timing.seconds[step]:.0f} s; see {self.log.path}")
            self.met_outage = isinstance(error, OutageError)
            timed_out = isinstance(error, CommandTimeoutError)
            if isinstance(error, SuiteError):
                so_far, timed_out = replace(so_far, suite=error.suite), error.timed_out
            if not seconds_to_deadline():
                self.log.announce(OUT_OF_TIME)
                so_far = replace(so_far, reason=OUT_OF_TIME)
            self.end(Conclusion.TIMED_OUT if timed_out else Conclusion.FAILURE, so_far, step)
        else:
            self.log.note(f"{step} took {self.timing.seconds[step]:.1f} s")
            return result
        return None

    @property
    def objects(self) -> Objects | None:
        """Those of the latest compile, which lies in an earlier attempt if a later step was repeated."""
        timings = (self.timing, *(job.timing for job in reversed(self.ended)))
        return next((timing.objects for timing in timings if timing and timing.objects), None)

    def note_reuse(self, steps: Sequence[Step], objects: Objects | None) -> None:
        """Note that an earlier run's result replaces some steps. All that it compiled counts as reused."""
        self.timing = replace(self.timing, reused=(*self.timing.reused, *steps))
        if objects and Step.COMPILE in steps:
            kept = Objects(files_reused=objects.files, stages_reused=objects.stages)
            self.timing = replace(self.timing, objects=kept)

    def start_again(self, step: Step) -> None:
        self._number += 1
        self.timing = Timing(build=self.timing.build)
        self.log = Log(self._file_of(self.cells[0]), self._name)
        self.log.note(f"attempt {self._number} repeats the {step} step; earlier steps are in the log before")

    def end(self, conclusion: Conclusion, result: Result, step: Step | None = None) -> None:
        self._share_file()
        self.ended += [
            Job(
                name=cell.id,
                conclusion=conclusion,
                attempt=self._number,
                log=self._file_of(cell),
                axes=cell.axes,
                proof=result.proof,
                step=step,
                reason=result.reason,
                stand_ins=self.stand_ins,
                built=Built(versions=self.versions.get("built", {})),
                tested=Tested(passed=result.tests_passed, suite=result.suite, versions=self.versions.get("tested", {})),
                warnings=result.warnings,
                timing=self.timing,
            )
            for cell in self.cells
        ]

    def split(self) -> list["AttemptLog"]:
        """One for each cell, to go on alone in the present attempt."""
        self._share_file()
        parts = [copy.copy(self) for _ in self.cells]
        for part, cell in zip(parts, self.cells, strict=True):
            part.cells, part.ended, part._name, part.log = [cell], [], cell.id, Log(self._file_of(cell), cell.id)
        return parts

    @contextlib.contextmanager
    def _timing_of(self, step: Step) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            seconds = round(self.timing.seconds.get(step, 0) + time.monotonic() - start, 1)
            self.timing = replace(self.timing, seconds={**self.timing.seconds, step: seconds})

    def _log_failure(self, error: Exception) -> None:
        if isinstance(error, CommandError):
            return
        if isinstance(error, WheelkilnError | OSError):
            for line in str(error).splitlines():
                self.log.error(line)
        else:
            for line in "".join(traceback.format_exception(error)).splitlines():
                self.log.note(line)
            self.log.error(f"a fault in wheelkiln itself: {error!r}")

    def _share_file(self) -> None:
        for cell in self.cells[1:]:
            shutil.copyfile(self.log.path, self._file_of(cell))

    def _file_of(self, cell: Cell) -> Path:
        return self._folder / f"{cell.id}.{self._number}.txt"
