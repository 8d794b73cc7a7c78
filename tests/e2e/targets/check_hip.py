"""Projects with HIP kernels, built by the real stand-in for AMD's SDK and loaded beside the real HIP runtime."""

import json
import os
import subprocess

import pytest
from e2e.builds import build
from repositories import Repository

from wheelkiln.cli import main
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.rocm import provide_clang
from wheelkiln.wheel.image import Image, Span
from wheelkiln.wheel.offload_bundles import Bundles

ROCM = ("--no-base", "--backend=rocm", "--python=3.10", "--torch=2.10")
KERNEL = """\
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

static __global__ void halve(__half* values) {
  values[threadIdx.x] = __float2half(sqrtf(__half2float(values[threadIdx.x])) / 2);
}

extern "C" const char* NAME() {
  halve<<<1, 1>>>(nullptr);
  return hipGetErrorName(hipGetLastError());
}
"""
CALL = """
import ctypes, os
launch = ctypes.CDLL(os.path.join(tiny.__path__[0], "ops.so")).launch
launch.restype = ctypes.c_char_p
assert launch().startswith(b"hipError"), "there is no GPU"
"""
SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="scale",
    version="1.0",
    packages=["scale"],
    ext_modules=[CUDAExtension("scale._C", ["scale.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
"""
CUDA_SOURCE = """\
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <cuda_runtime.h>
#include <torch/library.h>

template <typename T>
__global__ void twice(T* values) {
  values[threadIdx.x] += values[threadIdx.x];
}

std::string scale(at::Tensor tensor) {
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(tensor.scalar_type(), "scale", [&] {
    twice<<<1, 1>>>(tensor.data_ptr<scalar_t>());
  });
  return cudaGetErrorName(cudaGetLastError());
}

TORCH_LIBRARY(scale, library) {
  library.def("scale", &scale);
}
"""
LOAD = "import pathlib, torch\ntorch.ops.load_library(next(pathlib.Path(__file__).parent.glob('_C*.so')))\n"


def architectures_of(wheel, capsys):
    capsys.readouterr()
    assert main(["audit", str(wheel), "--format=json"]) == 0
    (library,) = json.loads(capsys.readouterr().out)["wheels"][0]["libraries"]
    return library["gpu_architectures"]


@pytest.fixture
def project(tiny):
    """The tiny project, with a kernel in CMake's HIP language."""
    tiny.replace("CMakeLists.txt", "LANGUAGES CXX", "LANGUAGES CXX HIP")
    tiny.replace("CMakeLists.txt", "ops.cpp", "ops.cpp kernel.hip")
    tiny.write("kernel.hip", KERNEL.replace("NAME", "launch"))
    tiny.append("smoke.py", CALL)
    return tiny


def test_a_cmake_project_builds_shows_its_architectures_and_loads(project, capsys):
    project.write("packed.hip", KERNEL.replace("NAME", "other"))
    options = (
        'set_source_files_properties(packed.hip PROPERTIES COMPILE_OPTIONS "--offload-compress;--offload-arch=gfx950")'
    )
    project.append("CMakeLists.txt", f"target_sources(ops PRIVATE packed.hip)\n{options}\n")
    assert main(["doctor", f"--project={project.path}", "--format=json", *ROCM[1:]]) == 0
    (foreseen,) = json.loads(capsys.readouterr().out)["cells"]

    result = build(project, *ROCM)

    assert result.status == 0, result.logs
    (job,) = result.jobs
    assert job["proof"] == "ran"
    assert (foreseen["proof"], foreseen["stand_ins"]) == ("ran", job["stand_ins"])
    assert "clang 20" in job["stand_ins"][0]
    assert architectures_of(*result.wheels, capsys) == ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]


@pytest.mark.parametrize(
    ("line", "conclusion", "step"),
    [
        ("int broken = undeclared;", "failure", "compile"),
        ("#if 1\n#include <c10/hip/HIPStream.h>\n#endif", "unavailable", "compile"),
        ('extern "C" int aoti_torch_get_current_cuda_stream(int, void**);\n'
         "int stream() { return aoti_torch_get_current_cuda_stream(0, nullptr); }", "unavailable", "smoke"),
    ],
)  # fmt: skip
def test_only_the_need_for_a_rocm_torch_is_no_failure(project, line, conclusion, step):
    project.append("kernel.hip", f"{line}\n")
    project.append("matrix/matrix.toml", 'gpu-architectures = ["gfx942"]\n')

    job = build(project, *ROCM).jobs[-1]

    assert (job["conclusion"], job["step"]) == (conclusion, step)
    assert conclusion == "failure" or "WHEELKILN_TORCH_INDEX" in job["reason"]


def test_an_unmodified_cuda_extension_is_hipified(tmp_path, capsys):
    project = Repository(tmp_path / "scale")
    project.commit({
        "setup.py": SETUP,
        "scale.cu": CUDA_SOURCE,
        "scale/__init__.py": LOAD,
        "smoke.py": "import scale, torch\nassert torch.ops.scale.scale(torch.ones(1)).startswith('hipError')\n",
        "matrix/matrix.toml": 'smoke = "smoke.py"\ngpu-architectures = ["gfx942"]\n',
    })  # fmt: skip

    result = build(project, *ROCM)

    assert (result.status, result.jobs[0]["proof"]) == (0, "ran"), result.logs
    assert architectures_of(*result.wheels, capsys) == ["gfx942"]


@pytest.mark.parametrize("version", [2, 3])
def test_clangs_own_compressed_bundles_are_read(tmp_path, version):
    bundler = provide_clang(Cache.from_environment(), Log(tmp_path / "log")) / "bin" / "clang-offload-bundler"
    (tmp_path / "code").write_bytes(b"code")
    targets = "--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+"
    command = [bundler, "--type=o", "--compress", targets, f"--input={os.devnull}", "--input=code", "--output=out"]
    subprocess.run(command, cwd=tmp_path, env={"COMPRESSED_BUNDLE_FORMAT_VERSION": str(version)}, check=True)
    data, found = (tmp_path / "out").read_bytes(), Bundles()

    with (tmp_path / "out").open("rb") as stream:
        found.add_section(Image(stream), Span(0, len(data)))

    assert data[:5] == b"CCOB" + bytes([version])
    assert (found.architectures, found.unread) == ({"gfx90a"}, set())
