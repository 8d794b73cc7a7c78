import json

import pytest

from wheelkiln.cli import main
from wheelkiln.toolchain.wine import find_wine


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys):
    """On a host with no Wine, container engine or GPU."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("wheelkiln.pipeline.prospects.gpu_families", list)
    (tmp_path / "pyproject.toml").write_text('[tool.wheelkiln]\npython = 3.12\ntorch = 2.10\ntorch-abi = "stable"\n')
    (tmp_path / "setup.py").write_text("from skbuild import setup")
    (tmp_path / "CMakeLists.txt").touch()
    (tmp_path / "kernel.cu").touch()

    def run(*options):
        assert main(["doctor", *options]) == 0
        assert not list((tmp_path / "cache" / "tools").iterdir())
        return capsys.readouterr().out

    find_wine.cache_clear()
    yield run
    find_wine.cache_clear()


@pytest.mark.parametrize(
    ("options", "proof", "words"),
    [
        (["--backend=cu128"], "ran", None),
        (["--backend=cpu"], "ran", "cu128 build of torch 2.10 stood in"),
        (["--backend=rocm"], "ran", "clang 20, with HIP 6, stood in for the ROCm 7.1 SDK"),
        (["--os=windows"], "audited", "needs Wine"),
        (["--os=windows", "--backend=cu128"], None, "nvcc cannot cross-build"),
        (["--engine=cibuildwheel"], None, "needs docker"),
    ],
)
def test_each_cell_has_its_proof_or_its_reason(doctor, options, proof, words):
    (cell,) = json.loads(doctor("--format=json", *options))["cells"]
    said = cell["reason"] or " ".join(cell["stand_ins"])
    assert cell["proof"] == proof
    assert words in said if words else not said


def test_the_table_groups_pythons_and_gives_each_reason_once(doctor, tmp_path):
    (tmp_path / "kernel.cu").write_text("#include <c10/cuda/CUDAStream.h>\n")
    text = doctor("--python=3.12", "--python=3.13", "--backend=rocm", "--backend=cu128")
    assert text.count("c10/cuda/CUDAStream.h") == 1
    assert "cu128    3.12 3.13  build and run" in text
    assert "build and run 2 of 4 cells" in text
    assert "git is not installed" in text


@pytest.mark.parametrize(("programs", "stands_in"), [(["bin/hipcc", "lib/llvm/bin/clang++"], False), ([], True)])
def test_an_sdk_with_a_compiler_needs_no_stand_in(doctor, tmp_path, monkeypatch, programs, stands_in):
    for name in (".info/version", *programs):
        (tmp_path / "sdk" / name).parent.mkdir(parents=True)
        (tmp_path / "sdk" / name).write_text("7.1.1")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "sdk"))
    (cell,) = json.loads(doctor("--format=json", "--backend=rocm"))["cells"]
    assert any("clang" in each for each in cell["stand_ins"]) == stands_in
