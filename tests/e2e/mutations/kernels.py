"""Draws a CUDA case from a seed: a kernel that may depend on Python, and a change after the caches are warm."""

import random
from dataclasses import dataclass

PYTHONS = ("3.10", "3.14")
TORCHES = {"12.8": "2.11", "13.0": "2.10"}  # whose build for that CUDA is not PyPI's, so that the double is taken

# Each is code above the kernel, and an expression in it whose value differs between those Pythons.
DEPENDENCIES = {
    "macro": ("", "PY_MINOR_VERSION"),
    "branch": ("#if PY_VERSION_HEX < 0x030C0000\n#define OLD 1\n#else\n#define OLD 0\n#endif", "OLD"),
    "size": ("", "sizeof(PyTypeObject)"),
    "offset": ("", "offsetof(PyThreadState, dict)"),
    "tag": ("", "sizeof(struct _typeobject)"),
    "typedef": ("using Text = PyASCIIObject;\ntypedef Text Label;", "sizeof(Label)"),
    "through_a_struct": ("", "sizeof(*setentry().key->ob_type)"),
    "through_a_function_type": (
        "template <class R, class A> A* first(R (*)(A*));",
        "sizeof(*first(inquiry())->ob_type)",
    ),
    "result_of_a_call": ("", "sizeof(decltype(*PyThreadState_Get()))"),
    "host_constant": ("constexpr int kSize = sizeof(PyConfig);", "kSize"),
    "specialization": (
        "template <int> struct Pick { enum { value = 1 }; };\n"
        "template <> struct Pick<sizeof(_ts) < 300 ? 0 : 1> { enum { value = 2 }; };",
        "Pick<0>::value",
    ),
    "tag_that_is_complete": (
        "template <class T, class = void> struct Known { enum { value = 0 }; };\n"
        "template <class T> struct Known<T, decltype(void(sizeof(T)))> { enum { value = 1 }; };",
        "Known<struct _stack_chunk>::value",
    ),
}
PLACES = ("kernel", "header", "last architecture", "template argument", "constant", "shared array")

# Each is code above the kernel, and a statement in it. None depends on Python.
FEATURES = {
    "printf": ("", 'if (n == 77) printf("n is %d\\n", n);'),
    "assert": ("", "assert(n != 78);"),
    "static_variable": ("static __device__ int calls = 5;", "total += calls++;"),
    "anonymous_namespace": (
        "namespace { __device__ __noinline__ int twice(int x) { return 2 * x; } }",
        "total += twice(n);",
    ),
    "temporary": ("struct Pair { int a[4]; };", "total += Pair{{n, 2, 3, 4}}.a[n & 3];"),
    "lambda": (
        "template <class F> __global__ void apply(F f, int* out) { *out = f(*out); }\n"
        "void start(int* out) { apply<<<1, 1>>>([] __device__(int x) { return x + 1; }, out); }",
        "",
    ),
    "names_that_python_has_too": (
        "",
        "int digit = n % 10, py = n / 10, nargs = 2, Pyramid = 3;\ntotal += digit * py + nargs + Pyramid;",
    ),
}
CHANGES = ("nothing", "kernel", "header", "shadowing header", "optional header", "flag", "damaged stages", "dependency")
OPTIONS = ((), (), (), (), ("--use_fast_math",), ("--threads", "2"), ("-Xptxas", "-v"), ("-lineinfo",))

_SOURCE = """\
#include <Python.h>
#include <assert.h>
#include <stddef.h>
#include <stdio.h>
#include "scale.h"
#if __has_include("tuning.h")
#include "tuning.h"
#else
#define TUNING 0
#endif
{above}
__constant__ int table[] = {{1, {constant}}};
template <int N> __global__ void kernel(int* out, int n) {{
  __shared__ int tile[64 + {shared array}];
  tile[threadIdx.x] = n;
  __syncthreads();
  int total = tile[n] + table[n] + N + SCALE + TUNING + FLAG + from_header() + {amount} + {kernel};
#if __CUDA_ARCH__ == {last}0
  total += {last architecture};
#endif
  {statements}
  *out = total;
}}
extern "C" void launch(int* out) {{ kernel<{template argument}><<<1, 64>>>(out, 1); }}
"""
_MODULE = """\
#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "kernels"};
PyMODINIT_FUNC PyInit_kernels(void) { return PyModule_Create(&module); }
"""
_BACKEND = """\
import base64, hashlib, json, shutil, subprocess, sys, sysconfig, tempfile, zipfile
from pathlib import Path


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    include, tag = "-I" + sysconfig.get_path("include"), "cp3{0}-cp3{0}-linux_x86_64".format(sys.version_info[1])
    module, info = "kernels" + sysconfig.get_config_var("EXT_SUFFIX"), "kernels-1.0.dist-info"
    source = shutil.copy("kernel.cu", tempfile.mkdtemp()) if Path("generate").exists() else "kernel.cu"
    subprocess.run(["nvcc", *json.loads(Path("flags.json").read_text()), include, "-I.", "-c", source], check=True)
    subprocess.run(["gcc", "-fPIC", include, "-c", "module.c"], check=True)
    subprocess.run(["nvcc", "-shared", "-o", module, "kernel.o", "module.o"], check=True)
    files = {module: Path(module).read_bytes()}
    files[f"{info}/METADATA"] = b"Metadata-Version: 2.1\\nName: kernels\\nVersion: 1.0\\n"
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: {tag}\\n".encode()
    record = f"{info}/RECORD,,\\n"
    with zipfile.ZipFile(Path(wheel_directory, f"kernels-1.0-{tag}.whl"), "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            record += f"{name},sha256={digest},{len(content)}\\n"
        wheel.writestr(f"{info}/RECORD", record)
    return f"kernels-1.0-{tag}.whl"
"""
_PYPROJECT = """\
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "kernels"
version = "1.0"

[tool.wheelkiln]
python = {pythons}
torch = ["{torch}"]
backend = ["cu{cuda}"]
gpu-code = true
gpu-architectures = {architectures}
smoke = "smoke.py"
"""


@dataclass(frozen=True, kw_only=True)
class KernelCase:
    cuda: str = "12.8"
    architectures: tuple[int, ...] = (80,)
    options: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    dependency: str | None = None
    place: str = "kernel"  # of the dependency
    change: str = "nothing"  # with "dependency", the first commit lacks it
    jobs: int = 1  # with 2, the Pythons are built side by side
    is_stopped: bool = False  # the first build, between its preprocessors and its last stage
    is_generated: bool = False  # the backend writes the source into a temporary folder

    def depends_on_python(self, changed):
        return bool(self.dependency) and (changed or self.change != "dependency")

    def flags(self, changed):
        targets = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in self.architectures]
        define = f"-DFLAG={int(changed and self.change == 'flag')}"
        usual = ["-Xcompiler", "-fPIC", "--extended-lambda", "--no-compress", "-Ifirst", "-Isecond"]
        return [*usual, *targets, define, *self.options]

    def files(self, changed):
        change = self.change if changed else None
        needs, value = DEPENDENCIES[self.dependency] if self.depends_on_python(changed) else ("", "1")
        places = dict.fromkeys(PLACES, "1") | {self.place: f"(int)({value})"}
        source = _SOURCE.format(
            above="\n".join(FEATURES[name][0] for name in self.features),
            statements="\n".join(FEATURES[name][1] for name in self.features),
            amount=100 if change == "kernel" else 0,
            last=self.architectures[-1],
            **places,
        )
        header = f"{needs}\n__device__ inline int from_header() {{ return {places['header']}; }}\n#define SCALE "
        files = {
            "kernel.cu": source,
            "second/scale.h": header + ("200\n" if change == "header" else "0\n"),
            "module.c": _MODULE,
            "backend.py": _BACKEND,
            "flags.json": str(self.flags(changed)).replace("'", '"'),
            "smoke.py": "import kernels\n",
            "README": f"{changed}\n",  # so that no result is reused
            ".gitignore": "wheelhouse\n",
            "pyproject.toml": _PYPROJECT.format(
                pythons=list(PYTHONS),
                torch=TORCHES[self.cuda],
                cuda=self.cuda.replace(".", ""),
                architectures=[str(each / 10) for each in self.architectures],
            ),
        }
        new = {
            "shadowing header": ("first/scale.h", header + "300\n"),
            "optional header": ("tuning.h", "#define TUNING 400\n"),
        }
        files |= {"generate": ""} if self.is_generated else {}
        return files | dict([new[change]] if change in new else [])


def make_kernel_case(seed, number):
    draw = random.Random(f"kernel {seed} {number}")
    change = draw.choice(CHANGES)
    return KernelCase(
        cuda=draw.choice(list(TORCHES)),
        architectures=draw.choice(((80,), (90,), (80, 90))),
        options=draw.choice(OPTIONS),
        features=tuple(name for name in FEATURES if draw.random() < 0.4),
        dependency=draw.choice(list(DEPENDENCIES)) if change == "dependency" or draw.random() < 0.5 else None,
        place=draw.choice(PLACES),
        change=change,
        jobs=draw.choice((1, 2)),
        is_stopped=draw.random() < 0.3,
        is_generated=draw.random() < 0.3,
    )
