"""The time at which all steps end, so that a job that will be killed can still write its record."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from wheelkiln.errors import InputError

_VARIABLE = "WHEELKILN_DEADLINE"
_GRACE_SECONDS = 300
_SAVING_SECONDS = 1  # for ccache to store an object, once its compiler has ended


def seconds_to_deadline() -> float:
    """The seconds that are left: 0 once the deadline has passed, and infinity without one."""
    text = os.environ.get(_VARIABLE, "").strip()
    if text and not (text.isascii() and text.isdigit() and len(text) == 10):
        raise InputError(f"{_VARIABLE} is {text!r:.40}; set it to a time in seconds since 1970, as `date +%s` prints")
    return max(0, int(text) - time.time()) if text else math.inf


@dataclass(frozen=True)
class Slots:
    """The job slots for which a program's compilers wait."""

    close: Callable[[], bool]  # lets no further compiler start, and says whether one still runs
    seconds_lost: Callable[[], float]  # a clock that runs as other builds take their share of them


class TimeLimit:
    """A program's own limit, and the deadline.

    The first leaves out the time lost to other builds. After the second, running compilers may finish, so that their
    work is saved: for five minutes, or as long as the program had before if that is less.
    """

    def __init__(self, timeout: float, slots: Slots | None) -> None:
        self._timeout, self._slots, self._deadline = timeout, slots, seconds_to_deadline()
        self._lost_before, self._saved_by = slots.seconds_lost() if slots else 0, 0.0
        self.seconds = min(timeout, self._deadline)

    def allows(self, seconds: float) -> bool:
        """Whether the program may go on after running so long."""
        if not self._slots:
            return seconds < self.seconds
        if seconds < self._deadline:
            return seconds < self._timeout + self._slots.seconds_lost() - self._lost_before
        if self._slots.close():
            self._saved_by = seconds + _SAVING_SECONDS
        return seconds < min(self._saved_by, self._deadline + min(self._deadline, _GRACE_SECONDS))
