"""A CUDA toolkit with nvcc, put together from conda-forge's compiler and the libraries that torch brings."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from wheelkiln.matrix.axes import version_key
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import conda_prefix

_TARGET = Path("targets", "x86_64-linux")

# nvcc finds its parts through this file, and CMake learns from nvcc where the toolkit is.
_PROFILE = """\
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(TOP)/bin:
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""


def default_architectures(cuda: str) -> tuple[str, ...]:
    """One for each generation from Volta or Turing on, since code runs on its generation's later GPUs too."""
    generations = ["7.0" if cuda.startswith("12.") else "7.5", "8.0", "9.0"]
    generations += ["10.0", "12.0"] if version_key(cuda) >= version_key("12.8") else []
    return *generations[:-1], f"{generations[-1]}+PTX"


def provide_nvcc(cache: Cache, log: Log, cuda: str) -> Path:
    # Plain cuda-nvcc would bring another gcc and sysroot.
    specs = [f"cuda-version={cuda}", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-driver-dev", "cuda-profiler-api"]
    return conda_prefix(cache, log, f"nvcc{cuda}", specs)


def assemble_toolkit(home: Path, nvcc: Path, declared: Path | None, site_packages: Path) -> Path:
    """Make `home` look like NVIDIA's own installation. `declared` holds the config's `cuda-libraries`.

    Gives the real nvcc. The caller writes `bin/nvcc` as a script that runs it.
    """
    torchs = sorted(site_packages.glob("nvidia/*"))
    includes = [nvcc / _TARGET / "include", *([declared / "include"] if declared else [])]
    _link_contents(home / "include", [*includes, *(package / "include" for package in torchs)])
    libraries = [nvcc / _TARGET / "lib", *([declared / "lib64"] if declared else [])]
    _link_contents(home / "lib64", [*libraries, *(package / "lib" for package in torchs)])
    for library in sorted((home / "lib64").glob("*.so.*")):  # wheels lack the names that a linker looks for
        _link(library.with_name(re.sub(r"\.so\..*", ".so", library.name)), library)
    _link_contents(home / "bin", [nvcc / "bin"])
    for name in ("nvcc", "nvcc.profile"):
        (home / "bin" / name).unlink()
    (home / "libexec").mkdir()
    (home / "libexec" / "nvcc.profile").write_text(_PROFILE, encoding="utf-8")
    _link(home / "libexec" / "crt", home / "bin" / "crt")
    _link(home / "libexec" / "nvcc", nvcc / "bin" / "nvcc")
    _link(home / "nvvm", nvcc / "nvvm")
    _link(home / "lib", home / "lib64")
    return home / "libexec" / "nvcc"


def cmake_architectures(architectures: Sequence[str]) -> str:
    """torch's `8.0;9.0+PTX` as CMake's `80-real;90`."""
    numbers = (re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", each) for each in architectures)
    return ";".join(f"{match[1]}{match[2]}{'' if match[3] else '-real'}" for match in numbers if match)


def _link_contents(folder: Path, sources: Iterable[Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        for entry in source.glob("*"):
            _link(folder / entry.name, entry)


def _link(link: Path, target: Path) -> None:
    """The first of two with one name stays."""
    if not (link.is_symlink() or link.exists()):
        link.symlink_to(target)
