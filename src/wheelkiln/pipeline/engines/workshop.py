"""What an engine is asked for, and what it gives."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.host import join_paths
from wheelkiln.wheel.repair import Bundling

_BYTES_PER_COMPILER = 2 << 30


@dataclass(frozen=True, kw_only=True)
class Order:
    build: Build
    pypi_backend: str
    cache: Cache
    work: Path  # an empty folder, the engine's own
    top: Path  # where a fresh copy of the checkout lies whenever the engine compiles
    source: Path  # the project in that copy


@dataclass(frozen=True, kw_only=True)
class Workshop:
    compile: Callable[[Path, Log], Path]  # given an empty folder for the wheel
    variables: Mapping[str, str]  # for the repair's tools
    bundling: Bundling | None  # None if the engine repairs the wheel itself
    stand_ins: tuple[str, ...]


def cell_variables(cell: Cell) -> dict[str, str]:
    return {f"WHEELKILN_{axis.upper()}": value for axis, value in cell.axes.items()}


def build_variables(build: Build) -> dict[str, str]:
    """What every build is told, whatever its engine."""
    variables = cell_variables(build.target)
    if architectures := build.settings.gpu_architectures:
        variables |= dict.fromkeys(("TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH"), ";".join(architectures))
    return variables


def local_variables(order: Order, torch_folder: Path, cuda_home: Path | None) -> dict[str, str]:
    """What the local engine tells every build, whatever its system."""
    if cuda_home is None and Path("/usr/local/cuda").exists():  # where torch looks when it is told nothing
        cuda_home = order.work / "no-cuda"
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    jobs = os.environ.get("MAX_JOBS") or str(max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_PER_COMPILER)))
    return build_variables(order.build) | {
        **(dict.fromkeys(("CUDA_HOME", "CUDA_PATH"), str(cuda_home)) if cuda_home else {}),
        "WHEELKILN_TORCH_DIR": str(torch_folder),
        "PKG_CONFIG_LIBDIR": str(order.work / "no-packages"),
        "MAX_JOBS": jobs,
        "CMAKE_BUILD_PARALLEL_LEVEL": jobs,
        "CUDA_VISIBLE_DEVICES": "",  # a wheel must not depend on the builder's GPU
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CCACHE_DIR": str(order.cache.root / "ccache"),
        # Every build has a folder of its own, which must not count as a difference.
        "CCACHE_BASEDIR": str(order.work.parent),
        "CCACHE_NOHASHDIR": "1",
    }


def linux_library_variables(prefixes: Sequence[Path]) -> dict[str, str]:
    """Lets gcc, CMake and pkg-config find what these prefixes hold."""
    includes = join_paths(*(prefix / "include" for prefix in prefixes))
    return {
        "CMAKE_PREFIX_PATH": join_paths(*prefixes),
        "PKG_CONFIG_PATH": join_paths(
            *(prefix / name / "pkgconfig" for prefix in prefixes for name in ("lib", "share"))
        ),
        "C_INCLUDE_PATH": includes,
        "CPLUS_INCLUDE_PATH": includes,
        "LDFLAGS": shlex.join(flag for each in prefixes for flag in (f"-L{each}/lib", f"-Wl,-rpath,{each}/lib")),
    }
