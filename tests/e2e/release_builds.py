"""Provisions a build of this repository's `release` profile with its real engine, and gives that to the real CMake.

For Windows, clang-cl stands in for cl.exe and llvm-lib for lib.exe, and nothing is compiled but CMake's own probes.
"""

import contextlib
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from e2e.fuzz.campaign import PACKAGES
from e2e.test_cibuildwheel import parse
from repositories import ROOT

from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.engines import engine_for
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.pipeline.facts import read_facts
from wheelkiln.pipeline.planning import plan_project
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import conda_prefix
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.gcc import provide_build_tools
from wheelkiln.toolchain.torch import TorchTemplate
from wheelkiln.toolchain.uv import run_uv

BUILDS = {build.id: build for build in plan_project(Selection(project=ROOT, profile="release")).builds}
BANNER = "Microsoft (R) C/C++ Optimizing Compiler Version {} for x64"


def llvm_tools(folder):
    return conda_prefix(Cache.from_environment(), Log(folder / "llvm.txt"), "clang", PACKAGES) / "bin"


def activate_double(folder, monkeypatch):
    """Make this process look like a developer prompt of Visual Studio 2022."""
    write_script(folder / "msvc" / "cl.exe", f"echo '{BANNER.format('19.44.35211')}' >&2")
    write_script(folder / "msvc" / "lib.exe", f'exec "{llvm_tools(folder)}/llvm-lib" "$@"')
    monkeypatch.setenv("PATH", str(folder / "msvc"), prepend=":")
    monkeypatch.setenv("VSCMD_ARG_TGT_ARCH", "x64")


@contextlib.contextmanager
def provisioned(build, source):
    """The request and what the engine made of it. A toolkit that a double has made does not stay in the cache."""
    cache = Cache.from_environment()
    with cache.workspace() as work:
        top = shutil.copytree(source, work / "source")
        (work / "engine").mkdir()
        places = {"work": work / "engine", "top": top, "root": top, "source": top}
        request = BuildRequest(build=build, cache=cache, facts=read_facts(top).under(build.settings), jobs=1, **places)
        try:
            yield request, engine_for(build).provision(request, Log(work / "log.txt"))
        finally:
            for name in (name for name in cache.used.entries if name.startswith("cuda-msvc")):
                cache.store.remove(cache.root / "tools" / name)


def variables_under_cibuildwheel(request, environment):
    """The variables and the config settings that cibuildwheel gives the build."""
    invocation = environment.compile.__self__
    options = parse(invocation.prepare(request.work / "out"), invocation.variables, request.build.target)
    return options.environment.as_dictionary({**invocation.host, **invocation.variables}), options.config_settings


def check_that_cmake_finds_everything(build, folder, monkeypatch):
    cell = build.target
    if cell.os == "windows":
        activate_double(folder, monkeypatch)
    with provisioned(build, ROOT / "native") as (request, environment):
        log = Log(folder / "log.txt")
        tools = provide_build_tools(request.cache, log)
        lay_out = _for_msvc if cell.os == "windows" else _for_gcc
        variables, config_settings, defined = lay_out(request, environment, log)
        defined |= {name.removeprefix("cmake.define."): value for name, value in config_settings.items()}
        defined |= {"CMAKE_BUILD_TYPE": "Release", "CMAKE_MAKE_PROGRAM": tools / "ninja"}
        out = request.work / "build"

        def run(*command):
            done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        options = [f"-D{name}={value}" for name, value in defined.items()]
        said = run(tools / "cmake", "-GNinja", "-S", request.source, "-B", out, *options)
        run(tools / "ninja", "-C", out, "-n")  # which fails if a source or a library is missing

        assert f"-- torch {cell.torch}: " in said
        rules = (out / "build.ninja").read_text()
        assert ("bindings/nvjpeg.cpp" in rules, "bindings/rocjpeg.cpp" in rules) == (
            cell.backend.family == "cuda",
            cell.backend.family == "rocm",
        )
        assert ("/EHsc" in rules) == (cell.os == "windows")
        found = re.findall(r"(?m)^KILN_\w+:FILEPATH=(.*)", (out / "CMakeCache.txt").read_text())
        assert all(Path(file).resolve().is_relative_to(request.cache.root) for file in found), found
        return {Path(file).name for file in found}


def _for_msvc(request, environment, log):
    variables, config_settings = variables_under_cibuildwheel(request, environment)
    assert variables["DISTUTILS_USE_SDK"] == "1"
    torch, _ = TorchTemplate.of(request.cache, request.build.target).provide(log)
    (request.work / "site").mkdir()
    (request.work / "site" / "torch").symlink_to(torch.site_packages / "torch")
    variables |= {
        "PYTHONPATH": str(request.work / "site"),
        "PATH": "/usr/bin:/bin",
        "CMAKE_PREFIX_PATH": variables["CMAKE_PREFIX_PATH"].replace(";", ":"),
    }
    llvm = llvm_tools(log.path.parent)
    defined = {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_SYSTEM_PROCESSOR": "AMD64",
        "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",  # there is no Windows SDK to link
        "CMAKE_CXX_COMPILER": llvm / "clang-cl",
        "CMAKE_AR": llvm / "llvm-lib",
        "CMAKE_RC_COMPILER": llvm / "llvm-rc",
        "Python_EXECUTABLE": sys.executable,
    }
    return variables, config_settings, defined


def _for_gcc(request, environment, log):
    python = shutil.which("python", path=environment.variables["PATH"])
    requires = tomllib.loads((request.source / "pyproject.toml").read_text())["build-system"]["requires"]
    run_uv(request.cache, log, ["pip", "install", "--link-mode=copy", f"--python={python}", *requires])
    return dict(environment.variables), request.build.settings.config_settings, {"Python_EXECUTABLE": python}
