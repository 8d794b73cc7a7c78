"""The time at which all steps end, so that a job that will be killed can still write its record."""

import math
import os
import time
from collections.abc import Callable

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


class Grace:
    """The time after the deadline in which running compilers may finish: at most as long as the build had before."""

    def __init__(self, is_busy: Callable[[], bool] | None, seconds_before: float) -> None:
        self._is_busy, self._most, self._end = is_busy, min(seconds_before, _GRACE_SECONDS), 0.0

    def lasts(self, overrun: float) -> bool:
        if self._is_busy and self._is_busy():
            self._end = overrun + _SAVING_SECONDS
        return overrun < min(self._end, self._most)
