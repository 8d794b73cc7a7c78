"""SYCL projects, built by the real icpx and run on Intel's CPU runtime. It installs 4.2 GiB under Intel's licence."""

import json
import subprocess
import sys
import zipfile

import pytest
from e2e.builds import build, wheelkiln
from repositories import Repository
from uv import find_uv_bin
from wheels import make_wheel

from wheelkiln.cli import main
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import read_wheel

STAND_INS = [
    "the cu128 build of torch 2.10 stood in for the xpu build",
    "Intel's OpenCL runtime for CPUs stood in for an Intel GPU",
]
CONFIG = """\
python = "3.10"
torch = "2.10"
backend = "xpu"
sycl = true
smoke = "smoke.py"
"""
KERNEL = """\
#include <sycl/sycl.hpp>

class Ramp;

void add_ramp(float* data, size_t count) {
  sycl::buffer<float> buffer(data, count);
  sycl::queue().submit([&](sycl::handler& handler) {
    sycl::accessor values(buffer, handler);
    handler.parallel_for<Ramp>(sycl::range<1>(count), [=](sycl::id<1> i) { values[i] = 2 * values[i] + i[0]; });
  });
}
"""
OPS = """\
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>

void add_ramp(float* data, size_t count);

void ramp(torch::stable::Tensor tensor) {
  add_ramp(static_cast<float*>(tensor.data_ptr()), tensor.numel());
}

STABLE_TORCH_LIBRARY(ramp, library) {
  library.def("ramp_(Tensor(a!) tensor) -> ()");
}

STABLE_TORCH_LIBRARY_IMPL(ramp, CPU, library) {
  library.impl("ramp_", TORCH_BOX(&ramp));
}
"""
PROJECT = {
    "ramp/__init__.py": (
        "from pathlib import Path\nimport torch\n\ntorch.ops.load_library(next(Path(__file__).parent.glob('_C*.so')))\n"
    ),
    "csrc/ops.cpp": OPS,
    "csrc/kernel.sycl": KERNEL,
    "smoke.py": (
        "import os\nimport ramp\nimport torch\n\nvalues = torch.linspace(-8, 8, 1025)\n"
        "wanted = 2 * values + torch.arange(1025)\ntorch.ops.ramp.ramp_(values)\n"
        "assert torch.equal(values, wanted)\nassert 'WHEELKILN_DEVICE' not in os.environ\n"
    ),
    "wheelkiln.toml": CONFIG,
}
SETUP = """\
import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, SyclExtension

assert torch.xpu.is_available() and torch.version.xpu == "20250301" and not torch.version.cuda
extension = SyclExtension("ramp._C", ["csrc/ops.cpp", "csrc/kernel.sycl"], py_limited_api=True)
setup(name="ramp", version="1.0", packages=["ramp"], ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""
PYPROJECT = """\
[build-system]
requires = ["scikit-build-core", "torch"]
build-backend = "scikit_build_core.build"

[project]
name = "ramp"
version = "1.0"
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.25)
set(CMAKE_CXX_COMPILER icpx)
project(ramp LANGUAGES CXX)

find_package(IntelSYCL REQUIRED)
find_package(Torch REQUIRED)

# The search that an XPU torch's own package makes.
include("${TORCH_INSTALL_PREFIX}/share/cmake/Caffe2/FindSYCLToolkit.cmake")
if(NOT SYCL_FOUND OR NOT SYCL_COMPILER_VERSION MATCHES "^202503")
  message(FATAL_ERROR "torch would not find SYCL: ${SYCL_REASON_FAILURE}")
endif()

add_library(_C MODULE csrc/ops.cpp csrc/kernel.sycl)
set_target_properties(_C PROPERTIES PREFIX "" CXX_STANDARD 17)
set_source_files_properties(csrc/kernel.sycl PROPERTIES LANGUAGE CXX)
add_sycl_to_target(TARGET _C SOURCES csrc/kernel.sycl)
target_link_libraries(_C PRIVATE ${TORCH_LIBRARIES} torch::xpurt)
target_link_options(_C PRIVATE -static-intel)
install(TARGETS _C LIBRARY DESTINATION ramp)
"""
WITH_CMAKE = {"pyproject.toml": PYPROJECT, "CMakeLists.txt": CMAKE}


def build_project(tmp_path, files):
    (tmp_path / "ramp").mkdir()
    project = Repository(tmp_path / "ramp")
    project.commit(PROJECT | files)
    return project, build(project, "--no-base")


@pytest.mark.parametrize("files", [{"setup.py": SETUP}, WITH_CMAKE], ids=["SyclExtension", "CMake"])
def test_a_kernel_gives_right_answers_on_the_cpu(tmp_path, capsys, files):
    project, result = build_project(tmp_path, files)

    assert result.status == 0, result.logs
    (job,) = result.jobs
    assert (job["proof"], job["stand_ins"]) == ("ran", STAND_INS)
    (library,) = read_wheel(result.wheels[0]).binaries
    assert library.gpu_code.architectures == {"spir64"}
    assert {"libsycl.so.8", "libsvml.so" if files is WITH_CMAKE else "libtorch_xpu.so"} <= set(library.needed)
    assert not library.search_paths

    assert main(["doctor", f"--project={project.path}", "--format=json"]) == 0
    (cell,) = json.loads(capsys.readouterr().out)["cells"]
    assert (cell["proof"], sorted(cell["stand_ins"])) == (job["proof"], sorted(STAND_INS))

    # A later test of the wheel inherits the torch that it was built with, but not the device that it first ran on.
    project.replace("wheelkiln.toml", 'smoke = "smoke.py"', "")
    later = wheelkiln("smoke", project.path, tmp_path / "later", result.wheels[0])
    assert (later.status, later.jobs[0]["stand_ins"]) == (0, STAND_INS[:1]), later.logs


def test_a_link_with_no_kernel_fails_the_audit(tmp_path):
    """icpx embeds an image even so."""
    _, result = build_project(tmp_path, WITH_CMAKE | {"csrc/kernel.sycl": "void add_ramp(float*, unsigned long) {}\n"})

    assert (result.status, result.jobs[-1]["step"], result.wheels) == (1, "audit", []), result.logs
    assert "has SYCL sources, but the wheel for xpu holds no kernel" in result.causes[0]


def test_a_project_that_uses_torchs_queue_builds_and_needs_the_real_torch_to_run(tmp_path):
    uses_queue = KERNEL.replace("sycl::queue()", "c10::xpu::getCurrentXPUStream().queue()")
    _, result = build_project(
        tmp_path, {"setup.py": SETUP, "csrc/kernel.sycl": f"#include <c10/xpu/XPUStream.h>\n{uses_queue}"}
    )

    job = result.jobs[-1]
    assert (job["conclusion"], job["proof"], result.wheels) == ("unavailable", "audited", []), result.logs
    assert "uses c10::xpu::" in job["reason"]


@pytest.mark.parametrize(("platform", "suffix"), [("win_amd64", "dll"), ("manylinux_2_24_x86_64", "so")])
def test_the_kernels_of_a_released_wheel_are_listed(tmp_path, platform, suffix):
    pip = [find_uv_bin(), "tool", "run", "--quiet", "--python", sys.executable, "pip", "--quiet"]
    options = ["--no-deps", "--only-binary=:all:", f"--platform={platform}", f"--dest={tmp_path}"]
    subprocess.run([*pip, "download", *options, "bitsandbytes==0.49.2"], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as released:
        library = released.read(f"bitsandbytes/libbitsandbytes_xpu.{suffix}")

    (binary,) = read_wheel(make_wheel(tmp_path, {f"pkg/xpu.{suffix}": library}, tag=f"py3-none-{platform}")).binaries

    assert (binary.gpu_code.family, binary.gpu_code.architectures) == ("xpu", {"spir64", "spir64_gen"})
    (runtime,) = (name for name in binary.needed if "sycl" in name)
    assert providers.is_brought_by_torch(runtime, "xpu")
