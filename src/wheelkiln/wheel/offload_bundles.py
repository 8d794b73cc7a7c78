"""Lists the targets of clang's offload bundles, in which hipcc embeds GPU code."""

import heapq
import importlib
import re
import struct
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from wheelkiln.wheel.image import Image, Span

_PLAIN, _COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_HEADERS = {2: "<8xI12x", 3: "<8xQ16x"}  # by version; each gives the size of the whole compressed bundle
_TARGET = re.compile(rb"-(gfx[0-9a-z-]+|amdgcnspirv)")
_MOST_BUNDLES, _MOST_ENTRIES = 1 << 14, 1 << 19  # in a section
_LONGEST_NAME = 256
_CHUNK_BYTES = 1 << 16


class _UnreadableError(Exception):
    """A bundle cannot be read. The message says what it is."""


@dataclass
class Bundles:
    """What a section holds. Only the list at the start of a bundle is unpacked, and never its code."""

    architectures: set[str] = field(default_factory=set)
    unread: set[str] = field(default_factory=set)  # what could not be read, such as "a truncated bundle"
    _entries: int = 0

    def add_section(self, image: Image, section: Span) -> None:
        end, count = section.start, 0
        for start in heapq.merge(image.find_all(_PLAIN, section), image.find_all(_COMPRESSED, section)):
            if start < end:  # a part of the bundle before
                continue
            if (count := count + 1) > _MOST_BUNDLES:
                self.unread.add(f"more than {_MOST_BUNDLES} bundles")
                return
            try:
                end = start + self._add_bundle(image, Span(start, section.end))
            except _UnreadableError as error:
                self.unread.add(str(error))
        if not count:
            self.unread.add("GPU code in an unknown format")

    def _add_bundle(self, image: Image, span: Span) -> int:
        """Read the bundle at the start of a span, and give its size."""
        head = image.read(span.start, min(32, span.end - span.start)).ljust(32, b"\0")
        if head.startswith(_PLAIN):
            if (size := self._add_list(_reader(image, span))) > span.end - span.start:
                raise _UnreadableError("a truncated bundle")
            return size
        version, method = struct.unpack_from("<4xHH", head)
        if version not in _HEADERS:
            raise _UnreadableError(f"a compressed bundle of version {version}")
        (size,), header_size = struct.unpack_from(_HEADERS[version], head), struct.calcsize(_HEADERS[version])
        if not header_size < size <= span.end - span.start:
            raise _UnreadableError("a truncated bundle")
        try:
            self._add_list(_unpacker(method, _reader(image, Span(span.start + header_size, span.start + size))))
        except _UnreadableError as error:  # its size is known, so its data is not searched for more bundles
            self.unread.add(str(error))
        return int(size)

    def _add_list(self, read: Callable[[int], bytes]) -> int:
        """Read a plain bundle's list of entries, and give the end of the last."""

        def take(size: int) -> bytes:
            if len(data := read(size)) < size:
                raise _UnreadableError("a truncated bundle")
            return data

        magic, count = struct.unpack("<24sQ", take(32))
        if magic != _PLAIN:
            raise _UnreadableError("a corrupt bundle")
        if self._entries + count > _MOST_ENTRIES:
            raise _UnreadableError(f"bundles with more than {_MOST_ENTRIES} entries")
        end = 0
        for _ in range(count):
            self._entries += 1
            offset, size, length = struct.unpack("<QQQ", take(24))
            if not 0 < length <= _LONGEST_NAME:
                raise _UnreadableError("a corrupt bundle")
            if match := _TARGET.search(take(length)):
                self.architectures.add(match[1].decode())
            end = max(end, offset + size)
        return end


def _reader(image: Image, span: Span) -> Callable[[int], bytes]:
    at = span.start

    def read(size: int) -> bytes:
        nonlocal at
        data = image.read(at, min(size, span.end - at))
        at += len(data)
        return data

    return read


def _unpacker(method: int, read_packed: Callable[[int], bytes]) -> Callable[[int], bytes]:
    """A function that gives the next bytes of compressed data, and unpacks no more than those."""
    if method == 0:
        stream, fault = zlib.decompressobj(), zlib.error
    elif method == 1:
        zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
        stream, fault = zstd.ZstdDecompressor(), zstd.ZstdError
    else:
        raise _UnreadableError(f"a bundle with the unknown compression method {method}")

    def read(size: int) -> bytes:
        try:
            # zlib hands back the input that it has not used, and zstd keeps it.
            data = b"" if stream.eof else stream.decompress(getattr(stream, "unconsumed_tail", b""), size)
            while len(data) < size and not stream.eof and (packed := read_packed(_CHUNK_BYTES)):
                data += stream.decompress(packed, size - len(data))
        except fault as error:
            raise _UnreadableError("a corrupt bundle") from error
        return data

    return read
