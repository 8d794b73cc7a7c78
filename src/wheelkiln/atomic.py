"""Writes a file whole or not at all."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A hidden path to write to, which takes the file's place if the block ends well."""
    partial = file.with_name(f".{file.name}.partial")
    yield partial
    partial.replace(file)
