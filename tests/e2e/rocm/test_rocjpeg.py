"""The decoders built with USE_ROCJPEG and run against double/, which stands in for rocJPEG, HIP and ROCm's torch."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from repositories import ROOT

from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.gcc import provide_build_tools, provide_gcc
from wheelkiln.toolchain.libraries import provide_libraries
from wheelkiln.toolchain.torch import make_torch_environment
from wheelkiln.wheel.archive import read_wheel

HERE = Path(__file__).parent
AXES = {"python": ("3.10",), "torch": ("2.10",), "backend": ("cpu",), "os": ("linux",)}


class Workshop:
    def __init__(self, folder):
        (build,) = make_plan(Selection(project=ROOT, axes=AXES)).builds
        cache, log = Cache.from_environment(), Log(folder / "log")
        self.folder, self.rocm = folder, folder / "rocm"
        self.codecs = provide_libraries(cache, log, build.target, build.settings.native_libraries, None).prefix
        self.environment, _ = make_torch_environment(cache, log, build.target, folder / "env")
        project = tomllib.loads((ROOT / "native" / "pyproject.toml").read_text())
        self.environment.install(["numpy", "pillow", "pytest", *project["build-system"]["requires"]], log)
        tools = [provide_gcc(cache, log) / "path", provide_build_tools(cache, log)]
        self.variables = os.environ | {
            "PATH": os.pathsep.join([*map(str, tools), os.environ["PATH"]]),
            "CXX": "g++",
            "CMAKE_PREFIX_PATH": str(self.codecs),
            "LD_LIBRARY_PATH": str(self.codecs / "lib"),
            "OMP_WAIT_POLICY": "passive",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONPATH": f"{HERE}:{ROOT / 'tests' / 'native'}",
            "ROCM_DOUBLE": str(folder / "torch" / "libtorch_hip.so"),
            "ROCM_PATH": str(self.rocm),
            "WHEELKILN_BACKEND": "rocm7.1",
            "WHEELKILN_DEVICE": "cuda",
        }
        self.log = log

    def run(self, *command, cwd=None):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=cwd or self.folder, env=self.variables, **options)

    def install_the_double(self):
        """Two libraries, as on a real host: torch's with the HIP runtime, and rocJPEG."""
        torch_hip, headers = Path(self.variables["ROCM_DOUBLE"]), HERE / "double" / "include"
        flags = ["-O1", "-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__", f"-I{headers}", f"-I{self.codecs}/include"]
        for library, source, needs in (
            (torch_hip, "device.cpp", []),
            (self.rocm / "lib" / "librocjpeg.so.1", "rocjpeg.cpp", [torch_hip, f"-L{self.codecs}/lib", "-ljpeg"]),
        ):
            library.parent.mkdir(parents=True)
            done = self.run(
                "g++", *flags, f"-Wl,-soname,{library.name}", "-o", library, HERE / "double" / source, *needs
            )
            assert done.returncode == 0, done.stdout

    def build_wheel(self):
        settings = {"cmake.define.USE_ROCJPEG": "ON", "cmake.define.KILN_STABLE_ONLY": "ON"}
        settings["cmake.build-type"] = "None"  # unoptimised, which compiles faster
        script = f"from scikit_build_core.build import build_wheel; build_wheel({str(self.folder)!r}, {settings})"
        return self.run(self.environment.python, "-c", script, cwd=ROOT / "native")


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("rocm"))


@pytest.fixture(scope="module")
def installed(workshop):
    """The wheel, built before there is any rocJPEG, and the double."""
    built = workshop.build_wheel()
    assert built.returncode == 0, built.stdout
    assert "building without its headers" in built.stdout
    workshop.environment.install([], workshop.log, *workshop.folder.glob("*.whl"))
    workshop.install_the_double()
    return workshop


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("", "", None),
        ("ROCJPEG_OUTPUT_Y = 2", "ROCJPEG_OUTPUT_Y = 3", "ROCJPEG_OUTPUT_Y"),
        ("int16_t left", "int32_t left", "RocJpegDecodeParams"),
        ("int count", "size_t count", "rocJpegDecodeBatched"),
    ],
)
def test_the_declarations_are_held_to_an_installed_header(workshop, tmp_path, old, new, named):
    header = shutil.copytree(HERE / "double" / "include", tmp_path / "include") / "rocjpeg" / "rocjpeg.h"
    header.write_text(header.read_text().replace(old, new))
    sources = ROOT / "native" / "csrc"
    done = workshop.run(
        "g++", "-fsyntax-only", f"-I{sources}", f"-I{tmp_path}/include", sources / "codecs/rocjpeg_check.cpp"
    )

    assert (done.returncode == 0) == (named is None), done.stdout
    assert named is None or f"disagrees with AMD's {named}" in done.stdout


def test_the_wheel_links_nothing_of_rocm_and_notes_what_it_loads(installed):
    (binary,) = (each for each in read_wheel(next(installed.folder.glob("*.whl"))).binaries if each.loaded_later)

    assert binary.loaded_later == ("librocjpeg.so.1", "librocjpeg.so.0")
    assert not [name for name in binary.needed if re.search("roc|hip|libva|drm", name)]


def test_the_equivalence_suite_and_the_smoke_test_pass_on_the_double(installed):
    suite = ROOT / "tests" / "native"
    tests = [HERE / "double_checks.py", suite / "test_gpu_jpeg.py", f"{ROOT / 'native' / 'smoke.py'}::Device"]
    options = ["-c", suite / "pytest.ini", "--noconftest", "-p", "rocm_double", "-p", "no:cacheprovider", "-q"]
    done = installed.run(installed.environment.python, "-m", "pytest", *options, *tests)

    assert done.returncode == 0, done.stdout
    assert "GPU" not in "".join(line for line in done.stdout.splitlines() if line.startswith("SKIPPED"))
