import errno
import os
import time
import tracemalloc

import pytest

from wheelkiln.pipeline.results import MOST_LOG_BYTES, Result, find_result, keep_result
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.store import stamp_of
from wheelkiln.toolchain.upkeep import trim

KEY = "a" * 32


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / "cache"))
    return Cache.from_environment()


@pytest.fixture
def result(tmp_path):
    (tmp_path / "a.whl").write_bytes(b"wheel" * 1000)
    (tmp_path / "found").mkdir()
    (tmp_path / "log").write_bytes(b"\xff")
    return Result(proof="audited", stand_ins=("one",), log=tmp_path / "log", wheel=tmp_path / "a.whl")


def test_a_result_holds_until_its_toolchain_is_made_again(cache, result, tmp_path):
    gcc = cache.entry("gcc", 13, lambda path: path.mkdir())
    keep_result(cache, KEY, result, cache.used)

    found = find_result(cache, KEY, tmp_path / "found")
    assert (found.proof, found.stand_ins, found.log.read_bytes()) == (result.proof, result.stand_ins, b"\xff")
    assert found.wheel.read_bytes() == result.wheel.read_bytes()

    cache.store.mark_outdated(gcc, stamp_of(gcc))
    assert find_result(cache, KEY, tmp_path / "found") is None

    time.sleep(0.02)  # for the file system's clock
    cache.entry("gcc", 13, lambda path: path.mkdir())
    assert find_result(Cache(cache.root), KEY, tmp_path / "found") is None


def test_a_result_is_kept_among_objects_on_another_disk(cache, result, tmp_path, monkeypatch):
    def across_disks(*paths):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setenv("WHEELKILN_OBJECTS", str(tmp_path / "objects"))
    monkeypatch.setattr(os, "rename", across_disks)
    apart = Cache.from_environment()
    keep_result(apart, KEY, result, apart.used)

    assert find_result(apart, KEY, tmp_path / "found").wheel.read_bytes() == result.wheel.read_bytes()
    assert find_result(cache, KEY, tmp_path / "found") is None


@pytest.mark.parametrize("name", ["a.whl", "log.txt", "result.json"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b"{}"])
def test_a_damaged_result_is_none(cache, result, tmp_path, name, content):
    keep_result(cache, KEY, result, cache.used)
    file = cache.root / "results" / KEY / name
    file.unlink() if content is None else file.write_bytes(content)
    assert find_result(cache, KEY, tmp_path / "found") is None


def test_nothing_is_kept_if_an_input_cannot_be_followed(cache, result, tmp_path):
    cache.used.untracked = True
    keep_result(cache, KEY, result, cache.used)
    assert find_result(cache, KEY, tmp_path / "found") is None


def test_trimming_keeps_what_was_used_last(cache, result, tmp_path):
    for age, letter in enumerate("abc"):
        keep_result(cache, letter * 32, result, cache.used)
        os.utime(cache.root / "results" / (letter * 32), (100 - age, 100 - age))
    find_result(cache, "c" * 32, tmp_path / "found")

    trim(cache, most_bytes=11_000)

    assert [folder.name[0] for folder in cache.results()] == ["a", "c"]


def test_of_a_long_log_the_ends_are_kept_and_it_is_never_in_memory(cache, result, tmp_path):
    with result.log.open("wb") as log:
        log.write(b"first")
        log.seek(20 * MOST_LOG_BYTES)
        log.write(b"last")

    tracemalloc.start()
    keep_result(cache, KEY, result, cache.used)
    found = find_result(cache, KEY, tmp_path / "found")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    kept = found.log.read_bytes()
    assert (kept[:5], kept[-4:], b"bytes of this log were not kept" in kept) == (b"first", b"last", True)
    assert peak < MOST_LOG_BYTES < len(kept) < MOST_LOG_BYTES + 100
