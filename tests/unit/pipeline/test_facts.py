"""What a build is told, from what the project's files say."""

import pytest

from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.pipeline.engines.variables import build_variables
from wheelkiln.pipeline.facts import read_facts
from wheelkiln.project.cuda import find_cuda_use


@pytest.fixture
def facts(tmp_path):
    def make(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return read_facts(tmp_path)

    return make


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        ({"a.cu": ""}, True),
        ({"setup.py": "CUDAExtension('a', sources)"}, True),
        ({"setup.py": "glob('../csrc/*.cu')"}, True),
        ({"CMakeLists.txt": "project(a LANGUAGES CXX CUDA)"}, True),
        ({"gpu.cmake": "ENABLE_LANGUAGE( CUDA )"}, True),
        ({"a.cpp": "#include <c10/cuda/CUDAStream.h>"}, True),
        ({"setup.py": "torch.cuda.is_available()  \n# a.cu"}, False),
        ({"CMakeLists.txt": "project(a LANGUAGES CXX)\nfind_library(cudart cudart PATHS ${CUDA_HOME})"}, False),
        ({"a.cpp": "#include <cuda_runtime.h>"}, False),
    ],
)
def test_who_needs_nvcc(facts, files, needed):
    assert facts(files).needs_nvcc == needed


PACKAGE = {"pkg/__init__.py": "", "pkg/kernels/a.cu": ""}
DATA = "setup(ext_modules=[{}], package_data={{'pkg': ['kernels/*.cu']}})"


@pytest.mark.parametrize(
    ("files", "has_kernels", "is_for_cuda"),
    [
        ({"csrc/a.cu": ""}, True, True),
        ({"tests/a.cu": "", "examples/b.cu": "", "tests/CMakeLists.txt": "project(a CUDA)"}, False, False),
        ({"env/pyvenv.cfg": "", "env/a.cu": ""}, False, False),
        ({"third_party/a.cu": ""}, False, False),
        ({"third_party/a.cu": "", "setup.py": "glob('third_party/*.cu')"}, True, True),
        ({"setup.py": "from torch.utils.cpp_extension import (\n CUDAExtension)"}, False, False),
        ({"setup.py": "from tools import build", "tools/build.py": "CUDAExtension('a')"}, False, True),
        (PACKAGE, False, False),
        (PACKAGE | {"setup.py": "CUDAExtension('a', glob('pkg/kernels/*'))"}, True, True),
        (PACKAGE | {"setup.py": DATA.format("CUDAExtension('a', ['a.cpp'])")}, False, True),
        (PACKAGE | {"setup.py": DATA.format("CUDAExtension('a', ['pkg/kernels/a.cu'])")}, True, True),
        ({"a/a.cu": "", "pyproject.toml": '[tool.setuptools.package-data]\na = ["*.cu"]'}, False, False),
        ({"a.cu": "", "pyproject.toml": '[tool.scikit-build]\nwheel.exclude = ["*.cu"]'}, True, True),
        ({"a.cu": "", "CMakeLists.txt": "embed(a.cu)", "a.cpp": "nvrtcCompileProgram(program);"}, False, True),
        ({"a.cu": "", "CMakeLists.txt": "file(READ a.cu text)", "a.cpp": "#include <cuda.h>"}, False, True),
    ],
)
def test_only_what_the_build_compiles_must_become_a_kernel(facts, tmp_path, files, has_kernels, is_for_cuda):
    assert (facts(files).has_cuda_sources, find_cuda_use(tmp_path).is_for_cuda) == (has_kernels, is_for_cuda)


def test_sources_above_the_project_get_nvcc(facts, tmp_path):
    facts({".git/HEAD": "", "csrc/a.cu": "", "python/CMakeLists.txt": "add_subdirectory(../csrc csrc)"})
    assert read_facts(tmp_path / "python").needs_nvcc


@pytest.mark.parametrize(
    ("setup", "asks"),
    [
        ("if torch.cuda.is_available(): ...", True),
        ("if torch.cuda.is_available() or os.getenv('FORCE_CUDA'): ...", False),
        ("if torch.cuda.is_available(): os.environ.setdefault('TORCH_CUDA_ARCH_LIST', '9.0')", True),
        ("if torch.cuda.is_available() or os.getenv('TORCH_CUDA_ARCH_LIST'): ...", False),
        ("if shutil.which('nvcc'): ...", False),
    ],
)
def test_only_a_project_without_a_switch_is_told_of_a_gpu(facts, setup, asks):
    assert facts({"setup.py": setup}).asks_for_gpu == asks


def test_the_usual_undeclared_imports_are_installed(facts):
    setup = "import os, numpy as np\nfrom pkg_resources import parse_version\nif 1:\n    import psutil\nimport odd"
    assert facts({"setup.py": setup}).undeclared_requirements == ("numpy", "setuptools<81", "psutil")


@pytest.mark.parametrize(
    ("backend", "told"),
    [
        ("cpu", {"FORCE_ONLY_CPU": "1"}),
        ("xpu", {}),
        ("cu126", {"TORCH_CUDA_ARCH_LIST": "7.0;8.0;9.0+PTX", "CUDAARCHS": "70-real;80-real;90"}),
        (
            "cu130",
            {"TORCH_CUDA_ARCH_LIST": "7.5;8.0;9.0;10.0;12.0+PTX", "CUDAARCHS": "75-real;80-real;90-real;100-real;120"},
        ),
        ("rocm", {}),
    ],
)
def test_the_switches_follow_the_backend(facts, tmp_path, backend, told):
    setup = 'os.getenv("OWN_FORCE_CUDA")\nos.getenv("OWN_FORCE_BUILD", "FALSE") == "TRUE"'
    (build,) = make_plan(Selection(project=tmp_path, axes={"torch": ("2.10",), "backend": (backend,)})).builds
    places = dict.fromkeys(("work", "top", "source"), tmp_path)
    request = BuildRequest(build=build, cache=None, facts=facts({"setup.py": setup, "a.cu": ""}), jobs=1, **places)

    variables = {name: value for name, value in build_variables(request).items() if "WHEELKILN" not in name}

    on = {} if backend in ("cpu", "xpu") else {"FORCE_CUDA": "1", "OWN_FORCE_CUDA": "1"}
    assert variables == {"OWN_FORCE_BUILD": "TRUE", **on, **told}
