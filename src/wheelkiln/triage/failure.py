"""One thing that went wrong in a log."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Failure:
    text: str  # the log's line, cleaned and with secrets masked
    line: int  # counts from 1
    category: str
    identity: str  # equal for two failures that differ only in noise
    transient: bool = False
    vague: bool = False  # says that something failed but not what, such as a bare exit code
    context: tuple[str, ...] = ()
    hint: str | None = None
    test: str | None = None  # the test that failed, where a test runner named one
