"""The local engine's workshop for Linux: manylinux_2_28 with no container, and the host's toolchains out of sight."""

import shlex
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import backend_family, cuda_version
from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.workshop import Workshop, common_variables, torch_stand_ins
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import GLIBC_FLOOR
from wheelkiln.toolchain.environment import make_environment
from wheelkiln.toolchain.gcc import provide_build_tools, provide_gcc, sysroot_of
from wheelkiln.toolchain.host import join_paths, project_environment
from wheelkiln.toolchain.libraries import find_rocm, provide_libraries

_COMPILERS = {"CC": "gcc", "CXX": "g++", "LDSHARED": "gcc -shared", "LDCXXSHARED": "g++ -shared"}

# Projects name host folders outright, as in find_library(... PATHS /usr/local/lib).
_CMAKE_TOOLCHAIN = """\
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
file(GLOB wheelkiln_host_prefixes /usr /usr/local /usr/local/cuda* /opt/cuda* /opt/local)
list(APPEND CMAKE_IGNORE_PREFIX_PATH ${wheelkiln_host_prefixes})
foreach(prefix IN LISTS wheelkiln_host_prefixes)
  foreach(folder bin include lib lib64 include/x86_64-linux-gnu lib/x86_64-linux-gnu)
    list(APPEND CMAKE_IGNORE_PATH ${prefix} ${prefix}/${folder})
  endforeach()
endforeach()
"""


def provision_linux(build: Build, pypi_backend: str, cache: Cache, work: Path, log: Log) -> Workshop:
    cell = build.target
    rocm = find_rocm(cell.backend) if backend_family(cell.backend) == "rocm" else None
    gcc = provide_gcc(cache, log)
    tools = provide_build_tools(cache, log)
    libraries = provide_libraries(cache, log, build.settings.native_libraries, cell.backend)
    environment = make_environment(cache, log, cell, pypi_backend, work / "env")
    if rocm and environment.torch.backend != cell.backend:
        raise UnavailableError(f"no {cell.backend} build of torch can be had; set WHEELKILN_TORCH_INDEX to reach one")

    prefixes = [prefix for prefix in (libraries, rocm) if prefix]
    library_folders = [prefix / "lib" for prefix in prefixes]
    # With no CUDA_HOME, torch would find the host's /usr/local/cuda.
    cuda_home = libraries / "cuda" if libraries and cuda_version(cell.backend) else work / "no-cuda"
    toolchain_file = work / "toolchain.cmake"
    toolchain_file.write_text(_CMAKE_TOOLCHAIN, encoding="utf-8")

    programs = [environment.python.parent, gcc / "path", tools, *([rocm / "bin"] if rocm else [])]
    variables = {
        **project_environment(work, *programs),
        **common_variables(cell, build.settings.gpu_architectures),
        **_COMPILERS,
        **({"ROCM_PATH": str(rocm)} if rocm else {}),
        **dict.fromkeys(("CUDA_HOME", "CUDA_PATH"), str(cuda_home)),
        "WHEELKILN_TORCH_DIR": str(environment.site_packages / "torch"),
        "CMAKE_TOOLCHAIN_FILE": str(toolchain_file),
        "CMAKE_PREFIX_PATH": join_paths(*prefixes, sysroot_of(gcc) / "usr"),
        "PKG_CONFIG_LIBDIR": join_paths(*(each / name / "pkgconfig" for each in prefixes for name in ("lib", "share"))),
    }
    if prefixes:
        includes = join_paths(*(prefix / "include" for prefix in prefixes))
        variables |= dict.fromkeys(("C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"), includes)
        variables["LDFLAGS"] = shlex.join(
            flag for folder in library_folders for flag in (f"-L{folder}", f"-Wl,-rpath,{folder}")
        )
    return Workshop(
        environment=environment,
        variables=variables,
        platform=f"manylinux_{GLIBC_FLOOR.replace('.', '_')}_x86_64",
        library_folders=(*library_folders, cuda_home / "lib64", sysroot_of(gcc) / "lib64"),
        stand_ins=torch_stand_ins(cell, environment),
    )
