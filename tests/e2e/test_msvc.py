"""What the cibuildwheel engine does on a Windows host, with NVIDIA's and Intel's real files and doubles for MSVC."""

import json
import subprocess

import pytest
from e2e.release_builds import BUILDS, activate_double, check_that_cmake_finds_everything, provisioned
from repositories import ROOT

from wheelkiln.matrix.platforms import PLATFORMS
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.environment import make_empty_environment, provide_python
from wheelkiln.toolchain.gcc import provide_mingw
from wheelkiln.toolchain.launcher import launcher_for
from wheelkiln.wheel.pe import read_pe

WINDOWS = PLATFORMS["windows"]
CU128 = BUILDS["py3-torch2.10-cu128-windows"]
# It takes the documented options alone, and prints UTF-8.
VSWHERE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int count, char **words) {
  char line[999] = "";
  for (int at = 1; at < count; at++) strcat(strcat(line, " "), words[at]);
  if (strcmp(line, " -products * -requires Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
                   " -property installationPath -utf8")) return 87;
  FILE *studios = fopen("studios.txt", "r");
  while (fgets(line, sizeof line, studios)) fputs(line, stdout);
}
"""
VCVARS = r"""@echo ** Developer Command Prompt
@if not "%1 %2 %3" == "x64 -vcvars_ver {toolset}" (echo [ERROR:vcvars.bat] Toolset directory was not found.& exit /b 0)
@set "VSCMD_ARG_TGT_ARCH=x64"
@set "PATH=%~dp0..\..\Tools\MSVC\{toolset}\bin\Hostx64\x64;%PATH%"
@set "INCLUDE=of {toolset};%INCLUDE%"
"""
ACTIVATE_EACH = """
import json, os, pathlib, sys
source, programs, out = sys.argv[1:]
sys.path.insert(0, source)
os.environ.update({"PROGRAMFILES(X86)": programs, "GITHUB_TOKEN": "made-up"})
os.environ.update(VSCMD_VER="17.0", VSCMD_ARG_TGT_ARCH="x86", INCLUDE="of x86")
from wheelkiln.errors import StepError
from wheelkiln.toolchain.msvc import activate, find_compilers
found = {}
for compiler in find_compilers():
    try:
        found[compiler.version] = activate(compiler, pathlib.Path.cwd()).variables
    except StepError as error:
        found[compiler.version] = str(error)
pathlib.Path(out).write_text(json.dumps(found))
"""
TAKE_A_STEP = "import runpy, sys; runpy.run_path(sys.argv[1])['_take_step'](sys.argv[2], '.')"


def test_cmake_finds_everything_in_cuda_12s_wheels(tmp_path, monkeypatch):
    """targets/check_release_builds.py does this for every build of the release."""
    assert {"nvjpeg.lib", "cudart.lib", "c10.lib"} <= check_that_cmake_finds_everything(CU128, tmp_path, monkeypatch)


def test_the_import_libraries_lead_a_linker_to_nvidias_dlls(tmp_path, monkeypatch):
    activate_double(tmp_path, monkeypatch)
    source, dll = tmp_path / "user.c", tmp_path / "user.dll"
    source.write_text(
        "int nvjpegCreateSimple(void *), cudaFree(void *);\n"
        "int use(void) { return nvjpegCreateSimple(0) + cudaFree(0); }\n"
    )
    with provisioned(CU128, ROOT / "native") as (request, environment):
        gcc = provide_mingw(request.cache, Log(tmp_path / "log.txt"), WINDOWS) / f"{WINDOWS.triplet}-gcc"
        libraries = (environment.libraries.cuda_home / "lib" / "x64").iterdir()
        subprocess.run([gcc, "-shared", "-o", dll, source, *libraries], check=True)
        owner = environment.libraries.packages.owner_of("nvjpeg64_12.dll")

    imports = read_pe(dll, dll).imports_by_library
    assert (imports["nvjpeg64_12.dll"], imports["cudart64_12.dll"]) == (("nvjpegCreateSimple",), ("cudaFree",))
    assert owner.licences


def test_intels_dlls_are_installed_where_xpu_torch_looks(tmp_path):
    log = Log(tmp_path / "log.txt")
    cache = Cache.from_environment()
    with cache.workspace() as work:
        environment = make_empty_environment(cache, log, "3.10", work / "env", WINDOWS)
        environment.install(["tcmlib==1.4.1"], log)
        assert (environment.path / "Library" / "bin" / "tcm.dll").is_file()


@pytest.fixture(scope="module")
def windows():
    """A Windows Python under Wine."""
    cache = Cache.from_environment()
    with cache.workspace() as work:
        python = provide_python(cache, log := Log(work / "log.txt"), "3.14", WINDOWS) / "python.exe"
        with launcher_for(WINDOWS).start(python, cache, work, log) as started:
            yield started


def test_a_step_of_several_lines_runs_them_all_in_one_shell(windows, tmp_path):
    """Wine 8's cmd.exe goes on after a failed `&&`, so this cannot show that a failure stops the step."""
    step = "set A=b\n\n  set A> second.txt"
    helper = ROOT / "src" / "wheelkiln" / "pipeline" / "engines" / "cibuildwheel_helper.py"
    windows.run(["-c", TAKE_A_STEP, windows.spell(helper), step], Log(tmp_path / "log.txt"))
    assert "A=b" in (windows.cwd / "second.txt").read_text().splitlines()


def test_each_installed_msvc_is_found_and_activated_through_cmd(windows, tmp_path):
    cache, log = Cache.from_environment(), Log(tmp_path / "log.txt")
    installer = tmp_path / "Program Files (x86)" / "Microsoft Visual Studio" / "Installer"
    installer.mkdir(parents=True)
    gcc = provide_mingw(cache, log, WINDOWS) / f"{WINDOWS.triplet}-gcc"
    subprocess.run([gcc, "-xc", "-", "-o", installer / "vswhere.exe"], input=VSWHERE, text=True, check=True)
    studios = {tmp_path / "2022 é": ["14.44.35207", "14.29.30133"], tmp_path / "18": ["14.50.35717"]}
    for studio, toolsets in studios.items():
        for folder in (*(f"Tools/MSVC/{each}/bin/Hostx64/x64" for each in toolsets), "Auxiliary/Build"):
            (studio / "VC" / folder).mkdir(parents=True)
            (studio / "VC" / folder / "cl.exe").touch()
        (studio / "VC/Tools/MSVC/14.38.33130").mkdir()  # what an update leaves behind
        (studio / "VC/Auxiliary/Build/vcvarsall.bat").write_text(VCVARS.format(toolset=toolsets[0]), newline="\r\n")

    (installer / "studios.txt").write_text("".join(f"{windows.spell(each)}\n" for each in studios))
    paths = map(windows.spell, (ROOT / "src", installer.parents[1], tmp_path / "found.json"))
    windows.run(["-B", "-c", ACTIVATE_EACH, *paths], log)

    found = json.loads((tmp_path / "found.json").read_text())
    assert list(found) == ["1950", "1944", "1929"]
    assert (found["1944"]["INCLUDE"], found["1944"]["DISTUTILS_USE_SDK"]) == ("of 14.44.35207;", "1")
    assert found["1944"]["PATH"].startswith(windows.spell(tmp_path / "2022 é"))
    assert "GITHUB_TOKEN" not in found["1944"]
    assert "did not activate MSVC 14.29.30133 for x64" in found["1929"]
    assert "Toolset directory was not found" in found["1929"]
