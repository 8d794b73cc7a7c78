"""Whether a wheel can load beside a stand-in torch whose GPU libraries are empty."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from wheelkiln.errors import UnavailableError
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.elf import read_elf
from wheelkiln.wheel.torch_use import demangle, short_name


def check_symbols(wheel: Wheel, site_packages: Path, backend: str, is_of_gpu: Callable[[str], object]) -> None:
    """Raise UnavailableError if the wheel calls into the GPU libraries of the backend's own torch."""
    needed = (symbol for binary in wheel.binaries for symbol in binary.imports - binary.weak_imports)
    lacking = set(wheel.undefined(filter(is_of_gpu, needed)))
    for name in ("libc10.so", "libtorch_cpu.so"):
        file = site_packages / "torch" / "lib" / name
        if lacking and (library := read_elf(file, PurePosixPath(name), with_gpu_code=False)):
            lacking -= library.exports
    if lacking:
        raise UnavailableError(
            f"the wheel uses {short_name(demangle(min(lacking)))}, which the stand-in torch lacks; "
            f"set WHEELKILN_TORCH_INDEX to reach the {backend} build"
        )
