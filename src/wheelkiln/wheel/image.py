"""Reads parts of a native file, which is untrusted and may be far larger than the memory at hand."""

import os
import struct
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

_MAX_TABLE_BYTES = 96 << 20
_CHUNK_BYTES = 1 << 20


class CorruptError(ValueError):
    """A native file contradicts itself."""


class Span(NamedTuple):
    start: int
    end: int


class Image:
    """Reads from a file, checking each read against its end. Nothing is mapped, since mapped pages count as memory."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self._size = stream.seek(0, os.SEEK_END)
        self._name_bytes_left = _MAX_TABLE_BYTES

    def span(self, offset: int, size: int) -> Span:
        if offset < 0 or size < 0 or offset + size > self._size:
            raise CorruptError(f"it has {self._size} bytes, but a part of it ends at byte {offset + size}")
        return Span(offset, offset + size)

    def read(self, offset: int, size: int) -> bytes:
        self.stream.seek(self.span(offset, size).start)
        if size > _MAX_TABLE_BYTES:
            raise CorruptError(f"one of its tables is larger than {_MAX_TABLE_BYTES >> 20} MiB")
        return self.stream.read(size)

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def table(self, layout: str, offset: int, count: int) -> Iterator[tuple[Any, ...]]:
        return struct.iter_unpack(layout, self.read(offset, count * struct.calcsize(layout)))

    def names(self, strings: bytes, offsets: Iterable[int]) -> list[str]:
        """The C strings at these places of a string table."""
        return [self._name(strings, offset) for offset in offsets]

    def name_at(self, offset: int) -> str:
        self.stream.seek(offset)
        data = self.stream.read(256)
        return self._name(data if b"\0" in data else data + self.stream.read(1 << 16), 0)

    def find_all(self, needle: bytes, span: Span) -> Iterator[int]:
        for start in range(span.start, span.end, _CHUNK_BYTES):
            chunk = self.read(start, min(_CHUNK_BYTES + len(needle) - 1, span.end - start))
            at = -1
            while (at := chunk.find(needle, at + 1)) >= 0:
                yield start + at

    def _name(self, strings: bytes, offset: int) -> str:
        end = strings.find(b"\0", offset)
        self._name_bytes_left -= end - offset + 1
        if end < 0 or self._name_bytes_left < 0:
            raise CorruptError("a name runs past the end of its table")
        return strings[offset:end].decode(errors="replace")
