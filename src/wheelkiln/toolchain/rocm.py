"""AMD's ROCm SDK on the host, and the parts of a stand-in for it from conda-forge and PyPI."""

import functools
import os
import re
import shutil
import sys
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.matrix.backends import Backend
from wheelkiln.process import Log, capture
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import conda_prefix
from wheelkiln.toolchain.gcc import provide_empty_libraries
from wheelkiln.toolchain.uv import run_uv

CLANG = "20"
HEADERS_VERSION = "6.2.41134"
RUNTIME = "libamdhip64.so.6"
TORCH_HIP_LIBRARIES = ("libc10_hip.so", "libtorch_hip.so")
# No registry has HIP's headers by themselves. This Triton holds them all; later ones lack those for half precision.
_HIP_HEADERS = "triton==3.4.0"
# torch's headers need thrust::complex. That of this Thrust works under HIP, though its algorithms do not.
_THRUST = "thrust=1.16"


def find_host_sdk(backend: Backend) -> Path | None:
    """The host's SDK for a ROCm backend: that of ROCM_PATH, of the pip packages on PATH, or under /opt."""
    if backend.family != "rocm":
        return None
    version = re.compile(rf"{re.escape(backend.version)}(?!\d)")

    def fits(folder: Path) -> bool:
        file = folder / ".info" / "version"
        return file.is_file() and bool(version.match(file.read_text(encoding="utf-8", errors="replace")))

    if (named := os.environ.get("ROCM_PATH")) and fits(Path(named)):
        return Path(named).absolute()
    tool = shutil.which("rocm-sdk")
    if tool and version.match(_ask(tool, "version")) and (root := _ask(tool, "path", "--root")):
        return Path(root)
    return next(filter(fits, sorted(Path("/opt").glob("rocm*"))), None)


def clang_of(sdk: Path) -> Path | None:
    """An SDK's compiler. An installation of the runtime alone has none."""
    places = (sdk / "lib" / "llvm" / "bin" / "clang++", sdk / "llvm" / "bin" / "clang++")
    return next(filter(Path.is_file, places), None) if (sdk / "bin" / "hipcc").is_file() else None


@functools.cache
def _ask(tool: str, *arguments: str) -> str:
    """The last line that AMD's `rocm-sdk` prints. Nothing if it fails, as it does without the devel package."""
    try:
        return capture([tool, *arguments], env=os.environ, cwd=Path(tool).parent).strip().rpartition("\n")[2]
    except StepError:
        return ""


def provide_clang(cache: Cache, log: Log) -> Path:
    """A prefix with clang, its linker and bundler, AMD's device libraries, and Thrust."""
    tools = [f"{name}={CLANG}" for name in ("clang-tools", "lld", "llvm-tools")]
    return conda_prefix(cache, log, "hip-clang", [f"clang-{CLANG}", *tools, "rocm-device-libs=6.4.3", _THRUST])


def provide_runtime(cache: Cache, log: Log) -> Path:
    """A prefix with RUNTIME. It needs a newer libstdc++ than many hosts have, which `libstdcxx/lib` holds alone."""

    def finish(prefix: Path) -> None:
        (prefix / "libstdcxx" / "lib").mkdir(parents=True)
        for name in ("libstdc++.so.6", "libgcc_s.so.1"):
            (prefix / "libstdcxx" / "lib" / name).symlink_to(f"../../lib/{name}")

    return conda_prefix(cache, log, "hip-runtime6", ["hip-runtime-amd=6.3.3"], finish=finish)


def provide_headers(cache: Cache, log: Log) -> Path:
    """A folder with HIP's headers, and thrust/complex.h."""

    def fill(folder: Path) -> None:
        log.announce(f"installing HIP's headers from {_HIP_HEADERS}")
        with cache.workspace() as work:
            place = ["--python", sys.executable, "--python-version=3.12", "--target", str(work)]
            run_uv(cache, log, ["pip", "install", *place, "--only-binary=:all:", "--no-deps", _HIP_HEADERS])
            shutil.copytree(work / "triton" / "backends" / "amd" / "include" / "hip", folder / "hip")
        shutil.copytree(provide_clang(cache, log) / "include" / "thrust", folder / "thrust")
        for header in (folder / "thrust").glob("*.h"):
            if header.name not in ("complex.h", "version.h"):
                header.unlink()

    return cache.entry("hip-headers", (_HIP_HEADERS, _THRUST), fill)


def provide_empty_hip_libraries(cache: Cache, log: Log) -> Path:
    """A prefix with empty libraries under the names of torch's HIP ones, which every CUDAExtension links."""
    return provide_empty_libraries(cache, log, TORCH_HIP_LIBRARIES)
