import pytest

from wheelkiln.github.graph import counterparts, link_jobs
from wheelkiln.github.workflow import parse_workflow


class OneFile:
    root = None

    def __init__(self, text):
        self._declarations = parse_workflow(text)

    def declarations(self, location):
        return self._declarations


WORKFLOW = """
jobs:
  test: {strategy: {matrix: {python: [3.10]}}}
  test-docs: {}
  named: {name: Type check, strategy: {matrix: "${{ fromJSON(vars.CELLS) }}"}}
  wheel: {name: "${{ matrix.os }} [${{ matrix.python }}] wheel", strategy: {matrix: {}}}
  slash: {name: Docs / deploy}
  spelled: {name: "${{ matrix.tool }}", strategy: {matrix: {include: [{tool: ruff}]}}}
  one-twin: {name: "twin ${{ inputs.a }}"}
  other-twin: {name: "twin ${{ inputs.b }}"}
  anything: {name: "${{ inputs.name }}"}
"""


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("test (3.1)", "test"),
        ("test", "test"),
        (f"test ({'x' * 91}...", "test"),
        ("test-docs", "test-docs"),
        ("Type check (a, b)", "named"),
        ("linux [3.12] wheel", "wheel"),
        ("${{ matrix.os }} [${{ matrix.python }}] wheel", "wheel"),
        ("Docs / deploy", "slash"),
        ("ruff", "spelled"),
        ("twin x", None),
        ("test-docs (3.12)", None),
    ],
)
def test_a_job_is_placed_by_the_name_that_fits_best(name, key):
    declaration = link_jobs(OneFile(WORKFLOW), [name], wanted=[name]).nodes[name].declaration
    assert (declaration and declaration.key) == key


def test_a_name_of_many_expressions_is_matched_without_backtracking():
    [declaration] = parse_workflow(f"jobs: {{a: {{name: '{'${{ x }}a' * 60}b'}}}}")
    assert declaration.name.fit("a" * 99) is None


@pytest.mark.parametrize(
    ("name", "candidates", "expected"),
    [
        ("upload-cpu", ["build-cpu", "build-xpu"], ["build-cpu"]),
        ("upload-cpu", ["build-cpu", "build-cpu-aarch64", "build-xpu"], ["build-cpu"]),
        ("upload-cpu-aarch64", ["build-cpu", "build-cpu-aarch64"], ["build-cpu-aarch64"]),
        ("upload-cpu", ["build-cpu", "build-cpu-aarch64"], ["build-cpu"]),
        ("test (linux, 3.1)", ["build (3.1)", "build (3.10)"], ["build (3.1)"]),
        ("publish", ["build-cpu", "build-xpu"], ["build-cpu", "build-xpu"]),
        ("publish", [], []),
    ],
)
def test_counterparts_share_the_matrix_values(name, candidates, expected):
    assert counterparts(name, candidates) == expected
