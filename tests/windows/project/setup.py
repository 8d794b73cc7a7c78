from setuptools import Extension, setup

setup(packages=["plain"], ext_modules=[Extension("plain._C", ["module.c"])])
