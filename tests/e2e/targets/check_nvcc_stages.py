"""nvcc's wrapper beside nvcc itself, over options and kinds of kernels, with real Pythons, pybind11 and toolkits.

It calls the compiler scripts as a build does, since a whole build for each case would take ten times as long.
"""

import contextlib
import re
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest
from e2e.mutations.kernel_trial import device_code
from e2e.mutations.kernels import FEATURES, KernelCase

from wheelkiln.matrix.platforms import PLATFORMS
from wheelkiln.pipeline.engines.compilers import CompilerScripts
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.cuda import provide_toolkit
from wheelkiln.toolchain.environment import provide_python
from wheelkiln.toolchain.gcc import provide_build_tools, provide_gcc
from wheelkiln.toolchain.tracing import tracing

LINUX = PLATFORMS["linux"]
RICH = KernelCase(features=tuple(FEATURES)).files(False)
USUAL = ["-Xcompiler", "-fPIC", "--extended-lambda", "--no-compress", "-Isecond", "-DFLAG=0"]


@pytest.fixture
def nvcc(tmp_path):
    """Compiles kernel.cu in a build's folder of its own. The test's calls share their objects."""
    cache, log = Cache(Cache.from_environment().root, tmp_path / "objects"), Log(tmp_path / "log.txt")
    gcc, tools = provide_gcc(cache, log), provide_build_tools(cache, log)

    def nvcc(files, python, *options, cuda="12.8", reuse=True, plain=False):
        with cache.workspace() as build:
            work, source, torch = build / "engine", build / "source", tmp_path / "torch"
            for folder in (work / "tmp", source, torch):
                folder.mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (source / name).parent.mkdir(exist_ok=True)
                (source / name).write_text(text)
            cell = SimpleNamespace(
                target=SimpleNamespace(id=python, platform=LINUX), settings=SimpleNamespace(environment={})
            )
            request = SimpleNamespace(work=work, locks=None, cache=cache, reuse=reuse, jobs=1, build=cell)
            scripts = CompilerScripts(request, gcc, tools, torch)
            compilers = scripts.write_gcc({name: gcc / "path" / name for name in ("gcc", "g++")})
            toolkit = provide_toolkit(cache, log, LINUX, cuda, work / "cuda", None, tmp_path)
            scripts.write_nvcc(toolkit)
            include = provide_python(cache, log, python, LINUX) / "include" / f"python{python}"
            command = [toolkit.nvcc if plain else toolkit.home / "bin" / "nvcc", f"-I{include}", f"-I{torch}/include"]
            path = f"{gcc / 'path' if plain else compilers}:{gcc}/path:{toolkit.home}/bin:/usr/bin:/bin"
            with tracing(cache, log, {"PATH": path, "SOURCE_DATE_EPOCH": "315532800"}) as variables:
                command += ["-Xcompiler", f"-ffile-prefix-map={build}=/build"] * plain
                command += [*options, "-c", source / "kernel.cu", "-o", "kernel.o"]
                done = subprocess.run(command, cwd=source, env=variables, capture_output=True, text=True)
            result = SimpleNamespace(
                status=done.returncode, said=done.stdout + done.stderr, counts=Counter(), object=b""
            )
            with contextlib.suppress(FileNotFoundError):
                result.object = (source / "kernel.o").read_bytes()
                result.counts.update((work / "objects.log").read_text().split())
            result.said = result.said.replace(f"{source}/", "").replace(str(build), "BUILD")
            return result

    return nvcc


def shares(nvcc, files, *options, cuda="12.8", pythons=("3.10", "3.14")):
    """Whether the second Python took its device code from the first. Its object must be a fresh one's either way."""
    first, second = (nvcc(files, python, *options, cuda=cuda) for python in pythons)
    fresh = nvcc(files, pythons[1], *options, cuda=cuda, reuse=False)
    assert (first.status, second.status, fresh.status) == (0, 0, 0), first.said + second.said + fresh.said
    assert second.object == fresh.object
    assert fresh.counts["stage_miss"], fresh.said
    return second.counts["stage_miss"] == 1 and "anew" not in second.said, second


@pytest.mark.parametrize(
    ("cuda", "options", "is_shared"),
    [
        ("12.8", ["--threads", "2", "-gencode=arch=compute_80,code=[sm_80,compute_80]", "-arch=sm_90a"], True),
        ("13.0", ["-t0", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_120,code=sm_120"], True),
        ("12.8", ["-arch=sm_80", "-rdc=true", "-x", "cu", "-ccbin", "g++", "-Xptxas", "-v", '-DWORDS="a b\'s"'], True),
        ("13.0", ["-arch=sm_80", "--split-compile=2", "-Xfatbin", "-compress=false", "-MD", "-MF", "a b.d"], True),
        ("12.8", ["-gencode=arch=compute_80,code=[sm_80,lto_80]", "-rdc=true"], False),
        ("12.8", ["-arch=sm_80", "-lineinfo"], False),
        ("13.0", ["-arch=sm_80", "-G"], False),
        ("12.8", ["-arch=sm_80", "-Werror", "all-warnings"], False),
    ],
    ids=str,
)
def test_the_device_code_is_nvccs_own(nvcc, cuda, options, is_shared):
    shared, second = shares(nvcc, RICH, *USUAL, *options, cuda=cuda)
    plain = nvcc(RICH, "3.14", *USUAL, *options, cuda=cuda, plain=True)
    assert device_code(second.object) == device_code(plain.object) != ()
    assert shared == is_shared, second.said


def test_debug_information_is_not_taken_from_a_call_without_it(nvcc):
    options = [*USUAL, "-arch=sm_80"]
    assert shares(nvcc, RICH, *options)[0]
    assert not shares(nvcc, RICH, *options, "-g")[0]


@pytest.mark.parametrize(
    "code",
    [
        "__global__ void k() { missing(); }",
        "#ifdef __CUDA_ARCH__\n#include <missing.h>\n#endif",
        "void host();\n__global__ void k() { host(); }",
        '__global__ void k() { asm("nonsense;"); }',
        '[[gnu::error("refused")]] void f();\nvoid g() { f(); }',
    ],
    ids=["cudafe++", "preprocessor", "cicc", "ptxas", "host"],
)
def test_an_error_reads_as_nvccs_own(nvcc, code):
    wrapped, plain = (nvcc({"kernel.cu": code + "\n"}, "3.10", "-arch=sm_80", plain=plain) for plain in (False, True))

    def errors(result):
        return [re.sub(r"\S*kernel.ptx", "kernel.ptx", line) for line in result.said.splitlines() if "error" in line]

    assert (wrapped.status, errors(wrapped)) == (plain.status, errors(plain))
    assert wrapped.status
    assert not wrapped.object


def test_a_raw_string_that_holds_preprocessed_code_is_left_as_it_is(nvcc):
    text = '\n# 1 "kernel.cu"\nint x;\n'
    result = nvcc({"kernel.cu": f'const char* source = R"cuda({text})cuda";\n'}, "3.10", "-arch=sm_80")
    assert text.encode() in result.object


_BOUND = """\
#include <pybind11/pybind11.h>
namespace py = pybind11;
template <int N> __global__ void kernel(int* out) { *out = N; }
template <int N> void launch(int m) { kernel<N><<<m, 1>>>(nullptr); }
struct Plan { int size; };
PYBIND11_MODULE(kernels, m) { m.doc() = "Py_Kernels";
  py::class_<Plan>(m, "Plan").def(py::init<>()).def_readwrite("size", &Plan::size);
  m.def("launch", &launch<%s>, py::arg("m") = 1, py::call_guard<py::gil_scoped_release>());
}
"""


@pytest.mark.parametrize(("argument", "is_shared"), [("1", True), ("sizeof(*m.ptr()->ob_type)", False)])
def test_a_module_of_pybind11(nvcc, tmp_path, argument, is_shared):
    headers = sorted(Cache.from_environment().root.glob("tools/*-torch*/lib/*/site-packages/torch/include/pybind11"))
    if not headers:
        pytest.skip("needs a torch in the cache, which any build leaves")
    (tmp_path / "torch" / "include").mkdir(parents=True)
    (tmp_path / "torch" / "include" / "pybind11").symlink_to(headers[-1])
    shared, second = shares(nvcc, {"kernel.cu": _BOUND % argument}, "-arch=sm_80")
    assert shared == is_shared, second.said
