"""The README's first command, and the decoders' own suite on the wheel that it gives."""

import json
import subprocess
import sys
import zipfile

import pytest
from e2e.builds import wheelkiln
from repositories import ROOT

from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.audit import audit_wheel


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheelhouse")
    command = [sys.executable, "-m", "nox", "-s", "build(cuda=12.8)", "--", "--no-base", "--out", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder


def test_one_wheel_ran_on_the_oldest_and_newest_python(out):
    jobs = json.loads((out / "run.json").read_text())["jobs"]
    name = "kiln_image-0.1.0+cu128.torch2.10-py3-none-manylinux_2_28_x86_64.whl"
    assert [job["name"] for job in jobs] == ["py3.10-torch2.10-cu128-linux", "py3.14-torch2.10-cu128-linux"]
    assert all(job["proof"].startswith("ran") and job["wheel"] == name and "stand_ins" not in job for job in jobs)
    assert [wheel.name for wheel in out.glob("*.whl")] == [name]
    assert name in (out / "summary.md").read_text(encoding="utf-8")


def test_the_wheel_bundles_its_codecs_and_nothing_of_torch(out):
    (wheel,) = out.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        bundled = {name.split("/")[1].partition("-")[0] for name in archive.namelist() if ".libs/lib" in name}
    audit = audit_wheel(read_wheel(wheel))

    assert bundled == {"libjpeg", "libnvjpeg", "libpng16", "libsharpyuv", "libwebp"}
    assert audit.findings == ()
    assert {use.path: (use.abi, use.min_torch) for use in audit.libraries if use.abi != "none"} == {
        "kiln_image/image.so": ("unstable", None),
        "kiln_image/image_stable.so": ("stable", "2.10"),
    }


def test_the_decoders_agree_with_their_oracles(out, tmp_path):
    script = tmp_path / "suite.py"
    arguments = [str(ROOT / "tests" / "native"), "-q", "-p", "no:cacheprovider"]
    script.write_text(f"import sys, pytest\nsys.dont_write_bytecode = True\nsys.exit(pytest.main({arguments!r}))\n")
    (tmp_path / "kiln.toml").write_text('python = 3.14\nsmoke-requires = ["numpy", "pillow", "pypng", "pytest"]\n')

    result = wheelkiln("smoke", tmp_path, tmp_path / "out", *out.glob("*.whl"), "--config=kiln.toml", "--smoke", script)

    assert result.status == 0, result.logs
    assert " passed" in result.logs


def test_a_missing_codec_fails_the_build_even_if_the_host_has_it(tmp_path):
    config = (ROOT / "matrix" / "matrix.toml").read_text()
    (tmp_path / "kiln.toml").write_text(config.replace('"libpng=1.6", ', ""))
    cell = ["--python=3.10", "--torch=2.10", "--backend=cpu", "--no-base"]

    result = wheelkiln("build", ROOT, tmp_path / "out", *cell, "--config", tmp_path / "kiln.toml")

    assert (result.status, result.wheels) == (1, [])
    assert "libpng was not found" in result.causes[0]
