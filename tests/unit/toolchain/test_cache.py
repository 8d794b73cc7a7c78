import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from wheelkiln.errors import InputError
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.store import INVENTORY, identity_of, stamp_of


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
    assert not cache.store.has("gcc", "13")
    assert not (cache.entry("gcc", "13", lambda path: path.mkdir()) / "half").exists()


def test_a_killed_runs_workspace_is_removed_and_a_live_ones_is_not(cache):
    abandoned = cache.root / "work" / "tmp0000dead"
    (abandoned / "locked").mkdir(parents=True)
    abandoned.chmod(0o500)
    with cache.workspace() as first, cache.workspace():
        assert first.exists()
        assert not abandoned.exists()
    assert not first.exists()


def install(cache, name="torch", outdated=None):
    """As an installer does it, in a run of its own: unpack a download unless it is there, and link its files."""

    def fill(path):
        download = cache.root / "uv" / "archive-v0" / "package"
        if not download.exists():
            download.mkdir(parents=True)
            (download / "file").write_text("whole")
        path.mkdir()
        (path / "file").hardlink_to(download / "file")

    run = Cache(cache.root)
    if outdated:
        run.store.mark_outdated(run.store.path_of(name, None), outdated)
    return run.entry(name, None, fill)


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: (entry / "file").write_text("changed"),
        lambda entry: ((entry / "file").write_text("WHOLE"), os.utime(entry / "file", (0, 0))),
        lambda entry: (entry / "file").unlink(),
        lambda entry: (entry / "added").touch(),
        lambda entry: (entry / INVENTORY).write_text('{"file'),
        lambda entry: (entry.rename(entry.with_name("moved")), entry.touch()),
    ],
    ids=["longer", "same size", "removed", "added", "inventory", "not a folder"],
)
def test_a_damaged_entry_is_made_again(cache, damage):
    damage(install(cache))
    entry = install(cache)
    assert ({file.name for file in entry.iterdir()}, (entry / "file").read_text()) == ({"file", INVENTORY}, "whole")


def test_a_change_reaches_no_new_entry_through_a_shared_download(cache):
    (install(cache, "for-one-python") / "file").write_text("changed")
    assert (install(cache, "for-another") / "file").read_text() == "whole"


def test_an_outdated_entry_is_replaced_once_by_two_runs_and_without_its_damage(cache):
    entry = install(cache)
    os.utime(entry / INVENTORY, ns=(1, 1))
    install(cache, outdated=1)
    new = stamp_of(entry)
    assert new != 1
    assert stamp_of(install(cache, outdated=1)) == new

    (entry / "file").write_text("changed")
    assert (install(cache, outdated=new) / "file").read_text() == "whole"


def test_a_compilers_identity_follows_its_packages_and_not_its_installation(tmp_path, monkeypatch):
    def provide(root, package, recipe="13"):
        def fill(prefix):
            (prefix / "conda-meta").mkdir(parents=True)
            (prefix / "conda-meta" / f"{package}.json").write_text(str(prefix))

        monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / root))
        return Cache.from_environment().store.provide("gcc", recipe, fill)[0]

    first = identity_of(provide("first", "gcc-13.4.0-h0_20"))
    prefix = provide("second", "gcc-13.4.0-h0_20")
    assert identity_of(prefix) == first
    assert identity_of(provide("third", "gcc-13.4.0-h0_21")) != first
    assert identity_of(provide("first", "gcc-13.4.0-h0_20", recipe="for another CPU")) != first

    (prefix / "specs").write_text("what a build put there")
    assert identity_of(provide("second", "gcc-13.4.0-h0_20")) != first


def test_a_folder_for_objects_that_cannot_be_made_is_refused(cache, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WHEELKILN_OBJECTS", str(tmp_path / "file"))
    with pytest.raises(InputError, match=r"file: .*; set WHEELKILN_OBJECTS"):
        Cache.from_environment()


def test_a_failed_installation_gives_its_space_back(cache):
    def fill(path):
        (path / "half").mkdir(parents=True)
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        cache.entry("gcc", "13", fill)
    assert not cache.store.entries()


@pytest.mark.parametrize(("name", "words"), [("a:b", "PATH cannot hold"), ("file/cache", "Not a directory")])
def test_a_place_that_cannot_be_a_cache_is_refused(tmp_path, monkeypatch, name, words):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / name))
    with pytest.raises(InputError, match=f"{words}; set WHEELKILN_CACHE"):
        Cache.from_environment()
