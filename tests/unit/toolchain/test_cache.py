import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from wheelkiln.toolchain.cache import Cache


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path))
    return Cache.from_environment()


def test_an_entry_is_filled_once_for_each_recipe_also_by_two_at_once(cache):
    filled = []

    def fill(path):
        time.sleep(0.05)
        path.mkdir()
        filled.append(path)

    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(lambda recipe: cache.entry("gcc", recipe, fill), ["13", "13", "13", "14"]))
    assert sorted(filled) == sorted(set(paths))
    assert len(filled) == 2


def test_a_half_filled_entry_is_never_taken_for_whole(cache):
    def interrupted(path):
        (path / "half").mkdir(parents=True)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.entry("gcc", "13", interrupted)
    assert not cache.has("gcc", "13")
    assert not (cache.entry("gcc", "13", lambda path: path.mkdir()) / "half").exists()


def test_a_killed_runs_workspace_is_removed_and_a_live_ones_is_not(cache):
    abandoned = cache.root / "work" / "tmp0000dead"
    (abandoned / "locked").mkdir(parents=True)
    abandoned.chmod(0o500)
    with cache.workspace() as first, cache.workspace():
        assert first.exists()
        assert not abandoned.exists()
    assert not first.exists()
