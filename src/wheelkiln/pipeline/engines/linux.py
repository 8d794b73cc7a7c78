"""The local engine for Linux cells: manylinux_2_28 with no container, and the host's toolchains out of sight."""

from functools import partial

from wheelkiln.matrix.axes import backend_family
from wheelkiln.pipeline.engines.cmake import write_toolchain_file, write_torch_package
from wheelkiln.pipeline.engines.pep517 import compile_wheel
from wheelkiln.pipeline.engines.workshop import Order, Workshop, linux_library_variables, local_variables
from wheelkiln.process import Log
from wheelkiln.toolchain.environment import make_torch_environment
from wheelkiln.toolchain.gcc import MANYLINUX, provide_build_tools, provide_gcc, sysroot_of
from wheelkiln.toolchain.host import project_environment
from wheelkiln.toolchain.libraries import find_rocm, provide_libraries
from wheelkiln.toolchain.torch_source import stand_ins_for
from wheelkiln.wheel.repair import Bundling

_COMPILERS = {"CC": "gcc", "CXX": "g++", "LDSHARED": "gcc -shared", "LDCXXSHARED": "g++ -shared"}


def provision_linux(order: Order, log: Log) -> Workshop:
    cell, settings, cache, work = order.build.target, order.build.settings, order.cache, order.work
    rocm = find_rocm(cell.backend) if backend_family(cell.backend) == "rocm" else None
    gcc = provide_gcc(cache, log)
    tools = provide_build_tools(cache, log)
    libraries = provide_libraries(cache, log, cell, settings.native_libraries, settings.cuda_libraries)
    environment, torch = make_torch_environment(cache, log, cell, order.pypi_backend, work / "env")

    torch_folder = environment.site_packages / "torch"
    cmake_settings = {}
    if backend_family(torch.backend) == "cuda":  # whose own CMake package would demand nvcc
        cmake_settings["Torch_DIR"] = write_torch_package(work / "Torch", torch_folder, torch.release)
    prefixes = [prefix for prefix in (libraries.prefix, rocm) if prefix]
    programs = [environment.python.parent, gcc / "path", tools, *([rocm / "bin"] if rocm else [])]
    variables = {
        **project_environment(work, *programs),
        **local_variables(order, torch_folder, libraries.cuda_home),
        **_COMPILERS,
        **(linux_library_variables(prefixes) if prefixes else {}),
        **({"ROCM_PATH": str(rocm)} if rocm else {}),
        "CMAKE_TOOLCHAIN_FILE": str(
            write_toolchain_file(work, [sysroot_of(gcc) / "usr", torch_folder], cmake_settings)
        ),
    }
    return Workshop(
        compile=partial(compile_wheel, order.source, environment, variables, settings),
        variables=variables,
        bundling=Bundling(
            MANYLINUX, (*libraries.folders, *([rocm / "lib"] if rocm else []), sysroot_of(gcc) / "lib64")
        ),
        stand_ins=stand_ins_for(cell, torch),
    )
