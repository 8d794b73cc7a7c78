"""Which smoke files run as scripts, and the copy that one outside the checkout gets."""

import pytest

from wheelkiln.pipeline.smoke import mirror
from wheelkiln.pipeline.smoke.script import read_script

TEST = "def test_a(): pass\n"
CASE = "import unittest\nclass Ops(unittest.TestCase):\n    def test_a(self): pass\n"
MAIN = "if __name__ == '__main__':\n    "
FILES = {
    "assert 1": (True, False),
    "def check(): pass\ncheck()": (True, False),
    "class TestModel:\n    def forward(self): pass": (True, False),
    "def test_on(device): pass\ntest_on('cpu')": (True, False),
    "this is not Python": (True, False),
    "import pytest\npytest.main(['tests'])": (True, True),
    "def check_a(): assert 1\ntorch.manual_seed(0)": (False, True),
    "def check_a(): assert 1\ncheck_a()": (True, False),
    "@run\ndef check_a(): assert 1": (True, False),
    "def unused(): assert 1\ntorch.testing.assert_close(1, 1)": (True, False),
    CASE + "def load_tests(*_): pass": (True, False),
    TEST: (False, True),
    "async " + TEST: (False, True),
    TEST + "test_a()": (False, True),
    "def test_a(tmp_path): pass": (False, True),
    "@pytest.mark.parametrize('d', [1])\ndef test_a(d): pass\ntest_a(1)": (False, True),
    "class TestOps:\n    def test_a(self): pass": (False, True),
    CASE: (False, True),
    CASE + "unittest.main()": (True, False),
    CASE + MAIN + "unittest.main()": (True, False),
    "from .helpers import a\n" + CASE + MAIN + "unittest.main()": (False, True),
    TEST + MAIN + "more_checks()": (True, False),
    TEST + MAIN + "pytest.main()": (False, True),
    TEST + MAIN + "import pytest\n    sys.exit(pytest.main([__file__, '-v']))": (False, True),
    TEST + MAIN + "import pytest\n    pytest.main([__file__, '-k', 'cpu'])": (True, True),
}


@pytest.mark.parametrize(("text", "expected"), FILES.items())
def test_how_a_file_is_run(tmp_path, text, expected):
    (tmp_path / "smoke.py").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    script = read_script(tmp_path / "smoke.py")
    assert (script.runs_itself, script.needs_pytest) == expected


def test_a_mirror_reads_everything_and_keeps_writes_from_the_scripts_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "_MOST_BYTES", 100)
    files = {"above.txt": "a", "tests/smoke.py": "s", "tests/golden/small": "g", "tests/large": "x" * 101}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    folder = mirror.mirror_script(tmp_path / "tests/smoke.py", tmp_path / "tests/cache/work").parent

    assert {name: (folder.parent / name).read_text() for name in files} == files
    assert (folder / "large").is_symlink()
    for name in ("smoke.py", "golden/small", "golden/new"):
        (folder / name).write_text("written")
    assert {name: (tmp_path / name).read_text() for name in files} == files
    assert not (tmp_path / "tests/golden/new").exists()
