"""The native libraries that a build links: those that the config names, and the backend's toolkit."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import cuda_version
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import conda_prefix, remove_compiler_runtime


def provide_libraries(cache: Cache, log: Log, specs: Sequence[str], backend: str) -> Path | None:
    """A prefix with `specs`. For a CUDA backend it has the runtime too, laid out as a toolkit in `cuda`."""
    cuda = cuda_version(backend)
    if cuda:
        specs = [*specs, f"cuda-version={cuda}", "cuda-cudart-dev", "cuda-crt-dev_linux-64"]

    def finish(prefix: Path) -> None:
        remove_compiler_runtime(prefix)
        if cuda:
            (prefix / "cuda").mkdir()
            (prefix / "cuda" / "include").symlink_to(prefix / "targets" / "x86_64-linux" / "include")
            (prefix / "cuda" / "lib64").symlink_to(prefix / "targets" / "x86_64-linux" / "lib")

    return conda_prefix(cache, log, "libraries", specs, finish=finish) if specs else None


def provide_cuda_runtime(cache: Cache, log: Log, cuda: str) -> Path:
    """A folder that holds this version's libcudart alone."""
    prefix = conda_prefix(cache, log, "cudart", [f"cuda-version={cuda}", "cuda-cudart"])
    return prefix / "targets" / "x86_64-linux" / "lib"


def find_rocm(backend: str) -> Path:
    """The host's ROCm SDK of the backend's version. No registry has one to download."""
    wanted = backend.removeprefix("rocm")
    named = [Path(os.environ["ROCM_PATH"])] if os.environ.get("ROCM_PATH") else []
    for folder in (*named, *sorted(Path("/opt").glob("rocm*"))):
        version_file = folder / ".info" / "version"
        if version_file.is_file() and re.match(rf"{re.escape(wanted)}\b", version_file.read_text(encoding="utf-8")):
            return folder
    raise UnavailableError(f"this host has no ROCm {wanted} SDK; install it, and set ROCM_PATH to its folder")
