"""What a build has to work with, once it is provisioned."""

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell, host_os
from wheelkiln.toolchain.environment import Environment

_BYTES_PER_COMPILER = 2 << 30


@dataclass(frozen=True, kw_only=True)
class Workshop:
    environment: Environment  # runs the build backend
    variables: Mapping[str, str]
    platform: str  # the tag of the repaired wheel
    library_folders: tuple[Path, ...]
    stand_ins: tuple[str, ...]


def check_host_can_run(cell: Cell) -> None:
    if (host_os(), platform.machine()) != ("linux", "x86_64"):
        raise UnavailableError("the local engine runs on x86-64 Linux; use such a machine")
    if cell.os != "linux":
        raise UnavailableError("this version of wheelkiln builds only for Linux; pass --os linux")


def torch_stand_ins(cell: Cell, environment: Environment) -> tuple[str, ...]:
    if environment.torch.backend == cell.backend:
        return ()
    return (f"torch {environment.torch} stood in for the {cell.backend} build",)


def common_variables(cell: Cell, gpu_architectures: tuple[str, ...]) -> dict[str, str]:
    """What every build is told, whatever its toolchain."""
    jobs = os.environ.get("MAX_JOBS") or str(_job_count())
    variables = cell_variables(cell) | {"MAX_JOBS": jobs, "CMAKE_BUILD_PARALLEL_LEVEL": jobs}
    variables["CUDA_VISIBLE_DEVICES"] = ""  # a wheel must not depend on the builder's GPU
    if gpu_architectures:
        variables |= dict.fromkeys(("TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH"), ";".join(gpu_architectures))
    return variables


def cell_variables(cell: Cell) -> dict[str, str]:
    return {f"WHEELKILN_{axis.upper()}": value for axis, value in cell.axes.items()}


def _job_count() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_PER_COMPILER))
