"""Reads Windows' PE files. pefile cuts long C++ names short and is slow over torch's exports, so this is ours."""

import struct
from collections.abc import Iterator
from itertools import count
from pathlib import Path, PurePosixPath

from wheelkiln.matrix.platforms import BinaryFormat
from wheelkiln.wheel.binary import Binary
from wheelkiln.wheel.gpu_code import read_gpu_code
from wheelkiln.wheel.image import CorruptError, Image, Span
from wheelkiln.wheel.sycl_code import read_sycl_code

PE_MAGIC = b"MZ"
_MACHINES = {0x8664: "amd64", 0x14C: "win32", 0xAA64: "arm64"}
_IS_DLL = 0x2000
_PE32_PLUS = 0x20B
_EXPORTS, _IMPORTS, _DELAYED_IMPORTS = 0, 1, 13


def read_pe(file: Path, path: PurePosixPath, *, with_gpu_code: bool = True) -> Binary | None:
    """Read a PE file. None for a data file that merely starts like a program."""
    if path.suffix.lower() not in (".pyd", ".dll", ".exe"):
        return None
    with file.open("rb") as stream:
        image = Image(stream)
        pe = _Pe(image)
        imports: dict[str, tuple[str, ...]] = {}
        for library, names in pe.imports():
            imports[library] = (*imports.get(library, ()), *names)
        cuda, rocm = pe.sections(b".nv_fatb", b"__nv_rel"), pe.sections(b".hip_fat")
        symbols = frozenset(name for names in imports.values() for name in names)
        sycl = read_sycl_code(image, pe.named_sections(), symbols) if with_gpu_code else None
        return Binary(
            path=path,
            format=BinaryFormat.PE,
            machine=_MACHINES.get(pe.machine, "unknown"),
            is_library=bool(pe.flags & _IS_DLL),
            needed=tuple(imports),
            imports=symbols,
            imports_by_library=imports,
            exports=pe.exports(),
            gpu_code=read_gpu_code(image, cuda, rocm) or sycl if with_gpu_code else None,
        )


class _Pe:
    def __init__(self, image: Image) -> None:
        self._image = image
        (start,) = image.unpack("<I", 0x3C)
        signature, self.machine, section_count, header_size, self.flags, kind = image.unpack("<4sHH12xHHH", start)
        if signature != b"PE\0\0":
            raise CorruptError("its header is not PE's")
        self._pointer = "<Q" if kind == _PE32_PLUS else "<I"
        directories_at = start + 24 + (112 if kind == _PE32_PLUS else 96)
        rows = image.table("<I4x", directories_at, min(16, *image.unpack("<I", directories_at - 4)))
        self._directories = {index: address for index, (address,) in enumerate(rows) if address}
        rows = image.table("<8s4xIII16x", start + 24 + header_size, section_count)
        self._sections = [(name, address, image.span(at, size)) for name, address, size, at in rows if size]

    def sections(self, *names: bytes) -> list[Span]:
        return [span for name, _, span in self._sections if name in names]

    def named_sections(self) -> list[tuple[str, Span]]:
        return [(name.rstrip(b"\0").decode(errors="replace"), span) for name, _, span in self._sections]

    def imports(self) -> Iterator[tuple[str, list[str]]]:
        for lookup, library, addresses in self._records(_IMPORTS, "<I8xII", key=1):
            yield self._name(library), self._imported_names(lookup or addresses)
        for library, lookup in self._records(_DELAYED_IMPORTS, "<4xI8xI12x", key=0):
            yield self._name(library), self._imported_names(lookup)

    def exports(self) -> frozenset[str]:
        if _EXPORTS not in self._directories:
            return frozenset()
        number, names_at = self._image.unpack("<24xI4xI", self._place_of(self._directories[_EXPORTS]))
        rows = self._image.table("<I", self._place_of(names_at), number) if number else ()
        return frozenset(self._name(address) for (address,) in rows)

    def _records(self, directory: int, layout: str, key: int) -> Iterator[tuple[int, ...]]:
        if directory in self._directories:
            for at in count(self._place_of(self._directories[directory]), struct.calcsize(layout)):
                if not (record := self._image.unpack(layout, at))[key]:
                    return
                yield record

    def _imported_names(self, address: int) -> list[str]:
        names, size = [], struct.calcsize(self._pointer)
        for at in count(self._place_of(address), size):
            (entry,) = self._image.unpack(self._pointer, at)
            if not entry:
                break
            if not entry >> (8 * size - 1):  # else it is imported by number
                names.append(self._name(entry + 2))
        return names

    def _name(self, address: int) -> str:
        return self._image.name_at(self._place_of(address))

    def _place_of(self, address: int) -> int:
        for _, base, span in self._sections:
            if 0 <= address - base < span.end - span.start:
                return int(span.start + address - base)
        raise CorruptError("a table lies outside its sections")
