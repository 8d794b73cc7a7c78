"""Shows the library's progress on standard error, for as long as a command runs."""

import contextlib
import logging
from collections.abc import Callable, Iterator

from wheelkiln.process import progress


class _Forwarder(logging.Handler):
    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__()
        self._say = say

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # a closed terminal must not fail a build
            self._say(record.getMessage())


@contextlib.contextmanager
def showing_progress(say: Callable[[str], None]) -> Iterator[None]:
    handler = _Forwarder(say)
    progress.addHandler(handler)
    progress.setLevel(logging.INFO)
    try:
        yield
    finally:
        progress.removeHandler(handler)
