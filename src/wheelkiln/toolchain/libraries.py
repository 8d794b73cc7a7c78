"""The native libraries that a build links: those that the config names, and the backend's toolkit."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.platforms import Platform
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import conda_prefix, remove_compiler_runtime
from wheelkiln.toolchain.files import link_tree
from wheelkiln.toolchain.uv import foreign_options, run_uv


@dataclass(frozen=True)
class Libraries:
    prefix: Path | None  # with include/ and lib/
    cuda_home: Path | None  # a toolkit without nvcc
    folders: tuple[Path, ...]  # where the shared libraries of both are


def provide_libraries(
    cache: Cache, log: Log, cell: Cell, specs: Sequence[str], cuda_libraries: Sequence[str] | None
) -> Libraries:
    """Install `specs`. A CUDA cell also gets its runtime and `cuda_libraries`, unless that is None."""
    platform = cell.platform
    cuda = None if cuda_libraries is None else cell.backend.cuda
    if not platform.cuda_target:  # conda's layout for Windows
        prefix = conda_prefix(cache, log, "libraries", specs, platform=platform) / "Library" if specs else None
        cuda_home = _toolkit_from_wheels(cache, log, platform, cuda, cuda_libraries or ()) if cuda else None
        return Libraries(prefix, cuda_home, tuple(folder / "bin" for folder in (prefix, cuda_home) if folder))
    if cuda:
        packages = ["cuda-nvrtc-dev" if name == "nvrtc" else f"lib{name}-dev" for name in cuda_libraries or ()]
        specs = [*specs, *packages, f"cuda-version={cuda}", "cuda-cudart-dev", f"cuda-crt-dev_{platform.conda}"]
    if not specs:
        return Libraries(None, None, ())
    prefix = conda_prefix(cache, log, "libraries", specs, platform=platform, finish=partial(_finish_prefix, platform))
    if not cuda:
        return Libraries(prefix, None, (prefix / "lib",))
    return Libraries(prefix, prefix / "cuda", (prefix / "lib", prefix / "cuda" / "lib64"))


def _finish_prefix(platform: Platform, prefix: Path) -> None:
    remove_compiler_runtime(prefix)
    if (prefix / "targets").exists():
        (prefix / "cuda").mkdir()
        (prefix / "cuda" / "include").symlink_to(f"../targets/{platform.cuda_target}/include")
        (prefix / "cuda" / "lib64").symlink_to(f"../targets/{platform.cuda_target}/lib")


def _toolkit_from_wheels(cache: Cache, log: Log, platform: Platform, cuda: str, libraries: Sequence[str]) -> Path:
    """NVIDIA's wheels, merged into one include/, lib/ and bin/."""
    headers = "nvcc" if cuda.startswith("12.") else "crt"  # which of them has include/crt
    requirement = f"cuda-toolkit[{','.join(sorted({'cudart', headers, *libraries}))}]=={cuda}.*"

    def fill(toolkit: Path) -> None:
        log.announce(f"installing {requirement} for {platform.title}")
        place = foreign_options(platform, Path(sys.executable), toolkit / "wheels")
        run_uv(cache, log, ["pip", "install", *place, requirement])
        (toolkit / "bin").mkdir()
        for package in (toolkit / "wheels" / "nvidia").iterdir():
            for name in ("include", "lib"):
                if (package / name).is_dir():
                    link_tree(package / name, toolkit / name)
            for dll in list(package.glob("bin/**/*.dll")):
                dll.rename(toolkit / "bin" / dll.name)

    return cache.entry(f"cuda-{platform.name}", requirement, fill)


def find_rocm(backend: str) -> Path:
    """The host's ROCm SDK of the backend's version."""
    wanted = backend.removeprefix("rocm")
    named = [Path(os.environ["ROCM_PATH"])] if os.environ.get("ROCM_PATH") else []
    for folder in (*named, *sorted(Path("/opt").glob("rocm*"))):
        version_file = folder / ".info" / "version"
        if version_file.is_file() and re.match(rf"{re.escape(wanted)}\b", version_file.read_text(encoding="utf-8")):
            return folder
    raise UnavailableError(
        f"this host has no ROCm {wanted} SDK; install it and set ROCM_PATH, "
        "or build in a container with `--engine cibuildwheel`"
    )
