"""What the cross-build decides without compiling."""

import shlex
import subprocess
import sys
import zipfile

import pytest

from wheelkiln.errors import StepError
from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.cross_building import why_not_cross_built
from wheelkiln.pipeline.engines import mingw_system
from wheelkiln.pipeline.engines.mingw_arguments import rewrite
from wheelkiln.pipeline.engines.mingw_modules import rename_modules
from wheelkiln.pipeline.facts import read_facts

STABLE = 'torch-abi = "stable"'
CPP = {"setup.py": "setup(ext_modules=[CppExtension('a', ['a.cpp'])])"}
CUDA = {"setup.py": "setup(ext_modules=[CUDAExtension('a', ['a.cpp'])])"}
KERNELS = {"setup.py": "setup(ext_modules=[CUDAExtension('a', ['a.cu'])])", "a.cu": ""}
MESON = {"pyproject.toml": '[build-system]\nbuild-backend = "mesonpy"'}


@pytest.mark.parametrize(
    ("files", "backend", "config", "reason"),
    [
        (CPP, "cpu", STABLE, None),
        (CPP, "cu128", STABLE, None),
        (CPP, "cpu", "", "classic ABI needs MSVC"),
        (KERNELS, "cpu", STABLE, None),
        (KERNELS, "cu128", STABLE, "nvcc cannot"),
        (KERNELS, "cu128", "pure-python = true", None),
        (CUDA, "cu128", STABLE, "CUDAExtension cannot"),
        (MESON, "cpu", STABLE, "uses mesonpy"),
        (MESON, "cpu", "pure-python = true", None),
        ({"pyproject.toml": '[build-system]\nbuild-backend = "setuptools.build_meta"'}, "cpu", STABLE, None),
        ({"pyproject.toml": '[build-system]\nbuild-backend = "scikit_build_core.build"'}, "cpu", STABLE, None),
        ({"setup.py": "Extension('a', ['a.c'], include_dirs=[np.get_include()])"}, "cpu", STABLE, "NumPy"),
    ],
)
def test_what_can_be_cross_built(tmp_path, files, backend, config, reason):
    axes = f'python = "3.12"\ntorch = "2.10"\nos = "windows"\nbackend = "{backend}"\n'
    for name, text in (files | {"wheelkiln.toml": axes + config}).items():
        (tmp_path / name).write_text(text)
    (build,) = make_plan(Selection(project=tmp_path)).builds
    found = why_not_cross_built(build, tmp_path, read_facts(tmp_path))
    assert reason in found if reason else found is None


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("-I/p/include/python3.14t -I /usr/include/x -isystem /usr/local/include -Iinclude", "-I/py -Iinclude"),
        ("-I/e/site-packages/torch/include/a -L /e/site-packages/torch/lib", "-I/t/include/a -L/t/lib"),
        ("-I/e/site-packages/torch_x -L/usr/lib64 -I/library", "-I/e/site-packages/torch_x -I/library"),
        ("-ldl -lm -l rt -rdynamic -fopenmp -l:libx.a", "-lm -fopenmp -l:libx.a"),
        ("-Wl,-z,relro,--gc-sections,-rpath,/x -Wl,-R/y,--enable-new-dtags", "-Xlinker --gc-sections"),
        ("-Wl,-rpath -Wl,/x -Xlinker -z -Xlinker now -Xlinker --no-such-option", "-Xlinker --no-such-option"),
        ("-ljpeg -lwebp -lnvjpeg -lmissing", "{0}/jpeg.lib {0}/libwebp.lib {0}/nvjpeg64_12.dll -lmissing"),
        ("-shared a.o", "-shared a.o"),
    ],
)
def test_linux_options_become_those_for_windows(tmp_path, given, expected):
    for name in ("jpeg.lib", "libjpeg.lib", "libwebp.lib", "nvjpeg64_12.dll"):
        (tmp_path / name).touch()
    linux = {"python_include": "/py", "torch": "/t", "library_folders": [str(tmp_path)]}
    added = ["-DA", *(["guard.a"] if "-shared" in given else [])]
    rules = {"always": ["-DA"], "for_dll": ["guard.a"], "linux": linux}

    assert rewrite(shlex.split(given), rules) == [*(word.format(tmp_path) for word in expected.split()), *added]
    assert rewrite(shlex.split(given), rules | {"linux": None}) == [*shlex.split(given), *added]


def wheel_of(folder, files):
    with zipfile.ZipFile(folder / "a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
        wheel.writestr("a-1.dist-info/RECORD", "".join(f"{name},hash,2\n" for name in files))
    return folder / "a.whl"


def test_dlls_get_windows_suffixes_and_linux_libraries_do_not(tmp_path):
    dlls = ["a/b.abi3.so", "a/c.so", "a/d.cpython-312-x86_64-linux-gnu.so", "a/e.dll"]
    files = dict.fromkeys(dlls, b"MZ") | {"a/f.so": b"\x7fELF"}
    expected = ["a/b.pyd", "a/c.pyd", "a/d.cp312-win_amd64.pyd", "a/e.dll", "a/f.so"]

    with zipfile.ZipFile(rename_modules(wheel_of(tmp_path, files), ".cp312-win_amd64.pyd")) as wheel:
        assert [wheel.read(name) for name in expected] == list(files.values())
        assert wheel.read("a-1.dist-info/RECORD").decode().split() == [f"{name},hash,2" for name in expected]


@pytest.mark.parametrize("other", ["a/b.pyd", "a/b.so"])
def test_two_modules_may_not_get_one_name(tmp_path, other):
    with pytest.raises(StepError, match=r"a/b\.pyd, which the wheel has already"):
        rename_modules(wheel_of(tmp_path, {"a/b.abi3.so": b"MZ", other: b"MZ"}), ".pyd")


def test_only_the_projects_code_is_told_that_it_is_on_windows(tmp_path):
    asks = "import os, platform\nfrom sys import platform as name\nprint(name, os.name, platform.system())\n"
    (tmp_path / "é").mkdir()
    for file in ("é/own.py", "é_other.py"):
        (tmp_path / file).write_text(asks)
    mingw_system.install(tmp_path, tmp_path / "é")
    (tmp_path / "_in_process.py").write_text("import site\nsite.addsitedir('.')\nimport é.own, é_other", "utf-8")

    said = subprocess.check_output([sys.executable, "_in_process.py"], cwd=tmp_path, text=True).splitlines()

    assert said[0] == "win32 nt Windows"
    assert said[1].startswith(f"{sys.platform} ")
