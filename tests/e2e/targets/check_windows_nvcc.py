"""The toolkit that a project with `.cu` files gets on Windows, from NVIDIA's real wheels. It downloads about 3 GB.

nvcc's own programs run under Wine. MinGW's preprocessor stands in for cl.exe, so no host code is compiled.
"""

import contextlib
import re
import subprocess

import pytest
from e2e.release_builds import activate_double, provisioned, variables_under_cibuildwheel

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.process import Log
from wheelkiln.toolchain import cuda_for_msvc
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.cuda_for_msvc import choose_compiler
from wheelkiln.toolchain.gcc import provide_mingw
from wheelkiln.toolchain.libraries import libraries_for_build
from wheelkiln.toolchain.msvc import Compiler
from wheelkiln.toolchain.torch import TorchTemplate
from wheelkiln.toolchain.wine import find_wine, running_wine, windows_path

HEADERS = ["ATen/cuda/CUDAContext.h", "c10/cuda/CUDAGuard.h", "curand_kernel.h", "cuda_profiler_api.h", "nv/target"]
AS_NVCC_CALLS_CICC = """
    --microsoft_version=1944 --msvc_target_version=1944 --orig_src_file_name k.cu --orig_src_path_name k.cu -m64
    -arch compute_80 --gen_c_file_name a.c --stub_file_name b.c --gen_device_file_name c.gpu --include_file_name d.c
    --gen_module_id_file --module_id_file_name k.id
"""


def build_for(backend, torch, project):
    axes = {"python": ("3.10",), "torch": (torch,), "backend": (backend,), "os": ("windows",)}
    (build,) = make_plan(Selection(project=project, axes=axes, engine="cibuildwheel")).builds
    return build


@pytest.mark.parametrize(
    ("backend", "takes_2026"), [("cu126", False), ("cu128", False), ("cu130", False), ("cu132", True)]
)
def test_each_cudas_own_header_says_which_visual_studio_it_accepts(backend, takes_2026, tmp_path):
    build = build_for(backend, "2.14" if backend == "cu132" else "2.10", tmp_path)
    cell, log = build.target, Log(tmp_path / "log.txt")
    toolkit = libraries_for_build(Cache.from_environment(), log, cell, build.settings).cuda_home

    chosen = choose_compiler([Compiler(1950, tmp_path), Compiler(1944, tmp_path)], toolkit, cell.backend.cuda)
    assert chosen.version == (1950 if takes_2026 else 1944)
    with pytest.raises(UnavailableError, match="install Visual Studio 202"):
        choose_compiler([Compiler(1900, tmp_path)], toolkit, cell.backend.cuda)


@contextlib.contextmanager
def toolkit_for(backend, folder, monkeypatch):
    """The toolkit of a CMake project with a `.cu` file, once it has shown what torch includes and links."""
    activate_double(folder, monkeypatch)
    (project := folder / "project").mkdir()
    (project / "CMakeLists.txt").write_text("project(ops CUDA)\nadd_library(ops MODULE k.cu)")
    (project / "k.cu").write_text("".join(f"#include <{header}>\n" for header in HEADERS))
    build, log = build_for(backend, "2.10", project), Log(folder / "log.txt")

    with provisioned(build, project) as (request, environment):
        variables, _ = variables_under_cibuildwheel(request, environment)
        home, platform = environment.libraries.cuda_home, build.target.platform
        assert variables["CUDA_HOME"] == variables["CUDA_PATH"] == str(home)
        linked = {"cudart", "cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse", "nvrtc"}
        assert linked <= {library.stem for library in home.glob("lib/x64/*.lib")}

        torch, _ = TorchTemplate.of(request.cache, build.target).provide(log)
        folders = [torch.site_packages / "torch" / "include", home / "include", home / "include" / "cccl"]
        compiler = provide_mingw(request.cache, log, platform) / f"{platform.triplet}-g++"
        options = ["-M", "-xc++", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", *(f"-I{each}" for each in folders)]
        assert "cusparse.h" in subprocess.check_output([compiler, *options, project / "k.cu"], text=True)
        yield request, home


def test_cuda_12_takes_nvcc_from_the_archives_of_the_wheels_release(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(cuda_for_msvc, "add_archives", lambda _, release, names, log: asked.extend([release, *names]))
    with toolkit_for("cu128", tmp_path, monkeypatch):
        assert re.fullmatch(r"12\.8\.\d+ cuda_nvcc cuda_cudart", " ".join(asked))


def test_cuda_13s_programs_compile_a_kernel(tmp_path, monkeypatch):
    wine, log = find_wine(), Log(tmp_path / "wine.txt")
    (tmp_path / "k.ii").write_text("__declspec(__global__) void kernel(int *out) { *out = 42; }\n")
    with (
        toolkit_for("cu130", tmp_path, monkeypatch) as (request, home),
        running_wine(wine, request.cache, request.work, log) as variables,
    ):
        variables["NVVMIR_LIBRARY_DIR"] = windows_path(home / "nvvm" / "libdevice")  # as bin/nvcc.profile says

        def run(program, arguments):
            command = [wine.loader, home / program, *arguments.split()]
            return subprocess.check_output(command, env=variables, cwd=tmp_path, text=True, timeout=120)

        assert "release 13.0" in run("bin/nvcc.exe", "--version")
        run("nvvm/bin/cicc.exe", f"{AS_NVCC_CALLS_CICC} k.ii -o k.ptx")
        run("bin/ptxas.exe", "-arch=sm_80 k.ptx -o k.cubin")
        assert {"nvcc.profile", "cudafe++.exe", "fatbinary.exe", "crt"} <= {each.name for each in home.glob("bin/*")}
    assert b"_Z6kernelPi" in (tmp_path / "k.cubin").read_bytes()
