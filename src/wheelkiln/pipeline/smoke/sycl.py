"""What a smoke test gets for SYCL: the runtime of the real XPU torch, and the CPU in place of a GPU."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.platforms import BinaryFormat
from wheelkiln.matrix.settings import BuildSettings, CellSettings
from wheelkiln.pipeline.smoke.symbols import check_symbols
from wheelkiln.process import Log
from wheelkiln.record import CPU_FOR_INTEL_GPU
from wheelkiln.toolchain.environment import Environment
from wheelkiln.toolchain.host import gpu_families
from wheelkiln.toolchain.sycl import provide_empty_xpu_libraries, provide_runtime, runtime_version
from wheelkiln.wheel.archive import Wheel

_CPU_RUNTIME = "lib/libintelocl.so"
_OF_TORCHS_XPU = re.compile(r"(?:_Z(?:T[VIS])?NK?(?:2at|3c10|5torch)|(?:aoti_)?torch_)\w*?(?i:xpu|sycl)")


@dataclass(frozen=True)
class SyclRuntime:
    """What a test is given for SYCL, which for most tests is nothing."""

    prefixes: tuple[Path, ...] = ()  # with the libraries that a stand-in torch lacks
    variables: dict[str, str] = field(default_factory=dict)
    stand_ins: tuple[str, ...] = ()  # for the device

    @property
    def libraries(self) -> set[str]:
        return {file.name for prefix in self.prefixes for file in prefix.glob("lib/*.so*")}


def check_sycl_runtime(cell: Cell, build: BuildSettings, own: CellSettings, *, is_real_torch: bool) -> tuple[str, ...]:
    """What stands in for the cell's device here. Raises UnavailableError, and downloads nothing."""
    if not _is_asked_for(cell, build):
        return ()
    if not is_real_torch:
        runtime_version(cell.torch)
    has_device = is_real_torch and "xpu" in gpu_families()
    calls_kernels = own.smoke or own.tests  # which loading alone does not
    return (CPU_FOR_INTEL_GPU,) if calls_kernels and not has_device else ()


def provide_sycl_runtime(
    cell: Cell,
    build: BuildSettings,
    own: CellSettings,
    wheel: Wheel,
    environment: Environment,
    log: Log,
    *,
    is_real_torch: bool,
) -> SyclRuntime:
    stand_ins = check_sycl_runtime(cell, build, own, is_real_torch=is_real_torch)
    prefixes: tuple[Path, ...] = ()
    runtime, cache = environment.path, environment.cache  # where the real torch's requirements put it
    if _is_asked_for(cell, build) and not is_real_torch:
        runtime = provide_runtime(cache, log, cell.torch)
        _check_release(wheel, runtime, cell)
        check_symbols(wheel, environment.site_packages, cell.backend, _OF_TORCHS_XPU.match)
        prefixes = (runtime, provide_empty_xpu_libraries(cache, log))
    # The package's own .icd file has a placeholder for this path.
    variables = {"OCL_ICD_FILENAMES": str(runtime / _CPU_RUNTIME), "ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
    return SyclRuntime(prefixes, variables if stand_ins else {}, stand_ins)


def _is_asked_for(cell: Cell, build: BuildSettings) -> bool:
    return build.sycl and cell.backend.family == "xpu" and cell.platform.binary_format is BinaryFormat.ELF


def _check_release(wheel: Wheel, runtime: Path, cell: Cell) -> None:
    for name in sorted(wheel.needed):
        if name.startswith("libsycl.so") and not (runtime / "lib" / name).exists():
            raise StepError(
                f"the wheel needs {name}, but torch {cell.torch} brings the SYCL runtime "
                f"{runtime_version(cell.torch)}, which has another; build a wheel for that torch, with "
                'torch-abi = "classic"'
            )
