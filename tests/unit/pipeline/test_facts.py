"""What a build is told, from what the project's files say."""

import pytest

from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.pipeline.engines.variables import build_variables
from wheelkiln.pipeline.facts import read_facts
from wheelkiln.pipeline.prospects import find_prospects
from wheelkiln.project.gpu import find_gpu_use
from wheelkiln.toolchain.cache import Cache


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
        ({"setup.py": "CppExtension('a', ['a.cpp'])", "cuda/a.cu": "", "cuda/b.h": "#include <cuda.h>"}, False, False),
        ({"other/setup.py": "CUDAExtension('b', ['b.cu'])", "other/b.cu": ""}, False, False),
        ({"other/setup.py": "", "other/b.cu": "", "setup.py": "CUDAExtension('a', glob('other/*'))"}, True, True),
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
    assert ("cuda" in facts(files).kernels, find_gpu_use(tmp_path).is_for_cuda) == (has_kernels, is_for_cuda)


HIP = {"CMakeLists.txt": "project(a LANGUAGES CXX HIP)\nadd_library(a a.cpp a.hip)", "a.hip": ""}


@pytest.mark.parametrize(
    ("files", "kernels"),
    [
        (HIP, {"rocm"}),
        ({"CMakeLists.txt": "add_library(a a.cpp)", "a.hip": ""}, set()),
        ({"setup.py": "if torch.version.hip: ...", "tests/a.hip": "", "third_party/a.hip": ""}, set()),
        ({"setup.py": "setup(package_data={'a': ['*.hip']})", "a/a.hip": ""}, set()),
    ],
)
def test_hip_sources_are_kernels_for_rocm(facts, files, kernels):
    assert facts(files).kernels == kernels


@pytest.mark.parametrize(
    ("files", "stated", "backend", "has_kernels", "is_told"),
    [
        (HIP, "", "rocm", True, True),
        (HIP, "", "cu128", False, False),
        (HIP, "gpu-code = false", "rocm", False, False),
        ({}, "gpu-code = true", "cu128", True, True),
        ({}, "gpu-code = true", "cpu", False, False),
        ({"a.cu": ""}, "gpu-code = false", "cu128", False, False),
        ({"a.cu": "", "setup.py": "CUDAExtension('a')"}, "gpu-code = false", "cu128", False, True),
        ({"a.cu": "", "a.cpp": "#include <c10/cuda/CUDAStream.h>"}, "gpu-code = false", "cu128", False, True),
    ],
)
def test_gpu_code_replaces_the_guess(facts, tmp_path, files, stated, backend, has_kernels, is_told):
    guessed = facts(files | {"wheelkiln.toml": f'torch = "2.10"\nbackend = "{backend}"\n{stated}'})
    (build,) = make_plan(Selection(project=tmp_path)).builds
    places = dict.fromkeys(("work", "top", "root", "source"), tmp_path)
    request = BuildRequest(build=build, cache=None, facts=guessed.under(build.settings), jobs=1, **places)

    assert (build.target.backend.family in request.facts.kernels) == has_kernels
    assert ("FORCE_CUDA" in build_variables(request)) == is_told
    assert backend != "cu128" or request.facts.needs_nvcc == is_told


def test_doctor_follows_each_cells_gpu_code(facts, tmp_path):
    config = 'torch = "2.10"\nbackend = ["cu126", "cu128"]\nos = "windows"\ntorch-abi = "stable"\nengine = "local"\n'
    override = '[[override]]\nmatch = { backend = "cu128" }\ngpu-code = false'
    facts({"pyproject.toml": "[tool.scikit-build]", "a.cu": "", "wheelkiln.toml": config + override})
    prospects = find_prospects(make_plan(Selection(project=tmp_path)), Cache(tmp_path / "cache"))
    assert ["nvcc cannot cross-build" in str(each.reason) for each in prospects] == [True, False]


def test_a_neighbours_sources_get_no_nvcc(facts, tmp_path):
    facts({".git/HEAD": "", "a/setup.py": "open('../README.md')", "b/setup.py": "", "b/b.cu": ""})
    assert not read_facts(tmp_path / "a").needs_nvcc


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
    places = dict.fromkeys(("work", "top", "root", "source"), tmp_path)
    request = BuildRequest(build=build, cache=None, facts=facts({"setup.py": setup, "a.cu": ""}), jobs=1, **places)

    variables = {name: value for name, value in build_variables(request).items() if "WHEELKILN" not in name}

    on = {} if backend in ("cpu", "xpu") else {"FORCE_CUDA": "1", "OWN_FORCE_CUDA": "1"}
    assert variables == {"OWN_FORCE_BUILD": "TRUE", **on, **told}
