"""What ccache is given to hash, by the host's compiler."""

import shutil
import subprocess
import sys

import pytest

from wheelkiln.pipeline.engines import preprocess


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize(
    ("code", "can_be_cached"),
    [
        ("int f(struct options *o) { return (*o).include + o[0].include; }", True),
        (r'asm(".incbin \"blob\"");', False),
        (r'asm(".text\n\t.INCBIN\t\"blob\"");', False),
        (r'asm(".text\n.include \"more.s\"");', False),
        ('#define READ(how) asm("." #how " x");\nREAD(include)', False),
    ],
)
def test_code_that_has_the_assembler_read_a_file_is_never_cached(tmp_path, code, can_be_cached):
    (tmp_path / "a.c").write_text(code)
    command = [sys.executable, "-I", preprocess.__file__, "gcc", "-E", "a.c"]
    assert (subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0) == can_be_cached
