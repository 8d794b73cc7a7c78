"""The README's first command, and the decoders' own suite on the wheel that it gives."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import PurePosixPath

import pytest
from e2e.builds import wheelkiln
from elftools.elf.elffile import ELFFile
from repositories import ROOT

from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.audit import audit_wheel


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheelhouse")
    command = [sys.executable, "-m", "nox", "-s", "build(cuda=12.8)", "--", "--no-base", "--out", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder


def exports(library):
    symbols = ELFFile(io.BytesIO(library)).get_section_by_name(".dynsym").iter_symbols()
    return {symbol.name for symbol in symbols if symbol.name and symbol["st_shndx"] != "SHN_UNDEF"}


def test_one_wheel_ran_on_the_oldest_and_newest_python(out):
    jobs = json.loads((out / "run.json").read_text())["jobs"]
    name = "kiln_image-0.1.0+cu128.torch2.10-py3-none-manylinux_2_28_x86_64.whl"
    assert [job["name"] for job in jobs] == ["py3.10-torch2.10-cu128-linux", "py3.14-torch2.10-cu128-linux"]
    assert all(job["proof"].startswith("ran") and job["wheel"] == name and "stand_ins" not in job for job in jobs)
    assert not any("warnings" in job for job in jobs)  # its renamed copies of the codecs are known for what they are
    assert [wheel.name for wheel in out.glob("*.whl")] == [name]
    assert name in (out / "summary.md").read_text(encoding="utf-8")


def test_the_wheel_bundles_its_codecs_under_private_names_and_with_their_licences(out):
    (wheel,) = out.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        paths = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
        libraries = {path.name: exports(archive.read(str(path))) for path in paths if ".so" in path.suffixes}
    (nvjpeg,) = (name for name in libraries if name.startswith("libnvjpeg"))
    del libraries[nvjpeg]

    assert (libraries.pop("image.so"), libraries.pop("image_stable.so")) == ({"PyInit_image"}, {"PyInit_image_stable"})
    assert set(libraries) == {"libkiln_deflate.so", "libkiln_jpeg.so", "libkiln_webp.so"}
    assert {name[:5].lower() for names in libraries.values() for name in names} == {"kiln_"}
    assert {path.stem for path in paths if path.parent.name == "licenses"} == {
        *("LICENSE", "NOTICE", "libdeflate", "libjpeg-turbo", "libjpeg-turbo-ijg", "libwebp", "nvidia-cuda")
    }


@pytest.mark.parametrize("name", ["image", "image_stable"])
def test_the_linker_lost_no_exception_table(out, name):
    """native/csrc/exception_tables.ld says how it could."""
    with zipfile.ZipFile(next(out.glob("*.whl"))) as archive:
        library = ELFFile(io.BytesIO(archive.read(f"kiln_image/{name}.so")))
    tables, frames = (library.get_section_by_name(section)["sh_addr"] for section in (".gcc_except_table", ".eh_frame"))

    assert tables < frames


def test_the_audit_finds_nothing_and_both_abis(out):
    (wheel,) = out.glob("*.whl")
    audit = audit_wheel(read_wheel(wheel))

    assert audit.findings == ()
    assert {use.path: (use.abi, use.min_torch) for use in audit.libraries if use.abi != "none"} == {
        "kiln_image/image.so": ("unstable", None),
        "kiln_image/image_stable.so": ("stable", "2.10"),
    }


def test_the_decoders_agree_with_their_oracles(out, tmp_path):
    script = tmp_path / "suite.py"
    arguments = [str(ROOT / "tests" / "native"), "-q", "-p", "no:cacheprovider"]
    script.write_text(f"import sys, pytest\nsys.dont_write_bytecode = True\nsys.exit(pytest.main({arguments!r}))\n")
    requires = ["numpy", "pillow", "pypng", "pytest", "torchvision==0.25.*"]
    (tmp_path / "kiln.toml").write_text(f"python = 3.14\nsmoke-requires = {requires}\n")

    result = wheelkiln("smoke", tmp_path, tmp_path / "out", *out.glob("*.whl"), "--config=kiln.toml", "--smoke", script)

    assert result.status == 0, result.logs
    assert " passed" in result.logs
    assert "could not import" not in result.logs


def test_a_missing_codec_fails_the_build_even_if_the_host_has_it(tmp_path):
    config = (ROOT / "matrix" / "matrix.toml").read_text()
    (tmp_path / "kiln.toml").write_text(config.replace('"libdeflate>=1.19", ', ""))
    cell = ["--python=3.10", "--torch=2.10", "--backend=cpu", "--no-base"]

    result = wheelkiln("build", ROOT, tmp_path / "out", *cell, "--config", tmp_path / "kiln.toml")

    assert (result.status, result.wheels) == (1, [])
    assert "libdeflate was not found" in result.causes[0]
