"""Shows the library's progress on standard error, for as long as a command runs."""

import contextlib
import logging
import sys
from collections.abc import Iterator

from wheelkiln.process import progress
from wheelkiln.report.text import inert_for_terminal


def say(text: str) -> None:
    print(inert_for_terminal(text), file=sys.stderr)


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # a closed terminal must not fail a build
            say(record.getMessage())


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    handler = _Forwarder()
    progress.addHandler(handler)
    progress.setLevel(logging.INFO)
    try:
        yield
    finally:
        progress.removeHandler(handler)
