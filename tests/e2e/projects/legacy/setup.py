"""A project as older ones are written: no pyproject.toml, no declared torch, and torch imported here."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="legacy",
    version="2.0+local",
    packages=["legacy"],
    ext_modules=[CppExtension("legacy._ops", ["ops.cpp"], libraries=["deflate"])],
    cmdclass={"build_ext": BuildExtension},
)
