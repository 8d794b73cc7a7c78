"""What a build is told, from what the project's files say."""

import pytest

from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.engines.workshop import Order, build_variables
from wheelkiln.pipeline.survey import survey_project


@pytest.fixture
def survey(tmp_path):
    def make(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return survey_project(tmp_path)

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
def test_who_needs_nvcc(survey, files, needed):
    assert survey(files).needs_nvcc == needed


@pytest.mark.parametrize(
    ("setup", "asks"),
    [
        ("if torch.cuda.is_available(): ...", True),
        ("if torch.cuda.is_available() or os.getenv('FORCE_CUDA'): ...", False),
        ("if shutil.which('nvcc'): ...", False),
    ],
)
def test_only_a_project_without_a_switch_is_told_of_a_gpu(survey, setup, asks):
    assert survey({"setup.py": setup}).asks_for_gpu == asks


def test_the_usual_undeclared_imports_are_installed(survey):
    setup = "import os, numpy as np\nfrom pkg_resources import parse_version\ntry:\n    import psutil\nimport odd"
    assert survey({"setup.py": setup}).undeclared_requirements == ("numpy", "setuptools<81", "psutil")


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
def test_the_switches_follow_the_backend(survey, tmp_path, backend, told):
    setup = 'os.getenv("OWN_FORCE_CUDA")\nos.getenv("OWN_FORCE_BUILD", "FALSE") == "TRUE"'
    (build,) = make_plan(Selection(project=tmp_path, axes={"torch": ("2.10",), "backend": (backend,)})).builds
    places = dict.fromkeys(("work", "top", "source"), tmp_path)
    order = Order(
        build=build, pypi_backend="", cache=None, survey=survey({"setup.py": setup, "a.cu": ""}), jobs=1, **places
    )

    variables = {name: value for name, value in build_variables(order).items() if "WHEELKILN" not in name}

    on = {} if backend in ("cpu", "xpu") else {"FORCE_CUDA": "1", "OWN_FORCE_CUDA": "1"}
    assert variables == {"OWN_FORCE_BUILD": "TRUE", **on, **told}
