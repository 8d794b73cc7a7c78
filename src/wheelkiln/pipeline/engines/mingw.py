"""The local engine for Windows cells: a cross-build with MinGW, for CMake projects on torch's stable ABI."""

import re
from functools import partial
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build
from wheelkiln.matrix.platforms import BinaryFormat, Platform
from wheelkiln.pipeline.engines.cmake import write_toolchain_file, write_torch_package
from wheelkiln.pipeline.engines.compilers import CompilerScripts
from wheelkiln.pipeline.engines.engine import BuildEnvironment, BuildRequest, Engine, check_local_host
from wheelkiln.pipeline.engines.pep517 import compile_wheel
from wheelkiln.pipeline.engines.variables import local_variables, pkg_config_path, prefix_variables
from wheelkiln.pipeline.facts import ProjectFacts
from wheelkiln.process import Log
from wheelkiln.project.files import read_code
from wheelkiln.project.setup_script import SetupScript
from wheelkiln.toolchain.environment import make_empty_environment
from wheelkiln.toolchain.gcc import provide_build_tools, provide_mingw
from wheelkiln.toolchain.host import project_environment
from wheelkiln.toolchain.libraries import libraries_for_build
from wheelkiln.toolchain.torch import make_torch_environment, stand_ins_for
from wheelkiln.wheel.repair import Bundling

_OTHER_ENGINE = "build it on Windows with `--engine cibuildwheel`"

# Windows torch cannot be imported here, so this package answers the questions that builds ask of it.
_TORCH_PATHS = {
    "__init__.py": "from torch import utils, version\nfrom torch.version import __version__\n",
    "utils/__init__.py": (
        "from pathlib import Path\n\ncmake_prefix_path = str(Path(__file__).parents[1] / 'share' / 'cmake')\n"
    ),
    "utils/cpp_extension.py": (
        "from pathlib import Path\n\n_TORCH = Path(__file__).parents[1]\n"
        "def include_paths(*_, **__): return [f'{_TORCH}/include', f'{_TORCH}/include/torch/csrc/api/include']\n"
        "def library_paths(*_, **__): return [f'{_TORCH}/lib']\n"
    ),
}


class MinGW:
    def host_for(self, platform: Platform) -> Platform | None:
        return platform.local_host if platform.binary_format is BinaryFormat.PE else None

    def check(self, build: Build, source: Path, facts: ProjectFacts) -> tuple[str, ...]:
        check_local_host(build.target.platform)
        if build.settings.torch_abi != "stable":
            raise UnavailableError(
                f'torch\'s classic ABI needs MSVC; {_OTHER_ENGINE}, or declare torch-abi = "stable" if that is true'
            )
        how_it_builds = read_code(source / "pyproject.toml") + SetupScript(source).text
        if not re.search(r"(?i)cmake|scikit.build|skbuild", how_it_builds):
            raise UnavailableError(f"only a CMake project can be cross-built; {_OTHER_ENGINE}")
        if "cuda" in facts.kernels and build.target.backend.cuda:
            raise UnavailableError(f"nvcc cannot cross-build .cu files; {_OTHER_ENGINE}")
        return ("MinGW stood in for MSVC, in a cross-build on Linux",)

    def provision(self, request: BuildRequest, log: Log) -> BuildEnvironment:
        cell, settings, cache, work = request.build.target, request.build.settings, request.cache, request.work
        platform, triplet = cell.platform, cell.platform.triplet
        mingw = provide_mingw(cache, log, platform)
        tools = provide_build_tools(cache, log)
        libraries = libraries_for_build(cache, log, cell, settings)
        target, torch = make_torch_environment(cache, log, cell, work / "target")
        environment = make_empty_environment(cache, log, cell.python, work / "env", platform.local_host)
        torch_folder = _describe_torch(target.site_packages / "torch", environment.site_packages / "torch")
        scripts = CompilerScripts(request, mingw.parent, tools, torch_folder)
        compilers = scripts.write_gcc({name: mingw / name for name in (f"{triplet}-gcc", f"{triplet}-g++")})

        cmake_settings: dict[str, str | Path] = {
            "CMAKE_SYSTEM_NAME": platform.cmake_system,
            "CMAKE_SYSTEM_PROCESSOR": platform.cmake_processor,
            "CMAKE_C_COMPILER": compilers / f"{triplet}-gcc",
            "CMAKE_CXX_COMPILER": compilers / f"{triplet}-g++",
            "CMAKE_RC_COMPILER": mingw / f"{triplet}-windres",
            "Torch_DIR": write_torch_package(torch_folder / "share" / "cmake" / "Torch", torch_folder, torch.release),
            **_python_settings(cell, target.path),
        }
        prefixes = [*filter(None, [libraries.prefix]), torch_folder]
        variables = {
            **project_environment(work, environment.python.parent, mingw, compilers, tools),
            **local_variables(request, torch_folder, libraries.cuda_home),
            **prefix_variables(settings, libraries.root, libraries.prefix),
            "PKG_CONFIG_PATH": pkg_config_path(prefixes),
            "LDFLAGS": "-static -Wl,--no-insert-timestamp",  # users have no MinGW runtime
            "SETUPTOOLS_EXT_SUFFIX": f".{cell.cpython_tag}-{platform.wheel_tag}.pyd",
            "CMAKE_TOOLCHAIN_FILE": str(write_toolchain_file(work, prefixes, cmake_settings)),
        }
        return BuildEnvironment(
            compile=partial(compile_wheel, request, environment, variables),
            variables=variables,
            bundling=Bundling(platform, libraries.folders),
            libraries=libraries,
            stand_ins=stand_ins_for(cell, torch.backend),
        )


ENGINE: Engine = MinGW()


def _describe_torch(real: Path, package: Path) -> Path:
    (package / "utils").mkdir(parents=True)
    for name in ("include", "lib", "version.py"):
        (package / name).symlink_to(real / name)
    for name, text in _TORCH_PATHS.items():
        (package / name).write_text(text, encoding="utf-8")
    return package


def _python_settings(cell: Cell, windows_python: Path) -> dict[str, Path]:
    """The settings that point CMake's FindPython at the headers and import libraries of Windows' CPython."""
    files = {
        "INCLUDE_DIR": windows_python / "include",
        "LIBRARY": windows_python / "libs" / f"python{cell.python.replace('.', '')}.lib",
        "SABI_LIBRARY": windows_python / "libs" / "python3.lib",
    }
    return {f"{module}_{name}": file for module in ("Python", "Python3") for name, file in files.items()}
