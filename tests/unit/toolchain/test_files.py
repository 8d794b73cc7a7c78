"""Copies of cached folders."""

import os
import shutil
import subprocess

import pytest

from wheelkiln.toolchain.files import link_tree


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
