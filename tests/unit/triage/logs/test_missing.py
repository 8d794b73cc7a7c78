import pytest

from wheelkiln.triage.logs import find_failures, load_rules

HEADERS = [
    "a.c:1:10: fatal error: {}: No such file or directory",
    "a.c:1:10: fatal error: '{}' file not found",
    "a.cpp(1): fatal error C1083: Cannot open include file: '{}': No such file or directory",
    'a.cu(1): catastrophic error: cannot open source file "{}"',
]
LIBRARIES = [
    "/usr/bin/ld: cannot find -l{}: No such file or directory",
    "/usr/bin/ld: cannot find -l{}",
    "ld.lld: error: unable to find library -l{}",
    "ld: library not found for -l{}",
    "ld: library '{}' not found",
    "LINK : fatal error LNK1181: cannot open input file '{}.lib'",
    "LINK : fatal error LNK1104: cannot open file 'C:\\libs\\{}.lib'",
]
CMAKE = "CMake Error at CMakeLists.txt:3 (message):\n  "
PACKAGES = [
    CMAKE + "Could NOT find {} (missing: A_LIBRARY)",
    CMAKE + 'Could not find a package configuration file provided by\n  "{}" with any of the following names:',
    CMAKE + "{} not found, but CUDA decoding is enabled.",
    "--   No package '{}' found\n" + CMAKE + "A required package was not found",
    "Package {} was not found in the pkg-config search path.",
    "configure: error: Package requirements ({} >= 1) were not met:",
    '../meson.build:3:0: ERROR: Dependency "{}" not found, tried pkgconfig and cmake',
    "../meson.build:3:0: ERROR: C++ shared or static library '{}' not found",
]
NATIVE, CUDA, PYTHON_PACKAGE = KEYS = ("`native-libraries`", "`cuda-libraries`", "`build-requires`")
CASES = [
    (HEADERS, "png.h webp/decode.h Eigen/Dense cuda_utils.h", NATIVE),
    (HEADERS, "nvjpeg.h cublas_v2.h cublasLt.h nppi.h", CUDA),
    (HEADERS, "numpy/arrayobject.h pybind11/pybind11.h", PYTHON_PACKAGE),
    (HEADERS, "torch/extension.h ATen/ATen.h THC/THC.h", "part of torch"),
    (HEADERS, "Python.h", "part of Python"),
    (HEADERS, "cuda_runtime.h cuda_fp16.h cub/cub.cuh cuda/std/array hip/hip_runtime.h", "GPU toolkit"),
    (HEADERS, "unistd.h filesystem omp.h", "compiler"),
    (HEADERS, "third_party/gif/gif.h ../ops.h kernels.cu", "submodule"),
    (LIBRARIES, "png z avcodec", NATIVE),
    (LIBRARIES, "nvjpeg nppicc cublas", CUDA),
    (LIBRARIES, "torch_cuda c10", "part of torch"),
    (LIBRARIES, "python310 python3.12", "part of Python"),
    (LIBRARIES, "cudart cuda", "GPU toolkit"),
    (PACKAGES, "PNG libavif", NATIVE),
    (PACKAGES, "pybind11 NumPy", PYTHON_PACKAGE),
    (PACKAGES, "Torch", "part of torch"),
    (PACKAGES, "Python3", "part of Python"),
    (PACKAGES, "CUDAToolkit", "GPU toolkit"),
]


@pytest.mark.parametrize(("forms", "names", "advice"), CASES, ids=[names for _, names, _ in CASES])
def test_the_hint_says_where_to_get_what_is_missing(explain, forms, names, advice):
    for log in (form.format(name) for form in forms for name in names.split()):
        hint = explain(log)[0].hint or ""
        assert advice in hint, log
        assert [key for key in KEYS if key in hint and key != advice] == [], log


@pytest.mark.parametrize(("header", "advice"), [("cutlass/array.h", "git submodule update"), ("png.h", NATIVE)])
def test_a_header_of_a_vendored_include_folder_is_a_submodules(explain, header, advice):
    command = "FAILED: a.o\nc++ -I/home/me/third_party/cutlass/include -c a.c\n"
    assert advice in explain(command + HEADERS[0].format(header))[0].hint


@pytest.mark.parametrize(
    "log",
    [
        "LINK : fatal error LNK1181: cannot open input file 'a.obj'",
        "/usr/bin/ld: cannot find crt1.o: No such file or directory",
        CMAKE + "Cannot find source file:\n\n    a.c",
        CMAKE + "cutlass not found.  Did you fetch the submodules?",
        CMAKE + "Could NOT find Git (missing: GIT_EXECUTABLE)",
        CMAKE + "The codec is too old.",
        "AssertionError: Package png was not found",
    ],
)
def test_other_errors_do_not_suggest_a_library(explain, log):
    assert NATIVE not in (explain(log)[0].hint or "")


def test_a_projects_own_hint_wins(tmp_path):
    (tmp_path / "rules.toml").write_text("[a]\nwords = 'fatal'\npattern = 'png'\ncategory = 'compile'\nhint = 'Ask.'")
    (tmp_path / "log").write_text(HEADERS[0].format("png.h"))
    assert find_failures(tmp_path / "log", load_rules(tmp_path / "rules.toml"))[0].hint == "Ask."
