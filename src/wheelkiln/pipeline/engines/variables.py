"""The environment variables that a build is given."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.toolchain.cuda import cmake_architectures
from wheelkiln.toolchain.host import join_paths

GCC_NAMES = {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++"}  # what builds call, and what that is
GCC_VARIABLES = {"CC": "gcc", "CXX": "g++", "LDSHARED": "gcc -shared", "LDCXXSHARED": "g++ -shared"}
# A search path is removed from the wheel, but the room that it took is not.
_RPATH_LENGTH = 200
_PREFIX = re.compile(r"\$(WHEELKILN_PREFIX\b|\{WHEELKILN_PREFIX\})")


def cell_variables(cell: Cell) -> dict[str, str]:
    return {f"WHEELKILN_{axis.upper()}": value for axis, value in cell.axes.items()}


def build_variables(request: BuildRequest) -> dict[str, str]:
    """What every build is told, whatever its engine."""
    cell = request.build.target
    switches = {name: value for name, value in request.facts.switches.items() if "CUDA" not in name}
    if request.builds_gpu_code:
        switches = {"FORCE_CUDA": "1", **request.facts.switches}
    elif not cell.backend.facts.device:
        switches["FORCE_ONLY_CPU"] = "1"
    variables = cell_variables(cell) | switches
    if architectures := request.architectures:
        variables[str(cell.backend.facts.architectures_variable)] = ";".join(architectures)
        variables |= {"CUDAARCHS": cmake_architectures(architectures)} if cell.backend.cuda else {}
    return variables


def local_variables(request: BuildRequest, torch_folder: Path, cuda_home: Path | None) -> dict[str, str]:
    """What the local engine tells every build, whatever its system."""
    return build_variables(request) | {
        **(dict.fromkeys(("CUDA_HOME", "CUDA_PATH"), str(cuda_home)) if cuda_home else {}),
        "WHEELKILN_TORCH_DIR": str(torch_folder),
        "PKG_CONFIG_LIBDIR": str(request.work / "no-packages"),
        "MAX_JOBS": str(request.jobs),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(request.jobs),
        "CUDA_VISIBLE_DEVICES": "",  # a wheel must not depend on the builder's GPU
        "SOURCE_DATE_EPOCH": source_date_epoch(),
        "TZ": "UTC",
        "PYTHONHASHSEED": "0",  # the order of a set can become the order of linking
    }


def source_date_epoch() -> str:
    """The time that a wheel's files have: the user's, else the earliest that a zip file can hold."""
    return os.environ.get("SOURCE_DATE_EPOCH") or "315532800"


def prefix_variables(settings: BuildSettings, root: Path | None, prefix: Path | None) -> dict[str, str]:
    """The variables by which build scripts look for a conda environment, if the config asks for libraries."""
    if not (settings.native_libraries or settings.external_libraries):
        return {}
    return {"WHEELKILN_PREFIX": str(prefix), "CONDA_PREFIX": str(root), "BUILD_PREFIX": str(root)}


def with_prefix(values: Mapping[str, str], prefix: str | Path | None) -> dict[str, str]:
    """A config's values with `$WHEELKILN_PREFIX` filled in, since nobody can know that folder beforehand."""
    filled = {name: _PREFIX.sub(lambda _: str(prefix), value) for name, value in values.items()}
    return filled if prefix else dict(values)


def pkg_config_path(prefixes: Sequence[Path]) -> str:
    return join_paths(*(prefix / name / "pkgconfig" for prefix in prefixes for name in ("lib", "share")))


def library_variables(prefixes: Sequence[Path]) -> dict[str, str]:
    """The variables that let gcc, CMake and pkg-config find what these prefixes hold."""
    includes = join_paths(*(prefix / "include" for prefix in prefixes))
    return {
        "CMAKE_PREFIX_PATH": join_paths(*prefixes),
        "PKG_CONFIG_PATH": pkg_config_path(prefixes),
        "C_INCLUDE_PATH": includes,
        "CPLUS_INCLUDE_PATH": includes,
        "LDFLAGS": shlex.join(
            flag for each in prefixes for flag in (f"-L{each}/lib", f"-Wl,-rpath,{each!s:/<{_RPATH_LENGTH}}/lib")
        ),
    }
