"""The compilers of a cross-build. They guard torch's kernels, and take the options that setuptools has on Linux."""

import json
import shlex
import sys
from pathlib import Path

from wheelkiln.pipeline.engines import mingw_arguments
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.pipeline.engines.mingw_arguments import Linux, Rules
from wheelkiln.pipeline.engines.variables import GCC_NAMES
from wheelkiln.process import Log
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.host import project_environment
from wheelkiln.toolchain.libraries import Libraries

_GUARD = Path(__file__).with_name("mingw_guard.cpp")
_WRAPPED = ("aoti_torch_library_impl", "torch_library_impl", "torch_parallel_for")


def build_guard(request: BuildRequest, mingw: Path, cached: Path, torch: Path, log: Log) -> list[str]:
    """Compile the guard against C++ exceptions, and give the options that link it. `cached` holds the compilers."""
    triplet, folder = request.build.target.platform.triplet, request.work / "guard"
    folder.mkdir()
    source = folder / _GUARD.name  # so that ccache sees the same path wherever wheelkiln is installed
    source.write_bytes(_GUARD.read_bytes())
    variables, parts = project_environment(request.work), (*_WRAPPED, "shared")
    for part in parts:
        options = ["-O2", f"-DWRAP_{part}", "-c", source.name, "-o", f"{part}.o"]
        log.run([cached / f"{triplet}-g++", *options], env=variables, cwd=folder)
    archive = folder / "libwheelkiln_guard.a"
    log.run([mingw / f"{triplet}-ar", "rcsD", archive, *(f"{part}.o" for part in parts)], env=variables, cwd=folder)
    wraps = [f"-Wl,--wrap={name}" for name in _WRAPPED]
    return [*wraps, f"-Wl,--exclude-libs={archive.name}", str(archive), str(torch / "lib/torch_cpu.lib"), "-lstdc++"]


def write_compilers(
    request: BuildRequest,
    cached: Path,
    guard: list[str],
    *,
    torch: Path,
    python: Path,
    python_libraries: list[Path],
    libraries: Libraries,
) -> Path:
    """A folder for PATH. Its gcc and g++ are for setuptools, and those with MinGW's long names for CMake."""
    cell, folder = request.build.target, request.work / "cross"
    folder.mkdir()
    # Windows' pyconfig.h learns these from MSVC and from setuptools.
    defines = ["-DMS_WIN64=", *(["-DPy_GIL_DISABLED=1"] if cell.free_threaded else [])]
    prefixes = list(filter(None, [libraries.prefix, libraries.cuda_home]))
    library_folders = [str(prefix / name) for prefix in prefixes for name in ("lib", "bin")]
    for_setuptools = Rules(
        always=[*defines, *(f"-isystem{prefix}/include" for prefix in prefixes)],
        # Linux exports every symbol, so code for it marks none, not even PyInit.
        for_dll=["-Wl,--export-all-symbols,--exclude-libs=ALL", *map(str, python_libraries), *guard],
        linux=Linux(python_include=str(python / "include"), torch=str(torch), library_folders=library_folders),
    )
    for_cmake = Rules(always=defines, for_dll=guard, linux=None)
    long_names = {f"{cell.platform.triplet}-{name}": name for name in ("gcc", "g++")}
    for title, rules, names in (("setuptools", for_setuptools, GCC_NAMES), ("cmake", for_cmake, long_names)):
        file = folder / f"{title}.json"
        file.write_text(json.dumps(rules), encoding="utf-8")
        for name, real in names.items():
            compiler = cached / f"{cell.platform.triplet}-{real}"
            command = [sys.executable, "-I", "-S", "-B", mingw_arguments.__file__, file, compiler]
            write_script(folder / name, f'exec {shlex.join(map(str, command))} "$@"')
    return folder
