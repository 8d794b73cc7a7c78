"""Writes a file whole or not at all."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A hidden path to write to, which takes the file's place if the block ends well."""
    partial = file.with_name(f".{file.name}.partial")
    try:
        with naming(file):
            yield partial
        partial.replace(file)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def naming(file: Path) -> Iterator[None]:
    """A failed write names no file, so the user would not know which disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(file)
        raise
