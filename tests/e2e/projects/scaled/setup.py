"""Shaped like PyTorch's template for a stable extension, with a plain C module beside it."""

import os
import sys

import torch
from setuptools import Extension, setup
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

limited = torch.__version__ >= "2.6.0" and not os.getenv("ONE_PYTHON")
torch_extension = CUDAExtension if torch.cuda.is_available() and CUDA_HOME else CppExtension
linux_only = ["-Wl,-z,relro", "-Wl,--as-needed", "-rdynamic", "-ldl", "-lrt", "-lm"] if sys.platform == "linux" else []
options = {"use_ninja": not os.getenv("NO_NINJA"), "no_python_abi_suffix": bool(os.getenv("NO_SUFFIX"))}

setup(
    name="scaled",
    version="1.0",
    packages=["scaled"],
    ext_modules=[
        torch_extension(
            "scaled._C",
            ["scaled/csrc/ops.cpp"],
            extra_compile_args={"cxx": ["-O0", "-fvisibility=hidden", "-DTORCH_TARGET_VERSION=0x020a000000000000"]},
            extra_link_args=linux_only,
            py_limited_api=limited,
        ),
        Extension(
            "scaled._plain",
            ["scaled/csrc/plain.c"],
            libraries=["deflate"],
            extra_compile_args=["-fopenmp"],
            extra_link_args=["-fopenmp"],
            runtime_library_dirs=["$ORIGIN"] if linux_only else [],
            py_limited_api=limited,
        ),
    ],
    cmdclass={"build_ext": BuildExtension.with_options(**options)},
    options={"bdist_wheel": {"py_limited_api": "cp310"}} if limited else {},
)
