import json
import os
import shutil
import time

import pytest

from wheelkiln.cli import main
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.upkeep import trim

FOREIGN = ["notes.txt", "tools/mine/file", "results/mine/file", "work/mine/file", "uv/mine", "github/mine"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path))
    return Cache.from_environment()


def write(file, size=0):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(bytes(size))
    return file


def aged(path, days):
    os.utime(path, (time.time() - days * 24 * 3600,) * 2)
    return path


def add_entry(cache, name, days):
    """Its folder, and that of the old download which it links."""
    file = write(cache.root / "conda" / "packages" / name / "file", 1_000_000)
    entry = cache.entry(name, None, lambda path: (path.mkdir(), (path / "file").hardlink_to(file)))
    return [aged(entry, days), aged(file.parent, 100)]


def add_everything(cache, digit, days):
    others = [f"results/{digit * 32}", f"uv/archive-v0/{digit}", f"ccache/a/b/{digit}", f"github/log-{digit * 24}"]
    others.append(f"stages/{digit * 64}")
    folders = [aged(write(cache.root / name / "file").parent, days) for name in others]
    return [*add_entry(cache, f"tool{digit}", days), *folders]


def test_the_sizes_count_a_linked_file_once(cache, capsys):
    entry, _ = add_entry(cache, "gcc", 3)

    assert main(["cache", "--format=json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert main(["cache"]) == 0

    assert (shown["parts"][0]["name"], shown["parts"][0]["idle_days"]) == (f"tools/{entry.name}", 3)
    assert 1_000_000 <= shown["parts"][0]["size"] == shown["size"] < 1_001_000
    assert f"{cache.root} holds 1 MB." in capsys.readouterr().out


@pytest.mark.parametrize(("options", "kept_days"), [([], [1, 13]), (["--days=5"], [1]), (["--all"], [])])
def test_pruning_keeps_what_is_recent_and_what_is_not_its_own(cache, options, kept_days):
    parts = {days: add_everything(cache, digit, days) for digit, days in zip("abc", (1, 13, 15), strict=True)}
    foreign = [aged(write(cache.root / name), 100) for name in FOREIGN]
    for file in foreign:
        aged(file.parent, 100)
    leftovers = [write(cache.root / name / "file").parent for name in ("work/tmp0000dead", f"tools/half-{'0' * 12}")]

    assert main(["cache", "prune", *options]) == 0

    remaining = [path for paths in (*parts.values(), leftovers, foreign) for path in paths if path.exists()]
    assert remaining == [*(path for days in kept_days for path in parts[days]), *foreign]


def test_downloads_that_share_a_file_only_with_each_other_are_pruned(cache):
    downloads = [cache.root / "uv" / "archive-v0" / name for name in "abc"]
    wheels = [write(download / "torch-2.dist-info" / "WHEEL") for download in downloads]
    library = write(downloads[0] / "library")
    for download in downloads[1:]:
        (download / "library").hardlink_to(library)
    cache.entry("user", None, lambda path: (path.mkdir(), (path / "WHEEL").hardlink_to(wheels[2])))
    for download in downloads:
        aged(download, 100)

    assert main(["cache", "prune"]) == 0

    assert [download.exists() for download in downloads] == [False, False, True]


def test_using_an_entry_makes_it_recent(cache):
    entry, download = add_entry(cache, "gcc", 100)
    cache.entry("gcc", None, pytest.fail)
    assert main(["cache", "prune"]) == 0
    assert (entry.exists(), download.exists()) == (True, True)


def test_pruning_refuses_while_a_build_runs(cache, capsys):
    entry, _ = add_entry(cache, "gcc", 100)
    with cache.workspace() as work:
        assert main(["cache", "prune", "--all"]) == 1
        assert (entry.exists(), work.exists()) == (True, True)
    assert "a build is using" in capsys.readouterr().err


def test_interrupted_pruning_leaves_no_half_download_where_an_installer_looks(cache, monkeypatch):
    def interrupted(path, **options):
        (path / "first").unlink()
        raise KeyboardInterrupt

    package = cache.root / "uv" / "archive-v0" / "package"
    for name in ("first", "second"):
        write(package / name)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", interrupted)
        assert main(["cache", "prune", "--all"]) == 130

    assert not package.exists()
    assert main(["cache", "prune", "--all"]) == 0
    assert not list(cache.root.rglob("second"))


@pytest.mark.parametrize("options", [["--all"], ["show", "--days=3"], ["prune", "--days=-1"]])
def test_an_age_goes_with_prune_alone(cache, options):
    entry, _ = add_entry(cache, "gcc", 100)
    assert main(["cache", *options]) == 2
    assert entry.exists()


def test_stages_past_the_limit_go_oldest_first_but_not_those_of_the_last_day(cache):
    files = [aged(write(cache.objects / "stages" / (str(days) * 64), 1000), days) for days in (0, 2, 3)]

    trim(cache, most_bytes=2500)
    assert [file.exists() for file in files] == [True, True, False]
    trim(cache, most_bytes=0)
    assert [file.exists() for file in files] == [True, False, False]
