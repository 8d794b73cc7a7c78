"""Lists the GPU code in the sections that nvcc and hipcc embed it in."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wheelkiln.wheel.image import Image, Span
from wheelkiln.wheel.offload_bundles import Bundles

_FATBIN_MAGIC = (0xBA55ED50).to_bytes(4, "little")
_FATBIN_HEADER, _FATBIN_ENTRY = "<4s2xHQ", "<H2xIQ12xI8xQ"
_KINDS = {1: "compute", 2: "sm"}  # PTX and cubin
_SUFFIX_FLAGS = {1 << 20: "a", 1 << 21: "f"}
_RELEASE_MARKER = b"Cuda compilation tools, release "
# Older cubins name no release in words. Their ELF header, with this ABI, has it as the version: 126 for 12.6.
_OLD_CUBIN_MAGIC, _EM_CUDA = b"\x7fELF\x02\x01\x01\x33\x07" + bytes(7), 190


@dataclass(frozen=True)
class GpuCode:
    family: str
    architectures: frozenset[str]  # such as sm_90a, compute_90 (PTX) and gfx942; none if they cannot be read
    cuda_releases: frozenset[str] = frozenset()  # of the nvcc that made it, where that left its name
    unread: frozenset[str] = frozenset()  # its parts whose architectures are not listed, such as "a corrupt bundle"


def read_gpu_code(image: Image, cuda: Iterable[Span], rocm: Iterable[Span]) -> GpuCode | None:
    if spans := list(cuda):
        return GpuCode(
            "cuda",
            frozenset(name for span in spans for name in _fatbin_architectures(image, span)),
            frozenset(release for span in spans for release in _cuda_releases(image, span)),
        )
    if spans := list(rocm):
        bundles = Bundles()
        for span in spans:
            bundles.add_section(image, span)
        return GpuCode("rocm", frozenset(bundles.architectures), unread=frozenset(bundles.unread))
    return None


def in_order(architectures: Iterable[str]) -> list[str]:
    """Sort architectures: machine code before PTX, each oldest first."""

    def key(name: str) -> tuple[bool, int, str]:
        return name.startswith("compute"), len(name.rstrip("af") if "_" in name else name), name

    return sorted(set(architectures), key=key)


def _fatbin_architectures(image: Image, section: Span) -> Iterator[str]:
    """The architectures in nvcc's section, which is a row of containers that are each a row of entries."""
    end = section.start
    for start in image.find_all(_FATBIN_MAGIC, section):
        if start < end or start + 16 > section.end:
            continue
        _, header_size, size = image.unpack(_FATBIN_HEADER, start)
        at = start + header_size
        if at + size > section.end:
            continue
        end = at + size
        while at + 48 <= end:
            kind, header_size, size, number, flags = image.unpack(_FATBIN_ENTRY, at)
            if kind in _KINDS:
                yield f"{_KINDS[kind]}_{number}" + "".join(text for bit, text in _SUFFIX_FLAGS.items() if flags & bit)
            at += max(header_size + size, 48)


def _cuda_releases(image: Image, section: Span) -> Iterator[str]:
    for start in image.find_all(_RELEASE_MARKER, section):
        at = start + len(_RELEASE_MARKER)
        if match := re.match(rb"(\d+\.\d+),", image.read(at, min(8, section.end - at))):
            yield match[1].decode()
    for start in image.find_all(_OLD_CUBIN_MAGIC, section):
        machine, version = image.unpack("<18xHI", start) if start + 24 <= section.end else (0, 0)
        if machine == _EM_CUDA and 80 <= version < 200:
            yield f"{version // 10}.{version % 10}"
