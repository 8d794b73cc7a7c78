"""When a ROCm cell is unavailable. The logs are in the words of clang, gcc, ld and CMake."""

import pytest

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.backends import Backend
from wheelkiln.pipeline.engines.hip_limits import Limits
from wheelkiln.project.hip import header_that_all_kernels_need

STREAM = "a.hip:2:10: fatal error: 'c10/hip/HIPStream.h' file not found\n"
BLAS = "a.cpp:1:10: fatal error: hipblas/hipblas.h: No such file or directory\n"
RUNTIME = "a.cpp:1:10: fatal error: hip/hip_runtime.h: No such file or directory\n"
LINKER = "ld: cannot find -lrocblas: No such file or directory\ncollect2: error: ld returned 1 exit status\n"
PACKAGE = (
    'CMake Error at CMakeLists.txt:3 (find_package):\n  By not providing "Findrocprim.cmake" in CMAKE_MODULE_PATH\n'
)
ENDING = """\
1 error generated when compiling for gfx942.
ninja: build stopped: subcommand failed.
subprocess.CalledProcessError: Command '['ninja', '-v']' returned non-zero exit status 1.
RuntimeError: Error compiling objects for extension
error: command 'g++' failed with exit code 1
"""


@pytest.mark.parametrize(
    ("output", "host", "words"),
    [
        (STREAM, {}, "c10/hip/HIPStream.h, which only a ROCm torch has"),
        (STREAM, {"has_sdk": True}, "only a ROCm torch"),
        (STREAM, {"stand_in_headers": None}, None),
        (STREAM.replace("Stream", "Straem"), {}, None),
        (STREAM + "b.hip:1:14: error: use of undeclared identifier 'x'\n", {}, None),
        (STREAM + "b.hip:1:14: \x1b[0;1;31merror: \x1b[0muse of undeclared identifier 'x'\n", {}, None),
        (STREAM + "b.hip:1:10: fatal error: 'own.h' file not found\n", {}, None),
        (BLAS + "NameError: name 'x' is not defined\n", {}, None),
        (BLAS + "b.cpp:(.text+0x5): undefined reference to `f()'\n", {}, None),
        (BLAS, {}, "hipblas/hipblas.h of the ROCm 7.1 SDK"),
        (BLAS, {"has_sdk": True}, None),
        (RUNTIME, {}, None),
        (RUNTIME, {"has_hip": False}, "ROCM_PATH"),
        (LINKER, {}, "rocblas of"),
        (LINKER.replace("rocblas", "png"), {}, None),
        (PACKAGE, {}, "rocprim of"),
        (PACKAGE.replace("rocprim", "Boost"), {}, None),
        (PACKAGE + "CMake Error at CMakeLists.txt:9 (add_library):\n", {}, None),
        ("", {}, None),
    ],
)
def test_a_failure_is_unavailable_only_if_all_of_it_is_what_the_host_lacks(tmp_path, output, host, words):
    (tmp_path / "c10" / "cuda").mkdir(parents=True)
    (tmp_path / "c10" / "cuda" / "CUDAStream.h").touch()
    (tmp_path / "log").write_text(BLAS + output + ENDING)  # the first is an earlier step's
    limits = Limits(
        backend=Backend("rocm7.1"), **{"has_sdk": False, "has_hip": True, "stand_in_headers": tmp_path} | host
    )
    reason = None
    try:
        limits.check_failure(tmp_path / "log", len(BLAS))
    except UnavailableError as error:
        reason = str(error)
    assert words in reason if words else reason is None


CONTEXT = "#include <ATen/cuda/CUDAContext.h>\n"


@pytest.mark.parametrize(
    ("files", "is_sure"),
    [
        ({"a.cu": CONTEXT, "tests/b.cu": ""}, True),
        ({"a.cu": f"#ifdef A\n#endif\n{CONTEXT}"}, True),
        ({"a.cu": f"#ifndef USE_ROCM\n{CONTEXT}#endif\n"}, False),
        ({"a.cu": f"// {CONTEXT}"}, False),
        ({"a.cu": CONTEXT, "b.hip": ""}, False),
        ({"a.cpp": CONTEXT}, False),
    ],
)
def test_the_sources_are_sure_to_need_a_rocm_torch_only_if_each_kernel_does(tmp_path, files, is_sure):
    (tmp_path / "tests").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert header_that_all_kernels_need(tmp_path) == ("ATen/cuda/CUDAContext.h" if is_sure else None)
