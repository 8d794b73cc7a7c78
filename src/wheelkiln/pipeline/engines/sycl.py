"""What the engines do about SYCL: whether a build can have icpx, and the local engine's installation of it."""

import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.pipeline.facts import ProjectFacts
from wheelkiln.process import Log
from wheelkiln.toolchain.files import append_text, write_script
from wheelkiln.toolchain.gcc import sysroot_of
from wheelkiln.toolchain.sycl import (
    TORCH_XPU_LIBRARIES,
    compiler_version,
    provide_compiler,
    provide_empty_xpu_libraries,
    runtime_version,
)
from wheelkiln.toolchain.torch import InstalledTorch
from wheelkiln.wheel import providers

_HEADERS = ("sycl", "syclcompat*", "CL", "std", "ur_*")  # the prefix's others are those of its own dependencies
# The last option wins, so -shared-intel keeps Intel's static libraries out. A device link refuses linker options.
_SCRIPT = """\
is_library=
for argument; do
  shift
  case $argument in -march=native|-xHost|-xhost) argument=-march={cpu};; esac  # the builder's CPU is not the user's
  case $argument in -shared) is_library=1;; esac
  set -- "$@" "$argument"
done
[ -z "$is_library" ] || set -- "$@" -shared-intel -Wl,--exclude-libs,libstdc++.a
exec {compiler} --start-no-unused-arguments {options} --end-no-unused-arguments "$@"\
"""
# Added to torch.xpu. torch itself gets the truth, or it would call into the libraries that a stand-in lacks.
_PRETEND = """

def _say_yes_to_the_build(real):
    import functools, sys

    @functools.wraps(real)
    def ask():
        caller = sys._getframe(1).f_globals.get("__name__", "")
        is_torch = caller.partition(".")[0] == "torch"
        return real() if is_torch and (caller, real.__name__) != ("torch.utils.cpp_extension", "_is_compiled") else True

    return ask


_is_compiled = _say_yes_to_the_build(_is_compiled)
is_available = _say_yes_to_the_build(is_available)
"""
# Added to a stand-in's CMake package: the targets that an XPU torch's own has.
_CMAKE_TARGETS = """
if(NOT TARGET torch::xpurt)
  find_library(SYCL_LIBRARY sycl PATHS "$ENV{SYCL_ROOT}/lib" NO_DEFAULT_PATH REQUIRED)
  set(SYCL_INCLUDE_DIR "$ENV{SYCL_ROOT}/include" "$ENV{SYCL_ROOT}/include/sycl")
  foreach(name sycl xpurt)
    add_library(torch::${name} INTERFACE IMPORTED)
    target_include_directories(torch::${name} INTERFACE ${SYCL_INCLUDE_DIR})
    target_link_libraries(torch::${name} INTERFACE "${SYCL_LIBRARY}")
  endforeach()
  foreach(name c10_xpu torch_xpu)
    add_library(${name} UNKNOWN IMPORTED)
    set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${TORCH_INSTALL_PREFIX}/lib/lib${name}.so")
    target_link_libraries(${name} INTERFACE c10 torch::xpurt)
    target_link_libraries(torch INTERFACE ${name})
  endforeach()
endif()
set(PYTORCH_FOUND_XPU TRUE)
"""


@dataclass(frozen=True)
class SyclToolkit:
    """What a build is given for SYCL, which for most builds is nothing."""

    programs: tuple[Path, ...] = ()
    prefixes: tuple[Path, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


def _needs_icpx(build: Build, facts: ProjectFacts) -> bool:
    return build.target.backend.family == "xpu" and (build.settings.sycl or "xpu" in facts.kernels)


def check_local_icpx(build: Build, facts: ProjectFacts) -> None:
    """Raise UnavailableError if a build needs icpx, and the local engine may not or cannot install it."""
    if not _needs_icpx(build, facts):
        return
    if not build.settings.sycl:
        raise UnavailableError(
            "the project's SYCL sources need Intel's compiler; set sycl = true to install it and accept Intel's "
            "licence for it, or gpu-code = false if this cell is meant to compile none"
        )
    compiler_version(build.target.torch)


def check_own_icpx(build: Build, facts: ProjectFacts, *, may_bring_it: bool) -> None:
    """Raise UnavailableError if a build under cibuildwheel needs icpx, and nothing of the user's can bring it.

    `may_bring_it` says that the project's own options name an image or a command.
    """
    settings, in_container = build.settings, build.target.platform.container_option
    brought = settings.container if in_container else shutil.which("icx")
    if _needs_icpx(build, facts) and not (brought or settings.before_build or may_bring_it):
        remedy = (
            'set `container` to an image that has it, or engine = "local" and sycl = true'
            if in_container
            else "install it, and run wheelkiln after its setvars.bat"
        )
        raise UnavailableError(
            f"Intel's SYCL compiler is not installed for cibuildwheel; {remedy}, or set sycl = false and "
            "gpu-code = false if this cell is meant to compile no SYCL"
        )


def provide_sycl(request: BuildRequest, log: Log, gcc: Path, torch_folder: Path, torch: InstalledTorch) -> SyclToolkit:
    """Install icpx if the config asks for it, and make the build's torch ready for it."""
    cell = request.build.target
    if not (request.build.settings.sycl and cell.backend.family == "xpu"):
        return SyclToolkit()
    home = request.work / "sycl"
    _make_home(home, provide_compiler(request.cache, log, cell.torch), gcc, request)
    append_text(torch_folder / "xpu" / "__init__.py", _PRETEND)
    if torch.backend != cell.backend:
        _fill_in_stand_in(request, log, torch_folder)
    # The list that torch would choose needs ocloc, which comes with a GPU's driver. An empty one gives SPIR-V alone.
    variables = {"SYCL_ROOT": str(home), "CMPLR_ROOT": str(home), "TORCH_XPU_ARCH_LIST": ""}
    return SyclToolkit((home / "bin",), (home,), variables)


def _make_home(home: Path, prefix: Path, gcc: Path, request: BuildRequest) -> None:
    """Make `home` look like Intel's own installation, on the cell's gcc. It has only libraries that torch brings."""
    triplet, cpu = request.build.target.platform.triplet, request.build.target.platform.baseline_cpu
    (gcc_libraries,) = (gcc / "lib" / "gcc" / triplet).iterdir()
    options = [
        *(f"--target={triplet}", f"--gcc-toolchain={gcc}", f"--sysroot={sysroot_of(gcc)}", f"-B{gcc / 'path'}"),
        f"-L{gcc_libraries}",  # which has the old libstdc++ first
        *(f"-ffile-prefix-map={request.cache.root}=/wheelkiln", f"-ffile-prefix-map={request.work.parent}=/build"),
    ]
    for name in ("icpx", "icx"):
        compiler = shlex.quote(str(prefix / "bin" / name))
        write_script(home / "bin" / name, _SCRIPT.format(compiler=compiler, options=shlex.join(options), cpu=cpu))
    files = [file for pattern in _HEADERS for file in (prefix / "include").glob(pattern)]
    files += [file for file in prefix.glob("lib/*.so*") if providers.gpu_family_of(file.name) == "xpu"]
    files += [*prefix.glob("lib/libOpenCL.so*"), *prefix.glob("lib/cmake/Intel*")]  # which CMake's packages look for
    for file in files:
        link = home / file.relative_to(prefix)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)


def _fill_in_stand_in(request: BuildRequest, log: Log, torch_folder: Path) -> None:
    """Add to another backend's torch what a build looks for in the XPU one. Every torch has the headers but one."""
    empty = provide_empty_xpu_libraries(request.cache, log) / "lib"
    for name in TORCH_XPU_LIBRARIES:
        shutil.copyfile(empty / f"lib{name}.so", torch_folder / "lib" / f"lib{name}.so")
    macros = torch_folder / "include" / "c10" / "xpu" / "impl" / "xpu_cmake_macros.h"
    macros.parent.mkdir(parents=True, exist_ok=True)
    macros.write_text("#pragma once\n#define C10_XPU_BUILD_SHARED_LIBS\n", encoding="utf-8")
    year, minor, patch = runtime_version(request.build.target.torch).split(".")
    append_text(torch_folder / "version.py", f"\nxpu = '{year}{minor:0>2}{patch:0>2}'\n")
    if (package := request.work / "Torch" / "TorchConfig.cmake").exists():
        append_text(package, _CMAKE_TARGETS)
