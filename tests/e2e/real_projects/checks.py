"""Real projects, whole and unmodified, each with the config of its name in this folder: `./nox -s projects`."""

import shutil
import zipfile
from pathlib import Path

import pytest
from e2e.builds import wheelkiln
from e2e.downloads import download_from_debian, download_sdist

from wheelkiln.toolchain.host import gpu_families
from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.audit import audit_wheel

HERE = Path(__file__).parent
TORCHVISION = "p/pytorch-vision/pytorch-vision_0.21.0.orig.tar.gz"
TORCHVISION_SHA256 = "0a4a967bbb7f9810f792cd0289a07fb98c8fb5d1303fae8b63e3a6b05d720058"


def build(name, project, *options, without=""):
    (project / "wheelkiln.toml").write_text((HERE / f"{name}.toml").read_text().replace(without, ""))
    if (HERE / f"{name}.py").exists():
        shutil.copyfile(HERE / f"{name}.py", project / "smoke.py")
    return wheelkiln("build", project, project.parent / "out", "--no-base", *options)


def bundled(result):
    paths = [binary.path for binary in read_wheel(result.wheels[0]).binaries]
    return {path.name.partition("-")[0] for path in paths if path.parts[0].endswith(".libs")}


@pytest.fixture
def torchvision(tmp_path):
    return download_from_debian(TORCHVISION, TORCHVISION_SHA256, tmp_path)


def test_torchvision_decodes_and_passes_its_nms_tests(torchvision):
    result = build("torchvision", torchvision)

    assert result.status == 0, result.logs
    (job,) = result.jobs
    assert job["warnings"] == ["The build script warns: Building torchvision without NVJPEG support"]
    assert bundled(result) == {"libpng16", "libjpeg", "libwebp", "libsharpyuv"}
    with zipfile.ZipFile(result.wheels[0]) as wheel:
        assert b"'0.21.0+cpu.torch2.10'" in wheel.read("torchvision/version.py")
        licensed = {Path(name).parent.name for name in wheel.namelist() if "/licenses/bundled/" in name}
    assert licensed == {"libpng", "libjpeg-turbo", "libwebp-base"}


def test_torchvision_fails_without_one_decoder(torchvision):
    result = build("torchvision", torchvision, without='"libpng=1.6", ')

    assert (result.status, result.wheels) == (1, [])
    assert "not compiled with libPNG support" in result.summary
    assert "Building torchvision without PNG support" in result.summary


def test_causal_conv1d_for_one_architecture(tmp_path):
    has_gpu = "cuda" in gpu_families()
    project = download_sdist("causal-conv1d", "1.7.0", tmp_path)

    result = build("causal-conv1d", project, *(["--profile=gpu"] if has_gpu else []))

    assert [job["proof"] for job in result.jobs] == ["ran-on-device" if has_gpu else "ran"], result.logs
    assert list(audit_wheel(read_wheel(result.wheels[0])).gpu_architectures.values()) == [("sm_90",)]


@pytest.mark.parametrize(
    ("name", "version", "libraries"),
    [
        ("torch-cluster", "1.6.3", set()),
        ("torchsort", "0.1.10", set()),
        ("torch-harmonics", "0.8.1", set()),
        ("sphericart-torch", "1.0.3", set()),
        ("monotonic-alignment-search", "0.2.1", set()),
        ("torch-sparse-solve", "0.0.5", {"libklu", "libbtf", "libamd", "libcolamd", "libsuitesparseconfig"}),
        ("mpi4torch", "0.1.3", set()),
    ],
)
def test_an_sdist_gives_right_answers(tmp_path, name, version, libraries):
    result = build(name, download_sdist(name, version, tmp_path))

    assert [(job["conclusion"], job["proof"]) for job in result.jobs] == [("success", "ran")], result.logs
    assert bundled(result) - {"libgfortran", "libquadmath"} == libraries
    assert "warnings" not in result.jobs[0]
