import os
import tempfile
from pathlib import Path

import pytest

from wheelkiln.pipeline.engines import numbered_folders


@pytest.fixture(autouse=True)
def started(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "mkdtemp", tempfile.mkdtemp)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    numbered_folders.start()


def test_no_name_is_given_twice_and_other_kinds_do_not_shift_it(tmp_path):
    (tmp_path / "tmp00000001").mkdir()
    with tempfile.TemporaryDirectory() as first:
        assert first == str(tmp_path / "tmp00000000")
    other = tempfile.mkdtemp(".d", ".mesonpy-", tmp_path)
    assert other == str(tmp_path / ".mesonpy-00000000.d")
    assert tempfile.mkdtemp() == str(tmp_path / "tmp00000002")
    assert Path(other).stat().st_mode & 0o777 == 0o700
    assert len(list(tmp_path.iterdir())) == 3


def test_bytes_and_a_missing_place_work_as_ever(tmp_path):
    assert Path(os.fsdecode(tempfile.mkdtemp(b".d"))).is_dir()
    with pytest.raises(FileNotFoundError):
        tempfile.mkdtemp(dir=tmp_path / "missing")
