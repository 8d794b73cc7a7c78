"""Real pytest on small projects, in an environment that holds their package as a wheel would install it."""

import contextlib
import json
import sysconfig
import venv

import pytest

from wheelkiln.errors import InputError
from wheelkiln.pipeline.attempts import SuiteError
from wheelkiln.pipeline.smoke.outcomes import read_outcomes
from wheelkiln.pipeline.smoke.suite import SuiteRun, check_test_paths
from wheelkiln.pipeline.smoke.tree import copy_tree
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.process import Log
from wheelkiln.toolchain.launcher import Interpreter

# Only the installed package has `built.txt`, as only a wheel has its extension.
PACKAGE = {
    "pkg/__init__.py": "import pathlib\nBUILT = pathlib.Path(__file__).with_name('built.txt').read_text()\n",
    "pkg/__main__.py": "import pkg\n",
    "pkg/sub/__init__.py": "import pathlib\nassert pathlib.Path(__file__).with_name('built.txt').exists()\n",
    "pkg/ops.py": "def one():\n    '''\n    >>> one()\n    1\n    '''\n    return 1\n",
    "ns/part/__init__.py": "import pathlib\nassert pathlib.Path(__file__).with_name('built.txt').exists()\n",
}
BUILT = dict.fromkeys(("pkg/built.txt", "pkg/sub/built.txt", "ns/part/built.txt"), "yes")
GOOD = "def test_good():\n    import pkg.sub, ns.part\n    assert pkg.BUILT\n"
BAD = "def test_bad(): assert 1 + 1 == 3\n"
INSIDE = f"from pkg.ops import one\nfrom .helper import TWO\n{GOOD}"
CHILDREN = """
import multiprocessing, subprocess, sys
def test_children():
    for arguments in (["-c", "import pkg, ns.part"], ["-m", "pkg"]):
        subprocess.run([sys.executable, *arguments], check=True, env={})
    (child := multiprocessing.get_context("spawn").Process(target=test_good)).start()
    child.join()
    assert child.exitcode == 0
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def run(tmp_path_factory):
    def run(files, *arguments, shipped=(), layout="", timeout=120, device=None, config="."):
        folder = tmp_path_factory.mktemp("suite é")
        source, work = folder / "project", folder / "work"
        write(source, {layout + name: text for name, text in PACKAGE.items()} | files)
        venv.create(work / "env", symlinks=True)
        site = next(work.glob("env/lib/python*/site-packages"))
        write(site, PACKAGE | BUILT | {name: files[name] for name in shipped})
        write(site, {"pytest.pth": sysconfig.get_path("purelib")})
        arguments = ["-p", "no:cacheprovider", *(arguments or ["test"])]
        root = (source / config).resolve()
        tree = copy_tree(root, arguments, Snapshot(source, source, None, False), work / "source")
        python = Interpreter([work / "env/bin/python"], {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, work)
        suite = SuiteRun(
            arguments=arguments,
            timeout=timeout,
            tree=tree,
            top_level=["ns", "pkg"],
            site_packages=site,
            python=python,
            work=work,
            device=device,
        )
        log = Log(work / "log.txt")
        try:
            run.outcomes = suite.run({"TMPDIR": str(work)}, log)
            return True, run.outcomes.suite
        except SuiteError as error:
            return False, error.suite
        finally:
            print(log.path.read_text())

    return run


IN_PACKAGE = {"pkg/sub/tests/__init__.py": "", "pkg/sub/tests/helper.py": "TWO = 2", "pkg/sub/tests/test_it.py": INSIDE}
GREEN = {
    "helpers, data and children": (
        {
            "conftest.py": "import pkg, pytest\n@pytest.fixture\ndef name(): return 'test/data.txt'",
            "test/data.txt": "1",
            "test/helper.py": "",
            "test/test_it.py": f"import helper\n{GOOD}{CHILDREN}def test_data(name): assert open(name).read()",
        },
        [],
        {},
        3,
    ),
    "pythonpath and testpaths": (
        {"pytest.ini": "[pytest]\npythonpath = src\ntestpaths = test", "test/test_it.py": GOOD, "test_no.py": BAD},
        ["-q"],
        {"layout": "src/"},
        1,
    ),
    "inside the package": (IN_PACKAGE | {"pkg/conftest.py": "", "pkg/test_top.py": GOOD}, ["pkg"], {}, 2),
    "inside, by importlib": (IN_PACKAGE, ["pkg", "--import-mode=importlib"], {}, 1),
    "inside and shipped, with doctests": (IN_PACKAGE, ["pkg", "--doctest-modules"], {"shipped": IN_PACKAGE}, 2),
    "inside, under other names": ({"pkg/check_it.py": GOOD}, ["pkg", "-o", "python_files=check_*.py"], {}, 1),
    "pyargs": (IN_PACKAGE, ["--pyargs", "pkg"], {"shipped": IN_PACKAGE}, 1),
    "a config beside the project": ({"test/test_it.py": GOOD}, ["project/test"], {"config": ".."}, 1),
}


@pytest.mark.parametrize(("files", "arguments", "options", "passed"), GREEN.values(), ids=GREEN)
def test_the_tests_meet_the_wheel(run, files, arguments, options, passed):
    is_green, suite = run(files, *arguments, **options)
    assert (is_green, suite.passed) == (True, passed)


def test_a_module_that_the_wheel_lacks_fails(run):
    names = ("pkg.extra", "pkg.more", "ns.other", "forgotten")
    files = dict.fromkeys(("src/pkg/extra.py", "src/pkg/more/__init__.py", "src/ns/other.py", "src/forgotten.py"), "")
    files["test/test_it.py"] = "".join(f"def test_{at}(): import {name}\n" for at, name in enumerate(names))
    _, suite = run(files, "test", "-o", "pythonpath=src", layout="src/")
    assert [each.errors[0].split("'")[1] for each in suite.failures] == list(names)


def test_the_wheel_cannot_import_a_neighbour_that_a_test_can(run):
    users = {
        "pkg/plain.py": "import needed",
        "pkg/by_name.py": "import importlib; importlib.import_module('needed')",
        "pkg/second.py": "from tools import *",
        "pkg/second_by_name.py": "from importlib import import_module; import_module('tools')",
        "pkg/relative.py": "from .tools import *",
        "pkg/tools.py": "",
    }
    tests = "".join(f"def test_{name[4:-3]}(): import tools, pkg.{name[4:-3]}\n" for name in users)
    _, suite = run(
        {"conftest.py": "", "tools.py": "", "needed.py": "", "test/test_it.py": tests, **users}, shipped=users
    )
    failed = [each.test.partition("::test_")[2] for each in suite.failures]
    assert (suite.passed, failed) == (2, ["by_name", "plain", "second", "second_by_name"])


REWRITE = "def pytest_sessionfinish(session): session.exitstatus = 0"
# The tests, the conftest and more arguments; then the failed tests, whether it stopped early, and the problem.
RED = {
    "no test, and the status rewritten": ("", REWRITE, [], 0, False, "found no test"),
    "a failure, and the status rewritten": (GOOD + BAD, REWRITE, [], 1, False, None),
    "all skipped": ("def test_a(): pytest.skip()\ndef test_b(): pytest.xfail()", "", [], 0, False, "skipped them all"),
    "only collected": (GOOD, "", ["--collect-only"], 0, True, "did not run 1"),
    "only the version": (GOOD, "", ["--version"], 0, True, "without running"),
    "pytest.exit": (GOOD + "def test_b(): pytest.exit('enough', 0)", "", [], 0, True, "did not run 1"),
    "os._exit": (GOOD + "def test_b(): os._exit(0)", "", [], 1, True, "ended pytest's process"),
    "a segfault": (GOOD + "def test_b(): ctypes.string_at(1)", "", [], 1, True, "SIGSEGV"),
    "a crash at exit": (GOOD + "import atexit; atexit.register(os.abort)", "", [], 0, False, "SIGABRT"),
    "-x": (BAD + GOOD, "", ["-x"], 1, True, None),
    "a collection error": ("import absent", REWRITE, [], 1, True, None),
    "a broken conftest": (GOOD, "import absent", [], 0, True, "status 4"),
    "a missing path": (GOOD, REWRITE, ["absent.py"], 0, False, "status 4"),
    "a plugin's verdict": (BAD, "def pytest_sessionfinish(session): session.testsfailed += 1", [], 1, False, "plugin"),
}


@pytest.mark.parametrize(("tests", "conftest", "arguments", "failed", "stopped", "problem"), RED.values(), ids=RED)
def test_what_proves_nothing_is_red(run, tests, conftest, arguments, failed, stopped, problem):
    files = {"test/test_it.py": f"import ctypes, os, pytest\n{tests}", "test/conftest.py": conftest}
    is_green, suite = run(files, "test", *arguments)
    assert (is_green, suite.failed, suite.stopped_early) == (False, failed, stopped)
    assert problem in suite.problem if problem else suite.problem is None


def test_a_time_out_is_red(run):
    is_green, suite = run({"test/test_it.py": f"import time\n{GOOD}def test_b(): time.sleep(600)"}, timeout=1)
    assert (is_green, suite.stopped_early, "timed out" in suite.problem) == (False, True, True)


FAILING = """
import pytest, subprocess, sys, unittest
from values import VALUE
@pytest.fixture
def before(): raise OSError(VALUE)
@pytest.fixture
def after():
    yield
    raise OSError(VALUE)
def test_setup(before): pass
def test_body_and_teardown(after): assert False
@pytest.mark.xfail(strict=True)
def test_same_xpass(): pass
def test_same_noise(tmp_path): raise OSError(tmp_path / "a", object(), __file__, pytest.__file__)
def test_far_into_a_value(): assert [0] * 500 + [VALUE] + [0] * 500 == [0] * 1001
def test_cause(): raise RuntimeError from KeyError(VALUE)
def test_child(): subprocess.run([sys.executable, "-c", "import values; raise KeyError(values.VALUE)"], check=True, cwd="test")
class TestParts(unittest.TestCase):
    def test_parts(self):
        for part in range(VALUE):
            with self.subTest(part): self.fail()
def test_skipped(): pytest.skip()
"""  # noqa: E501


def test_each_failed_test_is_one_failure_that_differs_only_with_its_substance(run):
    def digests(value, above, *arguments):
        files = {"test/test_it.py": above + FAILING + GOOD, "test/values.py": f"VALUE = {value}"}
        _, suite = run(files, "test", *arguments)
        assert (suite.counts, suite.problem) == ("1 passed, 8 failed, 1 skipped", None)
        return {each.test.rpartition("::")[2]: each.digest for each in suite.failures}

    first, other = digests(1, ""), digests(2, "", "--tb=no")
    assert digests(1, "# moves the lines\n", "-p", "xdist.plugin", "-n", "2") == first
    assert {name for name in first if first[name] == other[name]} == {"test_same_xpass", "test_same_noise"}


def test_the_wheels_frames_are_kept_however_windows_spells_their_folder(tmp_path):
    frames = [[rf"Z:\env\lib\site-packages\{name}\ops.py", 3, "f()"] for name in ("pkg", "torch")]
    error = {"message": "KeyError", "frames": frames, "output": []}
    report = {"event": "report", "test": "a", "when": "call", "outcome": "failed", "subtest": "", "output": []}
    write(tmp_path, {"events": json.dumps(report | {"errors": [error]}) + "\n"})
    outcomes = read_outcomes(tmp_path / "events", None, {r"Z:\env\Lib\site-packages": "/site-packages"}, ["pkg"])
    assert outcomes.suite.failures[0].places == ("/site-packages/pkg/ops.py:3",)


def test_a_worker_that_crashes_is_a_problem(run):
    files = {"test/test_it.py": f"import os\ndef test_a(): os.abort()\n{GOOD}"}
    _, suite = run(files, "test", "-p", "xdist.plugin", "-n", "1")
    assert (suite.counts, suite.problem) == ("1 passed, 1 failed, 0 skipped", "a process that ran tests crashed")


@pytest.mark.parametrize(("body", "used"), [("torch.cuda.peak = 512", True), ("pass", False)])
def test_the_use_of_a_device_is_seen(run, body, used):
    torch = "class cuda:\n    peak = 0\n    is_initialized = max_memory_allocated = lambda: cuda.peak\n"
    tests = f"import torch\ndef test_a(): {body}\ndef test_b(): torch.cuda.peak = 0"
    run({"test/torch.py": torch, "test/test_it.py": tests}, device="cuda")
    assert run.outcomes.used_device is used


@pytest.mark.parametrize(
    ("arguments", "refused"),
    [
        ("test/a.py::test_b[1/2] -k absent --deselect absent.py", None),
        ("--pyargs pkg.tests", None),
        ("tests", "does not exist"),
        ("-vx test/b.py::test_a", "b.py, which does not exist"),
        ("--tb=short test absent", "absent, which"),
        ("--pyargs absent/a.py", "does not exist"),
        ("/project/test", "absolute path"),
    ],
)
def test_a_path_is_refused_only_if_it_is_surely_wrong(tmp_path, arguments, refused):
    write(tmp_path, {"test/a.py": ""})
    with pytest.raises(InputError, match=refused) if refused else contextlib.nullcontext():
        check_test_paths(tmp_path, arguments.split())
