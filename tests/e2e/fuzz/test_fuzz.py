"""A short, seeded run of each fuzz target. `./nox -s fuzz` is the long one."""

import shutil

import pytest
from e2e.fuzz import campaign


def fuzz(program, runs):
    return campaign.run(program, "-seed=1", f"-runs={runs}", capture_output=True, text=True, errors="replace")


@pytest.mark.parametrize(("target", "runs"), [("png", 15_000), ("gif", 10_000), ("exif", 50_000), ("jpeg_scans", 5000)])
def test_nothing_is_found(target, runs, tmp_path):
    done = fuzz(campaign.build(target, tmp_path), runs)

    assert done.returncode == 0, done.stderr[-6000:]
    assert f"Done {runs} runs" in done.stderr


def test_a_bound_that_is_off_by_one_is_found(tmp_path):
    sources = shutil.copytree(campaign.SOURCES, tmp_path / "csrc")
    reader = sources / "codecs" / "byte_reader.h"
    reader.write_text(reader.read_text().replace("count <= rest_.size", "count <= rest_.size + 1"))

    done = fuzz(campaign.build("exif", tmp_path, sources), 50_000)

    assert done.returncode != 0
    assert "AddressSanitizer: heap-buffer-overflow" in done.stderr
