"""CMake finds all that each build of the `release` profile needs, in the files that its engine downloads."""

import pytest
from e2e.release_builds import BUILDS, check_that_cmake_finds_everything


def test_these_are_all_the_builds():
    assert len(BUILDS) == 20


@pytest.mark.parametrize("name", BUILDS)
def test_cmake_finds_everything(name, tmp_path, monkeypatch):
    build = BUILDS[name]
    libraries = check_that_cmake_finds_everything(build, tmp_path, monkeypatch)

    names = {library.removeprefix("lib").partition(".")[0].removesuffix("_static") for library in libraries}
    of_cuda = {"nvjpeg", "cudart"} if build.target.backend.cuda else set()
    assert names == {"torch_cpu", "c10", "jpeg", "deflate", "webpdecoder", *of_cuda}
