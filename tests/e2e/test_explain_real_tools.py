"""Real tools fail in two checkouts. The cause must come first, be the same in both, and differ from another's."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from wheelkiln.triage.failure import Failure
from wheelkiln.triage.logs import find_failures, load_rules

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

LOAD = "gcc -shared -fPIC $FILE -o a.so && $PYTHON -c 'import ctypes, os; ctypes.CDLL(os.path.abspath(\"a.so\"))'"
PYTEST = "$PYTHON -m pytest -p no:cacheprovider $FILE"
UNITTEST = """import unittest
class T(unittest.TestCase):
    def test_passes(self): print("error: printed by a passing test", flush=True)
    def test_fails(self): self.assertEqual("NAME", "")
unittest.main()
"""

# file, its text, the command, the category
CASES = {
    "undeclared": ("a.cpp", "int main() { return NAME; }", "g++ -c $FILE", "compile"),
    "template": ("a.cpp", "template <class T> int f(T t) { return t.NAME; }\nint n = f(1);", "g++ -c $FILE", "compile"),
    "header": ("a.c", "#include <NAME.h>", "gcc -c $FILE", "compile"),
    "werror": ("a.c", "void f(void) { int NAME; }", "gcc -Wall -Werror -fdiagnostics-color -c $FILE", "compile"),
    "symbol": ("a.c", "int NAME(void); int main(void) { return NAME(); }", "gcc $FILE", "link"),
    "library": ("a.c", "int main(void) {}", "gcc $FILE -lNAME", "link"),
    "loader": ("a.c", "int NAME(void); int f(void) { return NAME(); }", LOAD, "loader"),
    "abort": (
        "a.cpp",
        '#include <stdexcept>\nint main() { throw std::runtime_error("NAME"); }',
        "ulimit -c 0; g++ $FILE && ./a.out; exit $?",
        "crash",
    ),
    "import": ("a.py", "import NAME", "$PYTHON $FILE", "import"),
    "pytest": ("test_a.py", "def test_a(tmp_path): assert 'NAME' == ''", PYTEST, "test"),
    "collection": ("test_a.py", "import NAME", PYTEST, "import"),
    "unittest": ("smoke.py", UNITTEST, "$PYTHON $FILE", "test"),
    "ruff": ("a.py", "print(NAME)", "$PYTHON -m ruff check --isolated --select F $FILE", "lint"),
}


def missing_tools(command: str) -> list[str]:
    words = command.split()
    programs = [name for name in ("gcc", "g++") if name in words and not shutil.which(name)]
    return programs + [name for name in ("ruff",) if name in words and not find_spec(name)]


def fail(checkout: Path, case: str, name: str, blank_lines: int) -> tuple[Failure, ...]:
    file, text, command, _ = CASES[case]
    checkout.mkdir()
    (checkout / file).write_text("\n" * blank_lines + text.replace("NAME", name) + "\n")
    script = f"FILE='{checkout / file}' PYTHON='{sys.executable}'; {command.replace('NAME', name)}"
    with (checkout / "log").open("wb") as log:
        status = subprocess.run(["bash", "-c", script], cwd=checkout, stdout=log, stderr=log, check=False).returncode
        log.write(f"[wheelkiln] exit status {status}\n".encode())
    return find_failures(checkout / "log", load_rules())


@pytest.mark.parametrize("case", CASES)
def test_a_real_failure(tmp_path: Path, case: str) -> None:
    if missing := missing_tools(CASES[case][2]):
        pytest.skip(f"needs {' and '.join(missing)}")
    (first,) = fail(tmp_path / "base", case, "read_png", 0)
    (moved,) = fail(tmp_path / "head", case, "read_png", 120)
    (other,) = fail(tmp_path / "next", case, "read_gif", 0)
    assert "read_png" in first.text
    assert (first.category, first.transient, first.vague) == (CASES[case][3], False, False)
    assert first.identity == moved.identity != other.identity
