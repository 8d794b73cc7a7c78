"""setuptools projects, cross-built as far as the audit. targets/check_windows_setuptools.py runs them under Wine."""

import shutil
import zipfile

import pytest
from e2e.builds import build
from repositories import Repository

from wheelkiln.wheel.archive import read_wheel

CONFIG = (
    'python = "3.10"\ntorch = "2.10"\nbackend = "cpu"\nos = "windows"\nengine = "local"\nrelease-proof = "audited"\n'
)
SETUP = """
import sys
from setuptools import Extension, setup

on_linux = sys.platform == "linux"
module = Extension("plain._C", ["plain.c"], libraries=["dl"], runtime_library_dirs=["$ORIGIN"])
setup(name="plain", version="1", packages=["plain"], ext_modules=[module] * on_linux)
"""
MODULE = """
#include <Python.h>
_Static_assert(SIZEOF_VOID_P == sizeof(void*) && SIZEOF_LONG == sizeof(long), "another platform's pyconfig.h");
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", NULL, -1};
__declspec(dllexport) int marked;
PyObject* PyInit__C(void) { return PyGILState_Check() ? PyModule_Create(&module) : NULL; }  // outside the stable ABI
"""


@pytest.fixture
def build_plain(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))  # and no Wine
    (tmp_path / "plain é").mkdir()
    project = Repository(tmp_path / "plain é")

    def run(config):
        files = {"setup.py": SETUP, "plain.c": MODULE, "plain/__init__.py": "", "wheelkiln.toml": CONFIG + config}
        for name, text in files.items():
            project.write(name, text)
        project.commit()
        result = build(project, "--os=windows", "--no-base", variables={"PATH": str(tmp_path / "bin")})
        assert result.status == 0, result.logs
        return result

    return run


def test_a_c_module_with_linux_options_is_built_for_windows_python(build_plain):
    result = build_plain('torch-abi = "stable"\nextensions = ["plain._C"]')

    assert [wheel.name for wheel in result.wheels] == ["plain-1+cpu.stable-cp310-cp310-win_amd64.whl"]
    (module,) = read_wheel(result.wheels[0]).binaries
    assert (str(module.path), "python310.dll" in module.needed) == ("plain/_C.cp310-win_amd64.pyd", True)
    assert "setuptools took its Linux branches" in result.jobs[0]["stand_ins"][0]


def test_a_pure_python_cell_takes_its_windows_branches(build_plain):
    result = build_plain("pure-python = true")

    assert [wheel.name for wheel in result.wheels] == ["plain-1+cpu.torch2.10-cp310-cp310-win_amd64.whl"]
    with zipfile.ZipFile(result.wheels[0]) as wheel:
        assert [name for name in wheel.namelist() if "dist-info" not in name] == ["plain/__init__.py"]
    assert "Linux stood in for Windows" in result.jobs[0]["stand_ins"][0]
