"""With the diff at hand, another line is another failure, and a broken file that is edited is not excused."""

import difflib

import pytest
from unit.triage.runs import Runs, judged, outcome

from wheelkiln.triage.change import Change, Edit

NEW, HIDDEN, EXCUSED = ("new", "fail"), ("unclassified", "fail"), ("broken_trunk", "pass")
ROOT = "/cache/work/tmpk3j2x9ab/source"
INSTALLED = "/cache/work/tmp0q_7zz1m/env/lib/python3.12/site-packages"
TWO_LINES_ON_TOP = "@@ -0,0 +1,2 @@\n+# one\n+# two"
TRACEBACK = "Traceback (most recent call last):\n"
CRASH = "Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f0123456789 (most recent call first):\n"
PYTEST = "= FAILURES =\n___ test_a ___\n{}\n= short test summary info =\nFAILED ../source/tests/a.py::test_a - assert 0"
ERROR = "csrc/b.h:3:1: error: expected ';'"


@pytest.fixture
def verdict(tmp_path):
    def judge(head, base, change, **fields):
        runs = Runs(tmp_path)
        return outcome(judged([runs.failed(head, **fields)], [runs.failed(base, **fields)], change=change))

    return judge


def editing(*paths, patch="@@ -900,0 +901 @@\n+more", **fields):
    return Change([Edit(path, path, patch) for path in paths], **fields)


@pytest.mark.parametrize("context", [0, 3])
def test_lines_are_mapped_through_the_diff(context):
    old, new = list("abcdefghijklmn"), list("XabdefgYijklmcn")
    edit = Edit("a", "a", "\n".join(list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:]))
    mapped = [edit.line_on_base(number) for number in range(1, len(new) + 1)]
    assert mapped == [old.index(text) + 1 if text in old else None for text in new]


@pytest.mark.parametrize(
    ("file", "log"),
    [
        ("smoke.py", CRASH + f'  File "{ROOT}/smoke.py", line @ in <module>'),
        ("src/pkg/a.py", CRASH + f'  File "{INSTALLED}/pkg/a.py", line @ in f\n  File "smoke.py", line 1 in <module>'),
        ("smoke.py", TRACEBACK + f'  File "{ROOT}/smoke.py", line @, in <module>\n    f()\nAssertionError'),
        (
            "smoke.py",
            TRACEBACK + '  File "smoke.py", line @, in <module>\n    f()\nRuntimeError: No such operator a::b',
        ),
        (
            "pkg/a.py",
            TRACEBACK + f'  File "smoke.py", line 1, in f\n    f()\n  File "{INSTALLED}/pkg/a.py", line @, in f\n'
            "    g()\nValueError: bad",
        ),
        ("tests/a.py", PYTEST.format(">   assert f()\nE   assert 0\n\n../source/tests/a.py:@: AssertionError")),
        ("tests/a.py", PYTEST.format("../source/tests/a.py:@: in test_a\n    assert f()\nE   assert 0")),
        ("native/csrc/a.c", "python: csrc/a.c:@: f: Assertion `n' failed."),
        ("pkg/a.py", "pkg/a.py:@: error: Missing return"),
    ],
)
def test_only_the_same_line_is_the_same_failure(verdict, file, log):
    at_5, at_7 = (log.replace("@", line) for line in "57")
    moved, elsewhere = editing(file, patch=TWO_LINES_ON_TOP), editing("README.md", files=[file])
    assert verdict(at_7, at_5, moved) == verdict(at_5, at_5, elsewhere) == verdict(at_7, at_5, None) == EXCUSED
    assert verdict(at_5, at_5, moved) == verdict(at_7, at_5, elsewhere) == NEW
    assert verdict(at_5, at_5, editing(file, patch="@@ -5 +5 @@\n-f(1)\n+f(2)")) == NEW
    assert verdict(at_5, at_5, editing(file, patch=None)) == NEW


@pytest.mark.parametrize(
    "log", ["csrc/a.c:@:1: error: expected ';'", "D:\\a\\p\\p\\csrc\\a.c(@,1): error C2143: no ';'"]
)
def test_a_diagnostic_at_another_line_is_another_failure(verdict, log):
    assert verdict(log.replace("@", "7"), log.replace("@", "5"), editing("csrc/config.h")) == NEW


def test_the_same_exception_at_one_more_line_is_new(verdict):
    log = TRACEBACK + '  File "smoke.py", line {}, in <module>\n    f()\nValueError: bad\n\n'
    assert verdict(log.format(5) + log.format(9), log.format(5), editing("a.c")) == NEW


@pytest.mark.parametrize("folder", [f"{INSTALLED}/torch", "/python/lib/python3.12"])
def test_the_lines_of_another_package_are_noise(verdict, folder):
    log = TRACEBACK + f'  File "{folder}/_ops.py", line @, in f\n    f()\nValueError: bad'
    assert verdict(log.replace("@", "7"), log.replace("@", "5"), editing("_ops.py")) == EXCUSED


def test_a_failure_follows_its_file_through_a_rename(verdict):
    log = CRASH + f'  File "{ROOT}/tests/@.py", line 5 in <module>'
    head, base = log.replace("@", "new"), log.replace("@", "old")
    assert verdict(head, base, Change([Edit("tests/new.py", "tests/old.py", "")])) == EXCUSED
    assert verdict(head, base, editing("tests/new.py")) == NEW


@pytest.mark.parametrize(
    ("file", "log"),
    [
        ("csrc/b.h", ERROR),
        ("native/csrc/b.h", f"../../{ERROR}"),
        ("csrc/b.h", f"/anywhere/{ERROR}"),
        ("csrc/a.h", f"In file included from csrc/a.h:1,\n                 from csrc/m.c:2:\n{ERROR}"),
        ("csrc/m.c", f"In file included from csrc/a.h:1,\n                 from csrc/m.c:2:\n{ERROR}"),
        ("csrc/m.c", f"In file included from csrc/m.c:2:\ncsrc/b.h:1:1: warning: unused\n{ERROR}"),
        ("csrc/m.cu", "FAILED: m.o\nnvcc -O2 -c csrc/m.cu -o m.o\ncsrc/b.h(3): error: expected a ';'"),
        ("csrc/m.cpp", "m.cpp\ncsrc\\b.h(3): error C2143: missing ';'"),
        ("csrc/a.h", f"{ERROR}\ncsrc/a.h:9:1: note: in expansion of macro 'F'"),
        ("pkg/a.py", TRACEBACK + f'  File "{INSTALLED}/pkg/a.py", line 3\n    f(\n     ^\nSyntaxError: never closed'),
        ("tests/a.py", PYTEST.format(f'E     File "{ROOT}/tests/a.py", line 3\nE       f(\nE   SyntaxError: bad')),
        ("setup.py", TRACEBACK + '  File "setup.py", line 3, in <module>\n    f()\nNameError: no f'),
        (
            "setup.py",
            TRACEBACK + f'  File "{INSTALLED}/setuptools/build_meta.py", line 9, in run_setup\n    exec(code)\n'
            '  File "<string>", line 3, in <module>\nNameError: no f',
        ),
        ("CMakeLists.txt", "CMake Error at CMakeLists.txt:9 (message):\n  The codec cannot be built at all"),
        ("setup.py", "g++: error: unrecognized command-line option '-mfoo'"),
    ],
)
def test_an_edit_to_what_builds_on_neither_side_is_not_excused(verdict, file, log):
    assert verdict(log, log, editing(file)) == HIDDEN
    assert verdict(log, log, editing("README.md", is_whole=False)) == HIDDEN
    assert verdict(log, log, editing("README.md", "csrc/other.c")) == EXCUSED


def test_files_beside_the_broken_one_may_be_edited(verdict):
    log = f"gcc -c csrc/fine.c -o fine.o\ngcc -c csrc/m.c -o m.o\n{ERROR}"
    change = editing("csrc/fine.c", "vendor/csrc/b.h", "setup.py", files=["csrc/b.h"])
    assert verdict(log, log, change, step="compile") == EXCUSED
