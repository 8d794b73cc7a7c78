"""Like many projects, it builds GPU code only where it sees a GPU, and imports what it does not declare."""

import numpy
import torch
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

options = {"include_dirs": [numpy.get_include()], "py_limited_api": True}
extensions = [CppExtension("kernel._cpu", ["../csrc/ops.cpp"], **options)]
if torch.cuda.is_available():
    extensions += [CUDAExtension("kernel._cuda", ["../csrc/ops_cuda.cpp", "../csrc/twice.cu"], **options)]
else:
    assert CUDA_HOME is None

setup(
    name="kernel",
    version="1.0",
    packages=["kernel"],
    ext_modules=extensions,
    cmdclass={"build_ext": BuildExtension},
    options={"bdist_wheel": {"py_limited_api": "cp39"}},
)
