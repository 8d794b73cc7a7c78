"""What a smoke test gets in place of the libraries that a ROCm torch would have loaded."""

from dataclasses import dataclass
from pathlib import Path

from wheelkiln.matrix.backends import Backend
from wheelkiln.pipeline.smoke.symbols import check_symbols
from wheelkiln.process import Log
from wheelkiln.toolchain import rocm
from wheelkiln.toolchain.environment import Environment
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.resolution import is_of_torchs_gpu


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
            check_symbols(wheel, environment.site_packages, backend, is_of_torchs_gpu)
            preload.append(rocm.provide_empty_hip_libraries(cache, log) / "lib" / name)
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
