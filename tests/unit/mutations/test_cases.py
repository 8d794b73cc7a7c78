"""The generator of the mutation check."""

import os
import subprocess
import sys

import pytest
from e2e.mutations.attempts import ATTEMPTS
from e2e.mutations.cases import inside, make_case, outside
from e2e.mutations.catalog import FAULTS, HARMLESS
from e2e.mutations.project import STYLES
from repositories import ROOT

CASES = [make_case(1, number) for number in range(1, 301)]
_PRINT_CASES = """
from e2e.mutations.cases import make_case
for case in (make_case(7, number) for number in range(40)):
    print(case, case.first, case.base, case.head)
"""


def test_a_seed_gives_the_same_files_in_every_process():
    def printed(hash_seed):
        variables = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": str(ROOT / "tests")}
        return subprocess.check_output([sys.executable, "-c", _PRINT_CASES], env=variables)

    assert printed("1") == printed("2")


def test_a_case_does_not_depend_on_those_before_it():
    assert make_case(1, 200) == CASES[199]


def test_seeds_and_numbers_give_different_cases():
    assert len({str(case) for case in [*CASES, *(make_case(2, number) for number in range(1, 301))]}) > 595


def test_the_default_campaign_has_every_mutation():
    edits = [edit for case in CASES for edit in (case.trunk_fault, case.fault, *case.harmless) if edit]
    assert {edit.mutation.name for edit in edits} == {*FAULTS, *HARMLESS}


@pytest.mark.parametrize(
    ("dimension", "values"),
    [
        ("system", {"setuptools", "cmake"}),
        ("style", set(STYLES)),
        ("commits", {"all", "nothing", "all but the submodule"}),
        ("warm", {None, "first", "trunk", "head"}),
        ("no_cache", {False, True}),
        ("stale_fork", {False, True}),
        ("fixes_trunk", {False, True}),
        ("attempt", {None, *ATTEMPTS}),
    ],
)
def test_the_default_campaign_has_every_value(dimension, values):
    assert {getattr(case, dimension) for case in CASES} == values


def test_only_a_commit_adds_a_fault():
    for case in CASES:
        assert outside(case.base) == outside(case.head)
        assert not case.fault or inside(case.base) != inside(case.head)
