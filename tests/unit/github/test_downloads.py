import os
import stat
import zipfile

import pytest

from wheelkiln.github.artifacts import ArtifactError, unpack
from wheelkiln.github.downloads import Downloads


def archive_of(tmp_path, *members):
    with zipfile.ZipFile(tmp_path / "record.zip", "w") as archive:
        for member in members:
            archive.writestr(member, "0" * 10)
    return tmp_path / "record.zip"


def member(name, **attributes):
    info = zipfile.ZipInfo(name)
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info


def test_only_the_record_and_its_logs_are_unpacked(tmp_path):
    out = tmp_path / "out"
    unpack(archive_of(tmp_path, "run.json", "logs/a/1.txt", "base/run.json", "matrix/flaky.toml"), out)
    assert {path.relative_to(out).as_posix() for path in out.rglob("*.*")} == {"run.json", "logs/a/1.txt"}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        (["logs/../../escaped"], "leaves the archive"),
        (["/logs/1.txt"], "leaves the archive"),
        (["logs/C:escaped"], "leaves the archive"),
        ([member("logs/link", external_attr=(stat.S_IFLNK | 0o777) << 16)], "not a plain file"),
        ([member("logs/1.txt", compress_type=zipfile.ZIP_BZIP2)], "unusual way"),
        (["logs/a", "logs/a/b"], "cannot be unpacked"),
    ],
)
def test_an_odd_archive_is_refused(tmp_path, members, words):
    with pytest.raises(ArtifactError, match=words):
        unpack(archive_of(tmp_path, *members), tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == {"record.zip", "out"}


@pytest.mark.parametrize("limit", ["_LARGEST_CONTENT", "_LARGEST_RECORD", "_MOST_FILES"])
def test_an_archive_over_a_limit_is_refused_unread(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"wheelkiln.github.artifacts.{limit}", 1)
    with pytest.raises(ArtifactError):
        unpack(archive_of(tmp_path, "run.json", "logs/1.txt"), tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []


def test_an_interrupted_entry_leaves_nothing(tmp_path):
    def fill(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Downloads(tmp_path).entry("log", 1, fill)
    assert list(tmp_path.iterdir()) == []


def test_entries_are_kept_while_they_are_used(tmp_path):
    store = Downloads(tmp_path)
    for key in ("used", "unused"):
        store.text("log", key, lambda: "first")
        os.utime(store.find("log", key), (0, 0))
    assert store.text("log", "used", lambda: "second") == "first"
    store.remove_unused()
    assert (bool(store.find("log", "used")), store.find("log", "unused")) == (True, None)
