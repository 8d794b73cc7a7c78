"""Whether a wheel can load beside a stand-in torch whose GPU libraries are empty."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from wheelkiln.errors import UnavailableError
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.elf import read_elf
from wheelkiln.wheel.torch_use import demangle, short_name

_GPU_HEADERS = (
    *(f"{part}/{gpu}" for part in ("c10", "ATen", "torch/csrc") for gpu in ("cuda", "hip", "xpu")),
    *("torch/csrc/inductor/aoti_torch", "torch/csrc/stable"),
)


def check_symbols(wheel: Wheel, site_packages: Path, backend: str, is_of_gpu: Callable[[str], object]) -> None:
    """Raise UnavailableError if the wheel calls into the GPU libraries of the backend's own torch."""
    needed = (symbol for binary in wheel.binaries for symbol in binary.imports - binary.weak_imports)
    lacking = set(wheel.undefined(filter(is_of_gpu, needed)))
    for name in ("libc10.so", "libtorch_cpu.so"):
        file = site_packages / "torch" / "lib" / name
        if lacking and (library := read_elf(file, PurePosixPath(name), with_gpu_code=False)):
            lacking -= library.exports
    if lacking and _are_declared(lacking, site_packages / "torch" / "include"):
        raise UnavailableError(
            f"the wheel uses {short_name(demangle(min(lacking)))}, which the stand-in torch lacks; "
            f"set WHEELKILN_TORCH_INDEX to reach the {backend} build"
        )


def _are_declared(symbols: Iterable[str], include: Path) -> bool:
    """Whether torch's GPU headers name each symbol. Another is the project's own, and the wheel fails for its lack."""
    headers = (file for pattern in _GPU_HEADERS for file in include.glob(f"{pattern}/**/*.h"))
    words = {word for file in headers for word in _words(file.read_text(encoding="utf-8", errors="replace"))}
    return all(_words(short_name(demangle(symbol)))[-1] in words for symbol in symbols)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower().replace("hip", "cuda"))  # a ROCm torch's names are made from the CUDA ones
