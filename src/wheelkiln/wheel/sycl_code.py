"""Lists the SYCL kernels that Intel's compiler embeds in a library."""

import struct
from collections.abc import Collection, Iterable

from wheelkiln.wheel.gpu_code import GpuCode
from wheelkiln.wheel.image import Image, Span

_NAMED_BY_TARGET = "__CLANG_OFFLOAD_BUNDLE__sycl-"
_UNNAMED = ("OFFLOAD_DEVICE_CODE", "OFFLOAD_", "__CLANG_")  # PE cuts a section's name to eight letters
_CONSTANTS = (".rodata", ".rdata")
_TARGETS = ("spir64", "spir64_gen", "spir64_x86_64")
_SPIRV_MAGIC, _SPIRV_HEADER_WORDS, _OP_ENTRY_POINT = 0x07230203, 5, 15
_MOST_EMPTY_BYTES = 1 << 16  # a module with nothing in it has about 100


def read_sycl_code(image: Image, sections: Iterable[tuple[str, Span]], imports: Collection[str]) -> GpuCode | None:
    """The kernels that a library hands to the SYCL runtime as it loads, by their targets, such as spir64."""
    if "__sycl_register_lib" not in imports:
        return None
    sections = list(sections)
    of_devices = ((name, span) for name, span in sections if name.startswith(_NAMED_BY_TARGET) or name in _UNNAMED)
    names = {name for name, span in of_devices if not _is_empty(image, span)}
    targets = {name.removeprefix(_NAMED_BY_TARGET) for name in names.difference(_UNNAMED)}
    if names.intersection(_UNNAMED):  # the table that the runtime is given names the targets too
        for span in (span for name, span in sections if name in _CONSTANTS):
            targets |= {each for each in _TARGETS if any(image.find_all(f"{each}\0".encode(), span))}
    return GpuCode("xpu", frozenset(targets)) if names else None


def _is_empty(image: Image, section: Span) -> bool:
    """Whether a section is only SPIR-V with no entry point, which `icpx -fsycl` links even where there is no kernel."""
    count, rest = divmod(section.end - section.start, 4)
    if rest or 4 * count > _MOST_EMPTY_BYTES:
        return False
    words, at = struct.unpack(f"<{count}I", image.read(section.start, 4 * count)), 0
    if words and words[0] != _SPIRV_MAGIC:  # machine code, or compressed, which an empty module is too small to be
        return False
    while at < count:
        if words[at] & 0xFFFF == _OP_ENTRY_POINT:
            return False
        at += _SPIRV_HEADER_WORDS if words[at] == _SPIRV_MAGIC else max(words[at] >> 16, 1)  # zeros pad the modules
    return at == count
