"""The local engine with gcc: a manylinux wheel with no container, and the host's toolchains out of sight."""

import re
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from wheelkiln.matrix.backends import Backend
from wheelkiln.matrix.plan import Build
from wheelkiln.matrix.platforms import BinaryFormat, Platform
from wheelkiln.pipeline.engines import compile_ahead
from wheelkiln.pipeline.engines.cmake import write_toolchain_file, write_torch_package
from wheelkiln.pipeline.engines.compilers import CompilerScripts
from wheelkiln.pipeline.engines.cross import check_cross_build, provide_target
from wheelkiln.pipeline.engines.engine import (
    BuildEnvironment,
    BuildRequest,
    Engine,
    check_local_host,
    check_torch_has_cuda,
)
from wheelkiln.pipeline.engines.hip import check_local_hipcc, provide_hip
from wheelkiln.pipeline.engines.pep517 import compile_wheel
from wheelkiln.pipeline.engines.sycl import check_local_icpx, provide_sycl
from wheelkiln.pipeline.engines.variables import (
    GCC_NAMES,
    GCC_VARIABLES,
    library_variables,
    local_variables,
    prefix_variables,
)
from wheelkiln.pipeline.facts import ProjectFacts
from wheelkiln.process import Log
from wheelkiln.toolchain.cuda import provide_toolkit
from wheelkiln.toolchain.files import append_text, write_script
from wheelkiln.toolchain.gcc import provide_build_tools, provide_gcc, sysroot_of
from wheelkiln.toolchain.host import project_environment
from wheelkiln.toolchain.libraries import check_conda_has_toolkit, libraries_for_build
from wheelkiln.toolchain.torch import stand_ins_for
from wheelkiln.wheel.repair import Bundling

_GENCODE = Path(__file__).with_name("gencode.py")
_PRETEND = """

def _answer_the_project(real, answer):
    import functools, sys

    @functools.wraps(real)
    def ask(*arguments, **options):
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return real(*arguments, **options) if caller.partition(".")[0] == "torch" else answer

    return ask


is_available = _answer_the_project(is_available, True)
device_count = _answer_the_project(device_count, 1)
current_device = _answer_the_project(current_device, 0)
get_device_capability = _answer_the_project(get_device_capability, {capability!r})
get_device_properties = _answer_the_project(
    get_device_properties, type("Device", (), dict(zip(("major", "minor"), {capability!r}), name="none"))
)
"""


class Gcc:
    def host_for(self, platform: Platform) -> Platform | None:
        return platform.local_host if platform.binary_format is BinaryFormat.ELF else None

    def check(self, build: Build, source: Path, facts: ProjectFacts) -> tuple[str, ...]:
        check_local_host(build.target.platform)
        check_conda_has_toolkit(build.target)
        check_cross_build(build, source, facts)
        if build.target.platform.is_host and build.target.pypi_backend == "cpu":  # a cross-build borrows what it lacks
            check_torch_has_cuda(build.target, source)
        check_local_icpx(build, facts)
        return check_local_hipcc(build, source, facts)

    def provision(self, request: BuildRequest, log: Log) -> BuildEnvironment:
        cell, settings, cache, work = request.build.target, request.build.settings, request.cache, request.work
        gcc = provide_gcc(cache, log, cell.platform)
        tools = provide_build_tools(cache, log)
        libraries = libraries_for_build(cache, log, cell, settings)
        target = provide_target(request, log, gcc)
        environment, torch, sysroot = target.environment, target.torch, sysroot_of(gcc, cell.platform)
        torch_folder = environment.site_packages / "torch"
        scripts = CompilerScripts(request, gcc, tools, torch_folder)
        starts = ("", f"{cell.platform.triplet}-")  # conda's wrappers, such as mpicc, call the long names
        names = {start + name: gcc / "path" / real for name, real in GCC_NAMES.items() for start in starts}
        compilers = scripts.write_gcc(names)
        hip = provide_hip(request, log, gcc, torch_folder, torch)
        programs = [environment.python.parent, compilers, gcc / "path", tools, *target.programs]
        programs += (each / "bin" for each in hip.prefixes)

        cuda, cuda_home, cmake_settings = cell.backend.cuda, libraries.cuda_home, dict(hip.cmake_settings)
        if torch.backend != cell.backend:
            name_cuda_version(torch_folder, cuda)
        if cuda and request.facts.needs_nvcc:
            cuda_home = work / "cuda"
            sources = libraries.cuda_home, environment.site_packages
            scripts.write_nvcc(provide_toolkit(cache, log, cell.platform, cuda, cuda_home, *sources))
            _hold_to_architectures(cuda_home / "bin" / "nvcc", settings.gpu_architectures)
            programs.append(cuda_home / "bin")
        elif not cmake_settings and (Backend(torch.backend).cuda or (torch.backend == "xpu" and not settings.sycl)):
            # That torch's own CMake package would demand its GPU's compiler.
            cmake_settings["Torch_DIR"] = write_torch_package(work / "Torch", torch_folder, torch.release)
        if request.builds_gpu_code and request.facts.asks_for_gpu:
            log.note("setup.py builds GPU code only beside a GPU, so torch tells it that there is one")
            pretend_there_is_a_gpu(torch_folder, request.architectures or ("8.0",))

        prefix = libraries.prefix and _under_one_name(libraries.prefix, work)
        prefixes = [*filter(None, [prefix]), *hip.prefixes]
        programs += [prefix / "bin"] if prefix else []
        sycl = provide_sycl(request, log, gcc, torch_folder, torch)
        programs += sycl.programs
        prefixes += sycl.prefixes
        if not (hip.prefixes or sycl.prefixes):  # whose compilers wait for no job slot
            compile_ahead.install(environment.site_packages, request.jobs)
        toolchain_file = write_toolchain_file(
            work, [sysroot / "usr", torch_folder], {**cmake_settings, **target.cmake_settings}, hip.cmake_defaults
        )
        variables = {
            **project_environment(work, *programs),
            **local_variables(request, torch_folder, cuda_home),
            **GCC_VARIABLES,
            **sycl.variables,
            **prefix_variables(settings, prefix, prefix),
            **(library_variables(prefixes) if prefixes else {}),
            **hip.variables,
            **target.variables,
            "CMAKE_TOOLCHAIN_FILE": str(toolchain_file),
        }
        return BuildEnvironment(
            compile=target.checked(hip.within_limits(partial(compile_wheel, request, environment, variables))),
            variables=variables,
            bundling=Bundling(
                cell.platform, (*libraries.folders, *(sdk / "lib" for sdk in hip.sdks), sysroot / "lib64")
            ),
            libraries=libraries,
            sdks=hip.sdks,
            stand_ins=stand_ins_for(cell, torch.backend),
        )


ENGINE: Engine = Gcc()


def _under_one_name(prefix: Path, work: Path) -> Path:
    """Link a prefix into the build's folder. Each CUDA version has its own, which ccache must not tell apart."""
    (work / "libraries").symlink_to(prefix)
    return work / "libraries"


def _hold_to_architectures(nvcc: Path, architectures: Sequence[str]) -> None:
    """Put a script before nvcc that drops the architectures that a project adds to the config's."""
    if architectures:
        numbers = ",".join(re.sub(r"\D", "", each) for each in architectures)
        command = [sys.executable, "-I", "-S", "-B", _GENCODE, numbers, nvcc.rename(nvcc.with_name("nvcc-as-asked"))]
        write_script(nvcc, f'exec {shlex.join(map(str, command))} "$@"')


def name_cuda_version(torch: Path, cuda: str | None) -> None:
    """Make a stand-in name the cell's CUDA, or none: projects choose by it, and torch compares it with nvcc's."""
    append_text(torch / "version.py", f"\ncuda = {cuda!r}\n")


def pretend_there_is_a_gpu(torch: Path, architectures: Sequence[str]) -> None:
    major, _, minor = architectures[0].partition(".")
    capability = (int(major), int(minor[0])) if major.isdigit() and minor[:1].isdigit() else (8, 0)
    append_text(torch / "cuda" / "__init__.py", _PRETEND.format(capability=capability))
