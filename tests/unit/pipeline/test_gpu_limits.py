"""Where a GPU cell's guesses and excuses end."""

from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.backends import Backend
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.engines.cibuildwheel_options import OwnOptions
from wheelkiln.pipeline.facts import read_facts
from wheelkiln.pipeline.planning import plan_project
from wheelkiln.pipeline.smoke import symbols


@pytest.mark.parametrize(
    ("name", "text", "kernels"),
    [
        ("setup.py", "CUDAExtension('a', ['a.cu'])", {"cuda", "rocm"}),
        ("CMakeLists.txt", "project(a CUDA)\nadd_library(a a.cu)", {"cuda"}),
    ],
)
def test_cu_files_are_rocms_kernels_where_torch_translates_them(tmp_path, name, text, kernels):
    (tmp_path / name).write_text(text)
    (tmp_path / "a.cu").touch()
    assert read_facts(tmp_path).kernels == kernels


@pytest.mark.parametrize(
    ("imports", "is_excused"),
    [
        ({"_ZN3c103hip19getCurrentHIPStreamEa"}, True),
        ({"_ZN2at6native17my_ownership_listEv"}, False),
        ({"_ZN3c103hip19getCurrentHIPStreamEa", "_ZN2at6native3hip9my_kernelEv"}, False),
    ],
)
def test_only_what_torch_declares_is_blamed_on_a_stand_in(tmp_path, monkeypatch, imports, is_excused):
    (tmp_path / "torch/include/c10/cuda").mkdir(parents=True)
    (tmp_path / "torch/include/c10/cuda/CUDAStream.h").write_text("CUDAStream getCurrentCUDAStream(DeviceIndex);")
    monkeypatch.setattr(symbols, "read_elf", lambda *_, **__: None)
    binary = SimpleNamespace(path=PurePosixPath("a.so"), imports=imports, weak_imports=set())
    try:
        symbols.check_symbols(SimpleNamespace(binaries=[binary], undefined=sorted), tmp_path, "rocm7.1", bool)
    except UnavailableError:
        assert is_excused
    else:
        assert not is_excused


@pytest.mark.parametrize(
    ("more", "names"),
    [
        ("windows.environment = 'OWN=1'", {"OWN"}),
        ("overrides = [{select = '*', inherit.environment = 'append', environment.OWN = '1'}]", {"OWN", "CUDA_HOME"}),
    ],
)
def test_a_later_environment_replaces_an_earlier_one_unless_it_inherits(tmp_path, more, names):
    (tmp_path / "pyproject.toml").write_text(f"[tool.cibuildwheel]\nenvironment.CUDA_HOME = '/usr/local/cuda'\n{more}")
    assert OwnOptions.read(tmp_path, Cell("3.12", "2.10", Backend("cu128"), "windows")).variables == names


@pytest.mark.parametrize(("match", "engine"), [('engine = "local"', "local"), ('os = "windows"', "cibuildwheel")])
def test_a_cell_that_is_optional_only_as_a_cross_build_stays_one(tmp_path, match, engine):
    config = f'torch = "2.10"\npython = "3.12"\nos = "windows"\n[[override]]\nmatch.{match}\noptional = true'
    (tmp_path / "wheelkiln.toml").write_text(config)
    (tmp_path / "setup.py").touch()
    assert [build.settings.engine for build in plan_project(Selection(project=tmp_path)).builds] == [engine]
