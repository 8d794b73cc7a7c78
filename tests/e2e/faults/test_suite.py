"""The project's own suite, from the config to the verdict. tests/unit/pipeline/test_suite.py has the many cases."""

import json

from e2e.builds import build, wheelkiln

from wheelkiln.cli import main

TESTS = """import probe, pytest

def test_answer(): assert probe.answer() == 42
def test_gpu(): pytest.skip()
"""
BROKEN = "def test_broken(tmp_path): assert (probe.answer(), tmp_path, object()) == 7\n"


def test_a_suite_is_run_reused_and_required_for_a_release(probe, small_torch, tmp_path, capsys):
    probe.append("pyproject.toml", 'tests = ["test"]\nrelease-stand-ins = true\n')
    probe.commit({"test/test_it.py": TESTS, "conftest.py": ""})
    first, again = (build(probe, "--no-base", variables=small_torch) for _ in range(2))
    assert (first.status, again.status) == (0, 0), again.logs
    assert "an earlier smoke test is reused" in again.progress
    assert (again.jobs[0]["tested"]["tests"], again.jobs[0]["tested"]["suite"]["passed"]) == (["test"], 1)

    probe.replace("pyproject.toml", '["test"]', '["test", "-k", "gpu"]')
    main(["release", str(again.out / "run.json"), f"--project={probe.path}", "--format=json"])
    assert "other-tests" in {problem["kind"] for problem in json.loads(capsys.readouterr().out)["problems"]}
    handed = wheelkiln("smoke", probe.path, tmp_path / "handed", *again.wheels, variables=small_torch)
    assert handed.status == 1
    assert "skipped them all" in handed.causes[0]


def test_a_failed_test_is_compared_with_the_bases_own(probe, small_torch):
    probe.append("pyproject.toml", 'tests = ["test"]\n')
    base = probe.commit({"test/test_it.py": TESTS + BROKEN})
    probe.commit({"test/test_it.py": f"# moves the lines\n{TESTS}{BROKEN}"})
    same = build(probe, f"--base={base}", variables=small_torch)
    assert (list(same.verdicts.values()), same.wheels) == (["broken_trunk"], []), same.summary
    assert [job["tested"]["suite"]["passed"] for job in same.jobs] == [1, 1]  # the retry ran them all
    assert same.causes[0].startswith("FAILED test/test_it.py::test_broken - AssertionError: assert (42, ")
