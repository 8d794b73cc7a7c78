"""The decoders built with USE_ROCJPEG and run against double/, which stands in for rocJPEG, HIP and ROCm's torch."""

import os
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
            "LD_LIBRARY_PATH": f"{self.codecs / 'lib'}:{self.rocm / 'lib'}",
            "OMP_WAIT_POLICY": "passive",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONPATH": f"{HERE}:{ROOT / 'tests' / 'native'}",
            "ROCM_DOUBLE": str(self.rocm / "lib" / "libtorch_hip.so"),
            "ROCM_PATH": str(self.rocm),
            "WHEELKILN_BACKEND": "rocm7.1",
            "WHEELKILN_DEVICE": "cuda",
        }
        self.log = log

    def run(self, *command, cwd=None):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=cwd or self.folder, env=self.variables, **options)

    def install_the_double(self):
        """One library under the three names that the decoder looks for."""
        shutil.copytree(HERE / "double" / "include", self.rocm / "include")
        (self.rocm / "share" / "doc" / "rocjpeg").mkdir(parents=True)
        (self.rocm / "share" / "doc" / "rocjpeg" / "LICENSE").write_text("The double's licence.")
        library = Path(self.variables["ROCM_DOUBLE"])
        library.parent.mkdir()
        flags = ["-O1", "-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__", f"-Wl,-soname,{library.name}", "-o", library]
        places = [f"-I{self.rocm}/include", f"-I{self.codecs}/include", f"-L{self.codecs}/lib"]
        done = self.run("g++", *flags, *places, *(HERE / "double").glob("*.cpp"), "-ljpeg")
        assert done.returncode == 0, done.stdout
        for name in ("librocjpeg.so", "libamdhip64.so"):
            library.with_name(name).symlink_to(library)

    def build_wheel(self):
        settings = {"cmake.define.USE_ROCJPEG": "ON", "cmake.define.KILN_STABLE_ONLY": "ON"}
        settings["cmake.build-type"] = "None"  # unoptimised, which compiles faster
        script = f"from scikit_build_core.build import build_wheel; build_wheel({str(self.folder)!r}, {settings})"
        return self.run(self.environment.python, "-c", script, cwd=ROOT / "native")


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("rocm"))


def test_a_missing_rocjpeg_fails_the_build(workshop, monkeypatch, tmp_path):
    monkeypatch.setitem(workshop.variables, "ROCM_PATH", str(tmp_path))
    done = workshop.build_wheel()

    assert done.returncode != 0
    assert "rocJPEG was not found" in done.stdout


def test_the_equivalence_suite_and_the_smoke_test_pass_on_the_double(workshop):
    workshop.install_the_double()
    built = workshop.build_wheel()
    assert built.returncode == 0, built.stdout
    workshop.environment.install([], workshop.log, *workshop.folder.glob("*.whl"))
    assert list(workshop.environment.site_packages.glob("kiln_image-*/licenses/licenses/rocjpeg/LICENSE"))

    suite = ROOT / "tests" / "native"
    tests = [suite / "test_gpu_jpeg.py", HERE / "double_checks.py", f"{ROOT / 'native' / 'smoke.py'}::Device"]
    options = ["-c", suite / "pytest.ini", "--noconftest", "-p", "rocm_double", "-p", "no:cacheprovider", "-q"]
    done = workshop.run(workshop.environment.python, "-m", "pytest", *options, *tests)

    assert done.returncode == 0, done.stdout
    assert "GPU" not in "".join(line for line in done.stdout.splitlines() if line.startswith("SKIPPED"))
