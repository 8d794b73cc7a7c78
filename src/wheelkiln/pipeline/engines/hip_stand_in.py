"""Makes a folder that looks like a ROCm SDK, from conda-forge's clang."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.process import Log
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.rocm import CLANG, HEADERS_VERSION, provide_clang, provide_headers

_CLANG = """\
for argument; do
  shift
  case $argument in -march=native) argument=-march={cpu};; esac  # the builder's CPU is not the user's
  set -- "$@" "$argument"
done
exec {command} "$@"\
"""
# Like AMD's hipcc, it takes C++ sources for HIP, and knows the architectures if it is given none.
_HIPCC = """\
targets={targets} links=yes previous=
for argument; do
  shift
  case $argument in --offload-arch=*) targets=;; -c|-E|-S|-M|-MM|--version) links=;; esac
  case $previous,$argument in
    -o,*|-include,*|*,-*) set -- "$@" "$argument";;
    *.cu|*.hip|*.cpp|*.cc|*.cxx) set -- "$@" -x hip "$argument" -x none;;
    *) set -- "$@" "$argument";;
  esac
  previous=$argument
done
[ "$*" = --version ] && echo "HIP version: {version}-0"
exec "$home/bin/amdclang++" --start-no-unused-arguments -O3 $targets "$@" ${{links:+"-L$home/lib" -lamdhip64}}\
"""
_HIPCONFIG = """\
case $1 in
  --platform|-P) printf amd;;
  --rocmpath|-R|--path|-p) printf %s "$home";;
  --hipclangpath|-l) printf %s "$home/bin";;
  --version|-v) printf {version}-0;;
  *) echo "hipconfig: wheelkiln's stand-in does not know $1" >&2; exit 1;;
esac\
"""
# The targets of AMD's package `hip`. CMake's HIP language finds the same ones under the name `hip-lang`.
_TARGETS = """\
get_filename_component(wheelkiln_rocm "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET @::host)
  add_library(@::amdhip64 UNKNOWN IMPORTED)
  set_target_properties(@::amdhip64 PROPERTIES IMPORTED_LOCATION "${wheelkiln_rocm}/lib/libamdhip64.so"
                        INTERFACE_INCLUDE_DIRECTORIES "${wheelkiln_rocm}/include")
  add_library(@::host INTERFACE IMPORTED)
  set_target_properties(@::host PROPERTIES INTERFACE_LINK_LIBRARIES @::amdhip64
                        INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1)
  add_library(@::device INTERFACE IMPORTED)
  set_target_properties(@::device PROPERTIES INTERFACE_LINK_LIBRARIES @::host)
  foreach(target IN LISTS GPU_TARGETS)
    set_property(TARGET @::device APPEND PROPERTY INTERFACE_COMPILE_OPTIONS
                 "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-xhip;--offload-arch=${target}>")
  endforeach()
endif()
"""
_PACKAGE_ENDINGS = {
    "hip-lang": "set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)\n",
    "hip": 'set(hip_INCLUDE_DIRS "${wheelkiln_rocm}/include")\nset(HIP_INCLUDE_DIRS "${hip_INCLUDE_DIRS}")\n'
    "set(hip_LIBRARIES hip::host hip::device)\nset(HIP_LIBRARIES ${hip_LIBRARIES})\n",
}
_PACKAGE_VERSION = "set(PACKAGE_VERSION {})\nset(PACKAGE_VERSION_COMPATIBLE TRUE)\n"


def write_clang(script: Path, clang: Path, options: Sequence[str], cpu: str) -> Path:
    """Write a script that runs clang with options, of which it needs only some at each call. `cpu` is the baseline."""
    words = [str(clang), "--start-no-unused-arguments", *options, "--end-no-unused-arguments"]
    return write_script(script, _CLANG.format(cpu=cpu, command=shlex.join(words)))


def make_stand_in_sdk(
    request: BuildRequest, log: Log, home: Path, runtime: Path, options: Sequence[str], architectures: Sequence[str]
) -> Path:
    """Fill `home`, and give its clang. `runtime` is the libamdhip64 to link."""
    cache, cpu = request.cache, request.build.target.platform.baseline_cpu
    prefix = provide_clang(cache, log)
    own = [
        *("--no-default-config", f"--rocm-path={home}", f"--rocm-device-lib-path={prefix}/lib/amdgcn/bitcode"),
        "-DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP",
    ]
    clang = write_clang(home / "bin" / "amdclang++", prefix / "bin" / f"clang++-{CLANG}", [*own, *options], cpu)
    targets = shlex.quote(" ".join(f"--offload-arch={each}" for each in architectures))
    for name, text in {"hipcc": _HIPCC, "hipconfig": _HIPCONFIG}.items():
        body = text.format(targets=targets, version=HEADERS_VERSION)
        write_script(home / "bin" / name, f"home={shlex.quote(str(home))}\n{body}")
    (home / "include").symlink_to(provide_headers(cache, log))
    numbers = zip(("MAJOR", "MINOR", "PATCH"), HEADERS_VERSION.split("."), strict=True)
    files = {"share/hip/version": "".join(f"HIP_VERSION_{part}={number}\n" for part, number in numbers)}
    for name, ending in _PACKAGE_ENDINGS.items():
        files[f"lib/cmake/{name}/{name}-config.cmake"] = _TARGETS.replace("@", name) + ending
        files[f"lib/cmake/{name}/{name}-config-version.cmake"] = _PACKAGE_VERSION.format(HEADERS_VERSION)
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, encoding="utf-8")
    (home / "lib" / "libamdhip64.so").symlink_to(runtime)
    return clang
