"""Real conda-forge libraries are found as projects look for them, and the wheel holds what it must and no more."""

import zipfile
from pathlib import Path

import pytest
from e2e.builds import build
from packaging.metadata import Metadata

LOOKS_FOR_THEM = """\
import os, shutil, subprocess, warnings
from setuptools import Extension, setup

def ask(*command):
    return subprocess.check_output(command, errors="replace").strip()

(prefix,) = {os.environ[name] for name in ("CONDA_PREFIX", "BUILD_PREFIX", "WHEELKILN_PREFIX", "TOLD")}
assert os.path.exists(f"{prefix}/include/webp/decode.h")
assert ask("libpng-config", "--version") == ask("pkg-config", "--modversion", "libpng")
for line in ask("pkg-config", "--list-all").splitlines():
    assert os.path.exists(f"{prefix}/lib/pkgconfig/{line.split()[0]}.pc"), f"the host's {line}"
assert "-lz" in ask("pkg-config", "--static", "--libs", "libpng")
if not os.path.exists("cmake"):
    subprocess.run(["cmake", "-S", ".", "-B", "cmake", "-G", "Ninja"], check=True)
warnings.warn("Building demo without\\nJPEG support")
extension = Extension("demo._C", ["demo.c"], libraries=["webp", "z"], extra_objects=[f"{prefix}/lib/libpng.a"])
setup(name="demo", version="1.0", packages=["demo"], ext_modules=[extension], license_files=["COPYING"])
"""
MODULE = """\
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", NULL, -1, NULL};
PyMODINIT_FUNC PyInit__C(void) { return PyModule_Create(&module); }
"""
LOADS_CONDAS = """\
import probe
assert probe.answer() == 42
assert all("/tools/libraries-" in line for line in open("/proc/self/maps") if "libtiff" in line)
"""
FINDS_PNG = """\
cmake_minimum_required(VERSION 3.20)
project(demo C)
find_package(PNG REQUIRED)
message(WARNING "No GIF decoder will be built, because the library that it needs could not be found anywhere.")
"""


@pytest.fixture(scope="module")
def variables(small_torch, toolchains, shared_cache):
    (toolchains / "conda").symlink_to(shared_cache / "conda")
    return small_torch


def run(probe, variables, config, files=()):
    probe.append("pyproject.toml", config)
    probe.commit(dict(files))
    return build(probe, "--no-base", variables=variables)


def link_with(probe, flags):
    probe.replace("backend.py", '"answer.c"]', f'"answer.c", *shlex.split(os.environ.get("LDFLAGS", "")), {flags}]')
    probe.replace("backend.py", "import random", "import random, shlex")


def test_a_project_finds_its_libraries_and_the_summary_says_what_it_left_out(probe, variables):
    (probe.path / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["setuptools"]\n[tool.wheelkiln]\npython = "3.10"\ntorch = "2.10"\n'
    )
    config = (
        'native-libraries = ["libpng=1.6", "libjpeg-turbo", "libwebp-base"]\nbuild-requires = "setuptools==75.8.0"\n'
    )
    config += 'environment.TOLD = "${WHEELKILN_PREFIX}"\n'
    uses = "#include <png.h>\n#include <webp/decode.h>\nvoid *used[] = {WebPGetDecoderVersion, png_sig_cmp};\n"
    files = {"setup.py": LOOKS_FOR_THEM, "demo.c": MODULE + uses, "CMakeLists.txt": FINDS_PNG}

    result = run(probe, variables, config, files | {"demo/__init__.py": "from . import _C", "COPYING": "Ours"})

    assert result.status == 0, result.logs
    assert [text.partition(",")[0] for text in result.jobs[0]["warnings"]] == [
        "The build script warns: No GIF decoder will be built",
        "The build script warns: Building demo without JPEG support",
        "Nothing in the wheel links libjpeg-turbo",
    ]
    assert "could not be found anywhere." in result.summary
    with zipfile.ZipFile(result.wheels[0]) as wheel:
        info = "demo-1.0+cpu.torch2.10.dist-info"
        assert b"setuptools (75.8.0)" in wheel.read(f"{info}/WHEEL")
        listed = Metadata.from_email(wheel.read(f"{info}/METADATA")).license_files
        texts = {name: wheel.read(f"{info}/licenses/{name}") for name in listed}
        assert any(name.startswith("demo.libs/libwebp-") for name in wheel.namelist())
    assert {str(Path(name).parent) for name in texts} == {".", "bundled/libpng", "bundled/libwebp-base"}
    assert texts["COPYING"] == b"Ours"
    assert b"Google" in texts["bundled/libwebp-base/COPYING"]

    again = build(probe, "--no-base", variables=variables)
    assert ": compile" not in again.progress
    assert again.jobs[0]["warnings"] == result.jobs[0]["warnings"]


def test_a_library_that_is_too_new_to_bundle_is_named_and_can_be_external(probe, variables):
    link_with(probe, '"-ltiff"')
    code = "#include <tiffio.h>\nint answer(void) { return *TIFFGetVersion() == 'L' ? 42 : 0; }"

    bundled = run(probe, variables, 'native-libraries = "libtiff"\n', {"answer.c": code})

    (cause,) = bundled.causes
    assert "probe/libanswer.so links libtiff.so." in cause
    assert all(words in cause for words in ("which needs libLerc.so", "@GLIBCXX_", "move libtiff to `external-"))

    probe.replace("pyproject.toml", "native-", "external-")
    external = run(probe, variables, 'environment.LD_LIBRARY_PATH = "elsewhere"\n', {"smoke.py": LOADS_CONDAS})

    assert (external.status, external.jobs[0].get("warnings")) == (0, None), external.logs
    with zipfile.ZipFile(external.wheels[0]) as wheel:
        assert not [name for name in wheel.namelist() if "tiff" in name or "licenses" in name]


def test_an_external_library_cannot_be_linked_statically(probe, variables):
    link_with(probe, '"-l:libz.a"')
    result = run(probe, variables, 'external-libraries = "zlib"\n')
    assert "the build linked libz.a" in result.causes[0]


@pytest.mark.parametrize(
    ("step", "named"),
    [
        ("echo '#include </usr/include/sysexits.h>' >> answer.c", "sysexits.h from this host's /usr/include"),
        ("cp $(ls /usr/lib/*/libacl.so.1 /usr/lib64/libacl.so.1) probe/libcopy.so", "libacl.so"),
    ],
    ids=["header", "library"],
)
def test_what_comes_from_the_host_is_an_error(probe, variables, step, named):
    probe.replace("pyproject.toml", '"build-helper"', "")

    result = run(probe, variables, f'before-build = """{step}"""\n')

    assert (result.status, result.wheels) == (1, [])
    assert named in " ".join(result.causes), result.logs


def test_a_bundled_library_of_no_known_licence_is_a_warning(probe, variables):
    link_with(probe, '"-Lown", "-lown", f"-Wl,-rpath,{Path.cwd()}/own"')
    step = "before-build = '$CC -shared -fPIC -o own/libown.so own/own.c'\n"

    result = run(probe, variables, step, {"own/own.c": "int own;"})

    assert result.status == 0, result.logs
    assert "a copy of libown.so, whose licence was not found" in result.summary.replace("\\", "")

    probe.replace("backend.py", "Version: 1.0", "Version: 1.0\\nLicense-File: licenses/libown.txt")
    assert "warnings" not in run(probe, variables, "").jobs[0]
