"""Copying and removing cached folders."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from wheelkiln.toolchain.files import copy_file, link_tree, remove_tree


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_copied_headers_give_the_same_text_whenever_they_were_installed(tmp_path):
    def text_with(gap):
        installed, copy = tmp_path / f"installed{gap}", tmp_path / f"copy{gap}"
        installed.mkdir()
        for name, time in (("a.h", 1000), ("b.h", 1000 + gap)):
            (installed / name).write_text("#pragma once\nstruct object;\n")
            os.utime(installed / name, (time, time))
        link_tree(installed, copy, copied=lambda file: True)
        return subprocess.check_output(["gcc", "-E", "-"], input=b'#include "a.h"\n#include "b.h"\n', cwd=copy)

    assert text_with(0) == text_with(5)


@pytest.mark.parametrize(("size", "mode"), [(0, 0o644), (1, 0o444), (5_000_001, 0o777)])
def test_a_copy_has_the_bytes_mode_and_time_of_its_source(tmp_path, size, mode):
    source, copy = tmp_path / "source", tmp_path / "copy"
    source.write_bytes(random.Random(size).randbytes(size))
    source.chmod(mode)
    os.utime(source, ns=(1, 1_000_000_123_456_700))

    copy_file(str(source), str(copy))

    assert copy.read_bytes() == source.read_bytes()
    assert (copy.stat().st_mode, copy.stat().st_mtime_ns) == (source.stat().st_mode, source.stat().st_mtime_ns)
    assert not copy.samefile(source)


def test_a_copy_is_whole_although_the_kernel_writes_a_part_at_a_time(tmp_path, monkeypatch):
    write = os.write
    monkeypatch.setattr(os, "write", lambda target, data: write(target, data[:3]))
    (tmp_path / "source").write_bytes(b"0123456789")
    copy_file(str(tmp_path / "source"), str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_bytes() == b"0123456789"


@pytest.mark.parametrize("name", ["-rf", "two words", "ke*", "$(: >made) 'é\""])
@pytest.mark.parametrize("inner", ["", "a/b", ".hidden"])
def test_removing_takes_the_named_folder_and_nothing_that_it_links(tmp_path, monkeypatch, name, inner):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    Path("kept").mkdir()
    Path("kept/file").touch()
    Path(name, inner).mkdir(parents=True)
    Path(name, inner, "link").symlink_to(tmp_path / "kept")
    Path(name, inner).chmod(0o500)
    Path("link").symlink_to("kept")

    for path in (name, "link", "absent"):
        remove_tree(Path(path))

    assert sorted(Path().rglob("*")) == [Path("kept"), Path("kept/file")]


@pytest.mark.parametrize(("module", "broken"), [(shutil, "rmtree"), (subprocess, "run")])
def test_either_rm_or_python_alone_removes_a_tree(tmp_path, monkeypatch, module, broken):
    def fail(*_, **__):
        raise BlockingIOError

    monkeypatch.chdir(tmp_path)
    Path("-rf/a/b").mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.setattr(module, broken, fail)
        remove_tree(Path("-rf"))
    assert not Path("-rf").exists()
