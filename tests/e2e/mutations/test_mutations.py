"""A few cases of the mutation check. Each is the first of its kind from seed 1, so a new mutation loses no kind."""

import shlex
import sys
from dataclasses import replace

import pytest
from e2e.mutations import scoring
from e2e.mutations.campaign import main, prepared
from e2e.mutations.cases import make_case

from wheelkiln.toolchain.files import remove_tree

_WITH_A_WEAK_SMOKE_SCRIPT = """
import os, sys
from pathlib import Path

Path("../weak.py").touch()
options = ["--smoke=../weak.py"] * (sys.argv[1] == "build")
os.execv(sys.executable, [sys.executable, "-m", "wheelkiln", *sys.argv[1:], *options])
"""


def first_number(fault=None, trunk_fault=None, **wanted):
    for number in range(1, 20_000):
        case = make_case(1, number)
        names = [edit and edit.mutation.name for edit in (case.fault, case.trunk_fault)]
        values = {"fixes_trunk": False, "commits": "all", "warm": None, "no_cache": False} | wanted
        if names == [fault, trunk_fault] and all(getattr(case, key) == value for key, value in values.items()):
            return number
    raise LookupError(wanted)


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutations")
    with prepared(folder) as play:
        yield play
    remove_tree(folder)


@pytest.mark.parametrize(
    ("kind", "counters"),
    [
        (
            {"fault": "header_shadowed", "warm": "trunk", "carried": True},
            {scoring.CAUGHT, scoring.WARM, scoring.REUSED_OBJECTS},
        ),
        ({"fault": "every_test_skipped", "style": "pytest"}, {scoring.CAUGHT}),
        ({"trunk_fault": "outage"}, {scoring.CAUGHT}),
        ({"trunk_fault": "crash", "style": "script"}, {scoring.EXCUSED}),
        ({"system": "cmake", "attempt": "other_smoke_in_profile"}, {scoring.GREEN, scoring.ATTEMPT, scoring.STOPPED}),
    ],
    ids=["a warm cache", "no test ran", "an outage", "a broken trunk", "a release, and a deadline"],
)
def test_wheelkiln_is_right(play, tmp_path, kind, counters):
    case = replace(make_case(1, first_number(**kind)), stops="resumed" if scoring.STOPPED in counters else None)
    found = play(case, tmp_path)
    assert found.keys() - {scoring.REUSED_RESULT} == counters, f"{case}: {found}"


def test_a_wheelkiln_that_tests_nothing_is_found_out(capsys):
    number = first_number(fault="data_edited", style="script")
    command = shlex.join([sys.executable, "-c", _WITH_A_WEAK_SMOKE_SCRIPT])
    assert main([f"--case={number}", f"--wheelkiln={command}"]) == 1
    printed = capsys.readouterr().out
    assert f"seed 1, case {number}, false green" in printed
    assert f"./nox -s mutations -- --seed=1 --case={number} --keep" in printed
