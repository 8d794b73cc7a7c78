"""Which failures the mutation check's oracle tells apart, and what it does when the generator disagrees."""

from types import SimpleNamespace

import pytest
from e2e.mutations.cases import Case, Draw, Edit
from e2e.mutations.catalog import FAULTS, HARMLESS
from e2e.mutations.kiln import CheckError
from e2e.mutations.oracle import Finding, read_failure
from e2e.mutations.trial import find_truth

SCRIPT = "pkg.blur()\npkg.blur()\n"
DRAW = Draw("blur", 3, 0)


def crash(script, line):
    output = f'Fatal Python error: Segmentation fault\n  File "smoke.py", line {line} in <module>\n'
    return read_failure("test", -11, output, {"smoke.py": script})


def test_a_line_that_moved_is_the_same():
    assert crash(SCRIPT, 2) == crash(f"# A note.\n{SCRIPT}", 3)


def test_another_line_is_not_even_if_it_reads_the_same():
    assert crash(SCRIPT, 2) != crash(f"# A note.\n{SCRIPT}", 2)


@pytest.mark.parametrize("output", ["RuntimeError: wrong with thread={}", "CMake Error at x (message):\n  took {} s"])
def test_a_number_tells_failures_apart(output):
    assert read_failure("build", 1, output.format(3), {}) != read_failure("build", 1, output.format(64), {})


def test_a_file_does_not_compile_if_its_header_does_not():
    output = (
        "In file included from b.c:1:\nb.h:1:2: warning: slow\nIn file included from a.c:1:\na.h:1:2: error: #error\n"
    )
    files = dict.fromkeys(("a.c", "a.h", "b.c", "b.h"), "text\n")
    assert read_failure("build", 1, output, files).uncompiled == {"a.c", "a.h"}


def saying(*findings):
    answers = iter(findings)
    return SimpleNamespace(examine=lambda files, style: next(answers))


CRASH, NOTE = Edit(FAULTS["crash"], DRAW), Edit(HARMLESS["readme_edited"], DRAW)


@pytest.mark.parametrize(
    ("case", "oracle"),
    [
        (Case(fault=CRASH), saying(Finding())),
        (Case(harmless=(NOTE,)), saying(Finding("test"))),
        (Case(fault=CRASH), saying(Finding("test"), Finding("build"))),
        (Case(trunk_fault=CRASH, harmless=(NOTE,)), saying(Finding("test"), Finding("build"))),
        (Case(trunk_fault=CRASH, fault=CRASH), saying(Finding("test"), Finding("test"), Finding())),
    ],
)
def test_a_disagreement_is_an_error_of_the_check(case, oracle):
    with pytest.raises(CheckError, match="the oracle disagrees"):
        find_truth(case, oracle)
