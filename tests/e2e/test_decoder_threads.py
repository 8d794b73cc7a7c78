"""The GPU decoders' own threads, in a library that a program loads, uses and then exits with."""

import os
import subprocess
from pathlib import Path

import pytest
from repositories import ROOT

from wheelkiln.matrix.platforms import PLATFORMS
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.gcc import provide_gcc, provide_mingw
from wheelkiln.toolchain.wine import find_wine, running_wine

SOURCES = ROOT / "native" / "csrc"


def build(compiler, folder, library, *flags):
    sources = [Path(__file__).with_name("gpu_threads.cpp"), SOURCES / "codecs" / "gpu_threads.cpp"]
    shared = ["-std=c++17", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-shared", "-fPIC", "-pthread", f"-I{SOURCES}"]
    subprocess.run([compiler, *shared, *flags, *sources, "-o", folder / library], check=True)
    (folder / "main.cpp").write_text('extern "C" int exercise();\nint main() { return exercise(); }\n')
    subprocess.run([compiler, folder / "main.cpp", folder / library, "-o", folder / "main.exe"], check=True)
    return folder / "main.exe"


def assert_all_is_well(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode, done.stdout.strip()) == (0, "All is well"), done.stderr


def test_on_linux(tmp_path):
    compiler = provide_gcc(Cache.from_environment(), Log(tmp_path / "log.txt")) / "path" / "g++"
    assert_all_is_well(build(compiler, tmp_path, "threads.so"))


@pytest.mark.skipif(not os.environ.get("WHEELKILN_TESTS_NEED_WINE") and not find_wine(), reason="Wine is not installed")
def test_from_mingw_under_wine(tmp_path):
    cache, log, windows, wine = Cache.from_environment(), Log(tmp_path / "log.txt"), PLATFORMS["windows"], find_wine()
    program = build(provide_mingw(cache, log, windows) / f"{windows.triplet}-g++", tmp_path, "threads.dll", "-static")
    with running_wine(wine, cache, tmp_path, log) as variables:
        assert_all_is_well(wine.loader, program, env=variables, cwd=tmp_path)
