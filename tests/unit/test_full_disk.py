"""A limit on the size of files stands in for a full disk, since any user may set one."""

import subprocess
import sys

_START = """
import resource, sys
from pathlib import Path
from wheelkiln.pipeline.wheelhouse import Wheelhouse
from wheelkiln.process import Log
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
"""


def error_of(code, folder):
    done = subprocess.run([sys.executable, "-B", "-c", _START + code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr.splitlines()[-1]


def test_a_file_that_does_not_fit_is_named_and_the_earlier_one_stays(tmp_path):
    (tmp_path / "summary.md").write_text("earlier")

    error = error_of("Wheelhouse(Path()).write(Path('summary.md'), 'x' * 2000)", tmp_path)

    assert error.endswith("File too large: 'summary.md'")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"summary.md": "earlier"}


def test_a_program_whose_output_was_lost_does_not_pass(tmp_path):
    error = error_of(
        "Log(Path('log.txt')).run([sys.executable, '-c', 'print(9 * 99999 * [0])'], env={}, cwd='.')", tmp_path
    )

    assert error.endswith("File too large: 'log.txt'")
