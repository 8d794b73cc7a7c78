"""The attempts of cells that go through steps together, with their logs."""

import shutil
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import CommandError, CommandTimeoutError, UnavailableError, WheelkilnError
from wheelkiln.matrix.axes import Cell
from wheelkiln.pipeline.results import Result
from wheelkiln.process import Log


@dataclass(frozen=True, kw_only=True)
class Attempt:
    cell: Cell
    number: int
    conclusion: str
    log: Path
    proof: str | None
    stand_ins: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    tests_passed: int | None = None
    step: str | None = None
    reason: str | None = None


class Trail:
    """The first cell's log is written live, and copied for the others when an attempt ends."""

    def __init__(self, name: str, cells: Sequence[Cell], logs: Path, worth_retrying: Callable[[Path], bool]) -> None:
        self.name = name
        self.cells = cells
        self.proof: str | None = None
        self.warnings: tuple[str, ...] = ()
        self.tests_passed: int | None = None
        self.attempts: list[Attempt] = []
        self._logs = logs
        self._worth_retrying = worth_retrying
        self._number = 1
        self._stand_ins: tuple[str, ...] = ()
        self.log = self._open_log()

    def add_stand_ins(self, stand_ins: Iterable[str]) -> None:
        for stand_in in stand_ins:
            if stand_in not in self._stand_ins:
                self._stand_ins += (stand_in,)
                self.log.note(stand_in)

    def as_result(self, wheel: Path | None = None, log_from: int = 0) -> Result:
        return Result(
            proof=self.proof,
            stand_ins=self._stand_ins,
            warnings=self.warnings,
            tests_passed=self.tests_passed,
            log=self.log.path,
            log_start=log_from,
            wheel=wheel,
        )

    def reuse(self, result: Result, what: str) -> None:
        self.log.announce(f"{what} is reused, since none of its inputs has changed")
        self.log.append_file(result.log)
        self.warnings, self.tests_passed = result.warnings, result.tests_passed
        self.proof, self._stand_ins = result.proof, tuple(dict.fromkeys((*self._stand_ins, *result.stand_ins)))

    def split(self) -> list["Trail"]:
        """A trail for each cell, to go on alone from here."""
        self._share_log()
        trails = [Trail(cell.id, [cell], self._logs, self._worth_retrying) for cell in self.cells]
        for trail in trails:
            trail.proof, trail._number, trail._stand_ins = self.proof, self._number, self._stand_ins
            trail.log = trail._open_log()  # of this attempt, which need not be the first
        return trails

    def take_step(self, step: str, action: Callable[[], None]) -> bool:
        """Whether the step passed, at once or when tried again."""
        conclusion = self._try(step, action)
        # A compilation that ran out of time would only take as long again.
        may_pass_later = conclusion == "failure" or (conclusion == "timed_out" and step != "compile")
        if may_pass_later and self._worth_retrying(self.log.path):
            self._number += 1
            self.log = self._open_log()
            self.log.note(f"attempt {self._number} repeats the {step} step; earlier steps are in the log before")
            conclusion = self._try(step, action)
        return conclusion is None

    def end(self, conclusion: str, step: str | None = None, reason: str | None = None) -> None:
        self._share_log()
        self.attempts += [
            Attempt(
                cell=cell,
                number=self._number,
                conclusion=conclusion,
                log=self._log_of(cell),
                proof=self.proof,
                stand_ins=self._stand_ins,
                warnings=self.warnings,
                tests_passed=self.tests_passed,
                step=step,
                reason=reason,
            )
            for cell in self.cells
        ]

    def _try(self, step: str, action: Callable[[], None]) -> str | None:
        """The conclusion of the attempt, if this step ended it."""
        self.log.show(f"{step} (attempt {self._number})" if self._number > 1 else step)
        self.log.step(step)
        start = time.monotonic()
        try:
            action()
        except UnavailableError as error:
            self.log.note(f"unavailable: {error}")
            self.log.show(f"unavailable: {error}")
            self.end("unavailable", step, str(error))
            return "unavailable"
        except Exception as error:  # whatever went wrong, the other cells go on
            self._log_failure(error)
            self.log.show(f"{step} failed after {time.monotonic() - start:.0f} s; see {self.log.path}")
            conclusion = "timed_out" if isinstance(error, CommandTimeoutError) else "failure"
            self.end(conclusion, step)
            return conclusion
        self.log.note(f"{step} took {time.monotonic() - start:.1f} s")
        return None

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

    def _share_log(self) -> None:
        for cell in self.cells[1:]:
            shutil.copyfile(self.log.path, self._log_of(cell))

    def _open_log(self) -> Log:
        return Log(self._log_of(self.cells[0]), self.name)

    def _log_of(self, cell: Cell) -> Path:
        return self._logs / f"{cell.id}.{self._number}.txt"
