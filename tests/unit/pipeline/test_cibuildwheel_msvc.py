"""Which MSVC and which toolkit a build gets on a Windows host."""

from pathlib import Path

import pytest

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.engines.cibuildwheel_msvc import prepare_msvc
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.pipeline.facts import ProjectFacts
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.cuda_for_msvc import choose_compiler
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.msvc import Compiler, find_compilers

ANY_COMPILER = 'environment = { NVCC_APPEND_FLAGS = "-allow-unsupported-compiler" }'


@pytest.fixture
def toolkit(tmp_path, monkeypatch):
    """An installed CUDA 12.8."""
    write_script(tmp_path / "cuda" / "bin" / "nvcc.exe", "")
    write_script(tmp_path / "cuda" / "include" / "cuda_runtime.h", "")
    write_script(tmp_path / "cuda" / "include" / "crt" / "host_config.h", "#if _MSC_VER < 1910 || _MSC_VER >= 1950")
    monkeypatch.setenv("CUDA_PATH_V12_8", str(tmp_path / "cuda"))
    return tmp_path / "cuda"


@pytest.fixture
def prepare(tmp_path, monkeypatch, toolkit):
    def prepare(version, config="", *, needs_nvcc=True, top=Path("/short")):
        write_script(tmp_path / "msvc" / "cl.exe", f"echo 'Compilateur Microsoft (R) C/C++ {version} pour x64' >&2")
        monkeypatch.setenv("PATH", str(tmp_path / "msvc"))
        monkeypatch.setenv("VSCMD_ARG_TGT_ARCH", "x64")
        (tmp_path / "wheelkiln.toml").write_text(f'torch = "2.10"\nbackend = "cu128"\nos = "windows"\n{config}')
        (build,) = make_plan(Selection(project=tmp_path)).builds
        places = {"work": tmp_path, "top": top, "root": top, "source": top}
        facts = ProjectFacts(needs_nvcc=needs_nvcc)
        request = BuildRequest(build=build, cache=Cache(tmp_path), facts=facts, jobs=1, **places)
        return prepare_msvc(request, Log(tmp_path / "log.txt"), with_cuda=True)

    return prepare


def test_an_activated_msvc_and_an_installed_toolkit_are_used_as_they_are(prepare, toolkit, tmp_path):
    libraries, variables = prepare("19.44.35211")
    assert (libraries.cuda_home, libraries.folders) == (toolkit, (toolkit / "bin",))
    assert variables["PATH"] == f"{toolkit}/bin:{tmp_path}/msvc"
    assert (variables["DISTUTILS_USE_SDK"], variables["CMAKE_GENERATOR"]) == ("1", "Ninja")
    assert "warning" not in (tmp_path / "log.txt").read_text()


def test_a_pair_that_nvcc_refuses_is_unavailable_before_compiling(prepare):
    words = r"CUDA 12\.8 accepts MSVC 19\.10 to 19\.49.*19\.50 \(Visual Studio 2026\); activate Visual Studio 2022"
    with pytest.raises(UnavailableError, match=words):
        prepare("19.50.35717")


def test_the_pair_does_not_matter_without_nvcc_or_if_the_config_says_so(prepare):
    assert "CMAKE_GENERATOR" not in prepare("19.50.35717", needs_nvcc=False)[1]
    assert "CMAKE_GENERATOR" in prepare("19.50.35717", ANY_COMPILER)[1]


def test_the_newest_toolset_that_nvcc_accepts_is_chosen(toolkit):
    compilers = [Compiler(version, Path("studio")) for version in (1951, 1944, 1929)]
    assert choose_compiler(compilers, toolkit, "12.8").version == 1944


def test_a_long_path_is_warned_of(prepare, tmp_path):
    prepare("19.44.35211", top=Path("/", "long" * 25))
    assert "set WHEELKILN_CACHE to a short path" in (tmp_path / "log.txt").read_text()


def test_a_host_without_msvc_says_what_to_install(monkeypatch):
    monkeypatch.setenv("VSCMD_ARG_TGT_ARCH", "x64")  # with no cl.exe on PATH
    with pytest.raises(UnavailableError, match="install Visual Studio 2022"):
        find_compilers()
