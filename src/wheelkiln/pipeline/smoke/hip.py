"""What a smoke test gets in place of the libraries that a ROCm torch would have loaded."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.backends import Backend
from wheelkiln.process import Log
from wheelkiln.toolchain import rocm
from wheelkiln.toolchain.environment import Environment
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.resolution import is_of_torchs_gpu
from wheelkiln.wheel.elf import read_elf
from wheelkiln.wheel.torch_use import demangle, short_name


@dataclass(frozen=True)
class HipRuntime:
    """What a test is given for ROCm, which for most tests is nothing."""

    preload: tuple[Path, ...] = ()
    prefixes: tuple[Path, ...] = ()  # with what those libraries need


def provide_hip_runtime(backend: Backend, wheel: Wheel, environment: Environment, log: Log) -> HipRuntime:
    """Those of the ROCm libraries that a wheel needs beside a stand-in torch which can be had."""
    if backend.family != "rocm":
        return HipRuntime()
    cache, sdk = environment.cache, rocm.find_host_sdk(backend)
    preload, prefixes = [], []
    for name in sorted(wheel.needed):
        if name in rocm.TORCH_HIP_LIBRARIES:
            _check_symbols(backend, wheel, environment.site_packages / "torch" / "lib")
            preload.append(rocm.provide_empty_hip_libraries(cache, log) / name)
        elif name == rocm.RUNTIME and not (sdk and (sdk / "lib" / name).exists()):
            prefix = rocm.provide_runtime(cache, log)
            preload.append(prefix / "lib" / name)
            prefixes.append(prefix / "libstdcxx")
        elif sdk and (sdk / "lib" / name).exists() and _is_brought_by_rocm_torch(name):
            cache.used.untracked = True
            preload.append(sdk / "lib" / name)
    return HipRuntime(tuple(preload), tuple(prefixes))


def _is_brought_by_rocm_torch(library: str) -> bool:
    return providers.gpu_family_of(library) == "rocm" and providers.is_brought_by_torch(library, "rocm")


def _check_symbols(backend: Backend, wheel: Wheel, torch_lib: Path) -> None:
    """Raise UnavailableError if the wheel calls into torch's HIP libraries, for which only empty ones stand in."""
    needed = (symbol for binary in wheel.binaries for symbol in binary.imports - binary.weak_imports)
    lacking = set(wheel.undefined(filter(is_of_torchs_gpu, needed)))
    for name in ("libc10.so", "libtorch_cpu.so", "libtorch_python.so"):
        if lacking and (library := read_elf(torch_lib / name, PurePosixPath(name), with_gpu_code=False)):
            lacking -= library.exports
    if lacking:
        raise UnavailableError(
            f"the wheel uses {short_name(demangle(min(lacking)))}, which the stand-in torch lacks; "
            f"set WHEELKILN_TORCH_INDEX to reach the {backend} build"
        )
