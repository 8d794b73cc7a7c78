"""A test that did not run proves nothing, and a release is what was proven."""

import json
import shutil

import pytest
from e2e.builds import build, wheelkiln

from wheelkiln.cli import main

GOOD, BAD = "def test_good(): assert probe.answer() == 42\n", "def test_bad(): assert probe.answer() == 7\n"
CASE = "class Ops(unittest.TestCase):\n    def test_a(self): {}\n"
MAIN = "if __name__ == '__main__':\n    "
THREAD = "threading.Timer(0.2, lambda: 1 / 0)"
ONCE = "mark = pathlib.Path(__file__).with_name('mark')\nif not mark.exists():\n    mark.touch()\n    1 / 0\n"
CHILD = "import multiprocessing\n(child := multiprocessing.Process(target=lambda: {})).start()\nchild.join()\n"
SPAWN = """
def test_spawn():
    import multiprocessing
    (child := multiprocessing.get_context("spawn").Process(target=test_good)).start()
    child.join()
"""
LOAD_TESTS = "def load_tests(*_):\n    class More(Ops): test_a = lambda _: 1 / 0\n    return More('test_a')"
NOTHING = "found no test, or skipped them all"

RED = {
    "a failing function": (GOOD + BAD, "42 == 7"),
    "one that the main block leaves out": (GOOD + BAD + MAIN + "test_good()", "42 == 7"),
    "the main block": (GOOD + MAIN + "assert probe.answer() == 8", "AssertionError"),
    "an imported one": ("from other import *", "test_bad"),
    "unittest's, with no runner": (CASE.format("self.fail('unrun')") + MAIN + "pass", "unrun"),
    "pytest's ignored status": ("pytest.main([str(pathlib.Path(__file__).with_name('other.py'))])", "42 == 7"),
    "unittest's ignored status": (CASE.format("self.fail('unheard')") + "unittest.main(exit=False)", "unheard"),
    "pytest skips all": ("def test_a(): pytest.skip()", NOTHING),
    "pytest skips the file": ("pytest.importorskip('absent')\n" + GOOD, NOTHING),
    "pytest is stopped": (GOOD + "def test_b(): pytest.exit('enough', 0)\n" + BAD, "did not pass"),
    "unittest skips all": (CASE.format("self.skipTest('no')") + "unittest.main()", NOTHING),
    "unittest in a child finds none": ("subprocess.run([sys.executable, '-m', 'unittest'], check=True)", NOTHING),
    "a thread that ends last": (f"{THREAD}.start()", "ZeroDivisionError"),
    "a thread under pytest": (f"def test_a(): (it := {THREAD}).start(); it.join()", "UnhandledThreadException"),
    "a child process": (CHILD.format("1 / 0"), "ZeroDivisionError"),
    "a doctest": ("def f():\n    '>>> probe.answer()'\nimport doctest; doctest.testmod()", "doctest"),
    "a function that is never called": ("def check(): assert probe.answer() == 42", "no tests ran"),
    "a suite from load_tests": (CASE.format("pass") + LOAD_TESTS, "did not pass"),
    "a file for the retry": (ONCE, "ZeroDivisionError"),
}
GREEN = {
    "functions": (GOOD + "def test_gpu(): pytest.skip()\nclass TestOps:\n    def test_b(self, tmp_path): pass", 2),
    "unittest": (CASE.format("pass") + MAIN + "unittest.main()", 1),
    "a helper": ("def test_on(device): assert device\ntest_on('cpu')\n" + GOOD, 1),
    "a run that a test expects to fail": (
        "def test_a(): assert unittest.TextTestRunner().run(unittest.FunctionTestCase(lambda: 1 / 0)).errors",
        1,
    ),
    "a child's status that is read": (CHILD.format("sys.exit(3)") + "assert child.exitcode == 3", None),
    "a spawned worker, beside the source package": (GOOD + SPAWN, 2),
    "a plain script": ("assert probe.answer() == 42", None),
}


@pytest.fixture
def run(probe, small_torch):
    def run(*options, script=None):
        if script is not None:
            imports = "import pathlib, subprocess, sys, threading, unittest, probe\n"
            imports += "import pytest\n" if "pytest" in script else ""
            probe.commit({"smoke.py": f"{imports}{script}\n", "other.py": f"import probe\n{BAD}"})
        return build(probe, "--no-base", *options, variables=small_torch)

    return run


@pytest.mark.parametrize(("script", "cause"), RED.values(), ids=RED)
def test_red(run, script, cause):
    result = run(script=script)
    assert (result.status, result.jobs[-1].get("step"), result.wheels) == (1, "smoke", []), result.logs
    assert cause in result.causes[0], result.logs


@pytest.mark.parametrize(("script", "passed"), GREEN.values(), ids=GREEN)
def test_green(run, script, passed):
    result = run(script=script)
    assert result.status == 0, result.logs
    assert [(job["tested"]["passed"], job.get("warnings")) for job in result.jobs] == [(passed, None)]


def test_a_test_inside_the_source_package_meets_the_wheel(probe, run):
    probe.replace("backend.py", "iterdir())", "iterdir()) if file.is_file()")
    probe.commit({"probe/tests/__init__.py": "", "probe/tests/test_it.py": f"import probe\n{GOOD}"})
    result = run("--smoke=probe/tests/test_it.py")
    assert (result.status, result.jobs[0]["tested"]["passed"]) == (0, 1), result.logs


def test_a_script_outside_the_checkout_is_retried_from_a_clean_copy(run, tmp_path):
    (tmp_path / "outside.py").write_text(f"import pathlib\n{ONCE}")
    result = run("--smoke", tmp_path / "outside.py")
    assert [job["conclusion"] for job in result.jobs] == ["failure", "failure"]


def test_errors_that_the_package_swallows_are_quoted_also_when_the_test_is_reused(probe, run):
    probe.append(
        "probe/__init__.py",
        "import contextlib\n"
        "with contextlib.suppress(ImportError):\n    import an_optional_friend\n"
        "with contextlib.suppress(OSError):\n    ctypes.CDLL('libanswer.so')\n"
        "def lazy():\n    with contextlib.suppress(ImportError):\n        from probe import _fast\n",
    )
    for result in (run(script="probe.lazy()"), run()):
        assert (result.status, len(result.jobs[0]["warnings"])) == (0, 2), result.jobs
        assert "libanswer.so: cannot open shared object file" in result.summary
        assert "cannot import name '_fast'" in result.summary
    assert ": smoke\n" not in result.progress


@pytest.fixture
def refusals(probe, capsys):
    """The kinds of the gate's problems. The run's own answer must be the same."""
    probe.append("pyproject.toml", "release-stand-ins = true\n")

    def refusals(result):
        main(["release", str(result.out / "run.json"), f"--project={probe.path}", "--format=json"])
        decision = json.loads(capsys.readouterr().out)
        assert result.status == 0, result.logs
        assert result.judgement["release"]["ready"] == decision["ready"] == ("release? Yes" in result.summary)
        return {problem["kind"] for problem in decision["problems"]}

    return refusals


def test_only_a_run_with_the_releases_settings_and_tests_is_released(probe, run, refusals):
    profiles = {
        "flags": 'environment.CFLAGS = "-O0"',
        "quick": 'smoke = "quick.py"',
        "patient": "build-timeout = 9999",
        "release": "",
    }
    for name, text in profiles.items():
        probe.append("pyproject.toml", f"[tool.wheelkiln.profile.{name}]\n{text}\n")
    probe.commit({"quick.py": ""})
    assert refusals(run("--profile=flags")) == {"other-settings"}
    assert refusals(run("--profile=quick")) == refusals(run("--smoke=quick.py")) == {"other-tests"}
    assert refusals(run("--profile=patient")) == set()

    (run().out / "stray-1.0-py3-none-any.whl").touch()
    assert refusals(run()) == {"unproven-wheel"}


def test_a_handed_wheel_is_released_only_on_its_builds_word(
    probe, run, refusals, small_torch, tmp_path, monkeypatch, capsys
):
    def smoke(wheel, out):
        (tmp_path / out).mkdir()
        shutil.copy(wheel, tmp_path / out)
        return wheelkiln("smoke", probe.path, tmp_path / out, wheel, variables=small_torch)

    probe.commit()
    (wheel,) = run().wheels
    shutil.rmtree(wheel.with_name("logs"))
    assert refusals(smoke(wheel, "vouched")) == set()
    assert refusals(smoke(shutil.copy(wheel, tmp_path), "alone")) == {"unknown-origin"}
    probe.commit({"answer.c": "this is not C"})
    assert refusals(smoke(wheel, "later")) == {"other-commit"}
    monkeypatch.chdir(probe.path)
    main(["triage", str(tmp_path / "vouched" / "run.json"), "--format=json"])
    assert not json.loads(capsys.readouterr().out)["release"]["ready"]
