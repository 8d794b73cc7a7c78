"""A change is stopped before each of its renames in turn."""

import itertools
import os
import subprocess
import sys
import threading

import pytest
from unit.release.releases import contents

from wheelkiln.errors import InputError
from wheelkiln.release.transaction import changing

OLD = {"page": b"old", "catalog": b"old"}
NEW = {"deep/er/wheel": b"new", "page": b"new", "catalog": b"new"}
AFTER = {"deep": False, "deep/er": False, **NEW}
KILLED = f"""
import itertools, os, pathlib, sys
from wheelkiln.release.transaction import changing

renames = itertools.count()
sys.addaudithook(lambda event, _: event == "os.rename" and next(renames) == int(sys.argv[2]) and os._exit(9))
with changing(pathlib.Path(sys.argv[1])) as change:
    for name, content in {NEW!r}.items():
        change.write(name, content)
"""


def write(folder, files):
    with changing(folder) as change:
        for name, content in files.items():
            change.write(name, content)


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("failing", range(len(NEW) + 2))
def test_an_error_undoes_everything(tmp_path, monkeypatch, error, has_links, failing):
    write(tmp_path, OLD)
    renames, rename = itertools.count(), os.replace

    def rename_or_fail(source, target):
        if next(renames) == failing:
            raise error
        rename(source, target)

    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr(os, "rename", rename_or_fail)
    monkeypatch.setattr(os, "replace", rename_or_fail)
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(type(error)):
        write(tmp_path, NEW)
    assert contents(tmp_path) == OLD


@pytest.mark.parametrize("fatal", range(len(NEW) + 2))
def test_after_a_kill_the_next_run_finds_all_or_nothing(tmp_path, fatal):
    write(tmp_path, OLD)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(fatal)], check=False).returncode == 9
    if (tmp_path / "page").read_bytes() == b"new":  # a page never comes before its wheel
        assert (tmp_path / "deep/er/wheel").read_bytes() == b"new"
    write(tmp_path, {})
    assert contents(tmp_path) == (AFTER if fatal else OLD)


def test_a_failed_copy_changes_nothing(tmp_path):
    def change_and_fail():
        with changing(tmp_path) as change:
            change.write("page", b"new")
            change.copy("wheel", tmp_path / "absent")

    write(tmp_path, OLD)
    with pytest.raises(FileNotFoundError):
        change_and_fail()
    assert contents(tmp_path) == OLD


def test_a_second_change_waits_for_the_first(tmp_path):
    second = threading.Thread(target=write, args=(tmp_path, {"page": b"second"}))
    with changing(tmp_path) as change:
        change.write("page", b"first")
        second.start()
        second.join(0.3)
        assert second.is_alive()
    second.join()
    assert contents(tmp_path) == {"page": b"second"}


def test_nothing_is_written_through_a_link(tmp_path):
    for name in ("site", "outside"):
        (tmp_path / name).mkdir()
    (tmp_path / "site/deep").symlink_to(tmp_path / "outside")
    with pytest.raises(InputError, match="leads out of"):
        write(tmp_path / "site", NEW)
    assert not contents(tmp_path / "outside")
