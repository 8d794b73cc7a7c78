"""Sets Wine up as a Windows machine that has wheelkiln, a compiler, and all that a build would download."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from e2e.windows_host.bridge import serving_bridge
from repositories import ROOT
from wheel.wheelfile import WheelFile

from wheelkiln.errors import CommandError
from wheelkiln.matrix.platforms import PLATFORMS
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.environment import installer_python, make_empty_environment, provide_python
from wheelkiln.toolchain.files import link_tree
from wheelkiln.toolchain.gcc import provide_mingw
from wheelkiln.toolchain.launcher import UnderWine
from wheelkiln.toolchain.wine import find_wine, windows_path

WINDOWS = PLATFORMS["windows"]
UV = [sys.executable, "-m", "uv"]
_NO_COPYFILE2 = 'import _winapi; _winapi.__dict__.pop("CopyFile2", None)\n'  # which Wine 8 lacks
_FOR_BUILDS = "build[virtualenv]\ndelvewheel\nninja\nsetuptools\n"


def run_windows_tests(folder, selection):
    """Run those of tests/windows that pytest's `-k` selects. Fails unless each of them passes."""
    log = Log(folder / "log.txt")
    with _windows_machine(Cache.from_environment(), log) as (python, variables):
        variables["WHEELKILN_TESTS_STAND_INS"] = json.dumps([f"Wine {find_wine().version} stood in for Windows"])
        options = ["-k", selection, "-p", "no:cacheprovider", "--basetemp", python.spell(folder / "t")]
        try:
            python.run(["-m", "pytest", python.spell(ROOT / "tests" / "windows"), *options], log, variables, 1800)
        except CommandError:
            pytest.fail(log.path.read_text(errors="replace")[-20_000:], pytrace=False)
    assert re.search(r"= \d+ passed, \d+ deselected in ", log.path.read_text(errors="replace"))


@contextlib.contextmanager
def _windows_machine(cache, log):
    """A Windows Python that has wheelkiln and pytest, and the variables to run it with."""
    with cache.workspace() as work:
        subprocess.run([*UV, "build", "--wheel", "--quiet", "--out-dir", work, ROOT], check=True)
        host = make_empty_environment(cache, log, "3.14", work / "env", WINDOWS)
        host.install(["pytest", "virtualenv"], log, next(work.glob("*.whl")))
        (host.site_packages / "wine.pth").write_text(_NO_COPYFILE2)

        cells_python, on_linux = provide_python(cache, log, "3.10", WINDOWS), installer_python(cache, log, "3.10")
        _fill_own_cache(work / "cache", cells_python)
        _fill_cibuildwheel_cache(work / "cibw", cells_python, host.site_packages)
        gcc = provide_mingw(cache, log, WINDOWS) / f"{WINDOWS.triplet}-gcc"
        _download_build_tools(work / "packages", on_linux)
        _write_torch(work / "packages", gcc)
        variables = {
            "WHEELKILN_CACHE": windows_path(work / "cache"),
            "CIBW_CACHE_PATH": windows_path(work / "cibw"),
            **dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), windows_path(work / "packages")),
            "PIP_NO_INDEX": "1",
            "PIP_COMPILE": "0",
            "UV_OFFLINE": "1",
            "WINEPATH": windows_path(work / "programs"),
            "VSCMD_ARG_TGT_ARCH": "x64",
        }
        with (
            serving_bridge(work / "wine" / "drive_c", gcc, on_linux) as bridge,
            UnderWine().start(host.python, cache, work, log) as python,
        ):
            bridge.compile_program(work / "bridge.exe")
            for file in [*(work / "programs" / name for name in ("cl", "link", "where")), host.path / "Scripts" / "uv"]:
                file.parent.mkdir(exist_ok=True)
                file.with_suffix(".exe").unlink(missing_ok=True)
                shutil.copy(work / "bridge.exe", file.with_suffix(".exe"))
            # Wine's desktop would inherit the pipe of the program that starts it, and hold it open.
            yield python, variables | {"WINEDLLOVERRIDES": f"explorer.exe=;{python.variables['WINEDLLOVERRIDES']}"}


def _fill_own_cache(root, python):
    """py-rattler cannot check a certificate under Wine, so the cache starts with the Python that it would install."""
    for folder in ("locks", "tools"):
        (root / folder).mkdir(parents=True)
    link_tree(python, root / "tools" / python.name)
    for mark in python.glob(".wheelkiln-*"):
        shutil.copy(mark, root / "tools" / python.name)


def _fill_cibuildwheel_cache(cache, python, site_packages):
    """conda-forge's Python in place of NuGet's, and PyPI's virtualenv in place of GitHub's."""
    resources = site_packages / "cibuildwheel" / "resources"
    pythons = tomllib.loads((resources / "build-platforms.toml").read_text())["windows"]["python_configurations"]
    version = next(each["version"] for each in pythons if each["identifier"] == "cp310-win_amd64")
    link_tree(python, cache / "nuget-cpython" / f"python.{version}" / "tools")
    version = tomllib.loads((resources / "virtualenv.toml").read_text())["default"]["version"]
    (cache / f"virtualenv-{version}.pyz").write_text(
        f"{_NO_COPYFILE2}import runpy, sys\nsys.path.append({windows_path(site_packages)!r})\n"
        "runpy.run_module('virtualenv', run_name='__main__')\n"
    )


def _download_build_tools(folder, python):
    folder.mkdir()
    resolve = [*UV, "pip", "compile", "--quiet", "--python", python, "--python-platform", WINDOWS.uv, "-"]
    (folder / "pins.txt").write_text(subprocess.check_output(resolve, input=_FOR_BUILDS, text=True))
    (pip,) = python.parents[1].glob("lib/python3.10/ensurepip/_bundled/pip-*.whl")
    options = ["--quiet", "--no-deps", "--platform=win_amd64", "--only-binary=:all:", "-r", "pins.txt"]
    subprocess.run([python, "-B", pip / "pip", "download", *options], cwd=folder, check=True)


def _write_torch(folder, gcc):
    library, info = folder / "torch_cpu.dll", "torch-2.10.0.dist-info"
    subprocess.run([gcc, "-shared", "-xc", "-", "-o", library], input=b"void unused(void) {}", check=True)
    with WheelFile(folder / "torch-2.10.0-py3-none-win_amd64.whl", "w") as wheel:
        wheel.writestr("torch/version.py", "__version__ = '2.10.0+cpu'\n")
        wheel.writestr("torch/__init__.py", "from torch.version import __version__\n")
        wheel.write(library, "torch/lib/torch_cpu.dll")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 2.10.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-win_amd64\n")
