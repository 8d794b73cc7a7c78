"""Reads a smoke file, to choose whether it is run as a script or with pytest."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

# A `__main__` block that adds nothing to running the file with pytest.
_ONLY_CALLS_PYTEST = re.compile(
    r"(import \w+\n)*((sys\.exit|exit|raise SystemExit)\()?"
    r"pytest\.main\((args=)?(\[((__file__|'-[qsvx]+')(, )?)*\])?\)+"
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True, kw_only=True)
class Script:
    runs_itself: bool = True  # if so, pytest follows only for tests that it leaves unrun
    needs_pytest: bool = False
    needs_unittest: bool = False  # for a `load_tests`, which pytest ignores
    helpers: tuple[str, ...] = ()  # named like tests, but the file calls them with arguments of its own


def read_script(file: Path) -> Script:
    try:
        module = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # the cell's Python reports it, or is newer and can read it
        return Script()
    nodes = list(ast.walk(module))
    functions = {node.name: node for node in module.body if isinstance(node, _FUNCTIONS) and _is_test(node)}
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    helpers = {name for name in used if name.startswith("test") and not _pytest_can_call(functions.get(name))}
    has_tests = bool(functions.keys() - helpers) or any(map(_is_test_class, module.body)) or _only_defines(module)
    loads_tests = any(isinstance(node, ast.FunctionDef) and node.name == "load_tests" for node in module.body)
    is_in_package = any(isinstance(node, ast.ImportFrom) and node.level for node in nodes)
    runs_itself = loads_tests or not has_tests or (any(map(_is_entry_point, module.body)) and not is_in_package)
    imports = (ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    return Script(
        runs_itself=runs_itself,
        needs_pytest=not runs_itself or any(re.search(r"\bpytest\b", text) for text in imports),
        needs_unittest=loads_tests and "unittest.main(" not in ast.unparse(module),
        helpers=tuple(sorted(helpers)),
    )


def _is_test(node: ast.AST) -> bool:
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test")


def _is_test_class(node: ast.AST) -> bool:
    if not isinstance(node, ast.ClassDef):
        return False
    is_test_case = any(ast.unparse(base).endswith("TestCase") for base in node.bases)
    return (is_test_case or node.name.startswith("Test")) and any(map(_is_test, node.body))


def _only_defines(module: ast.Module) -> bool:
    """Whether its assertions all lie in definitions that it never uses. pytest's config may call those tests."""
    definitions = [node for node in module.body if isinstance(node, (*_FUNCTIONS, ast.ClassDef))]
    names = {node.name for node in definitions}
    rest = [node for statement in module.body if statement not in definitions for node in ast.walk(statement)]
    if any(_asserts(node) or (isinstance(node, ast.Name) and node.id in names) for node in rest):
        return False
    # A decorator may run a function, or register it to be run.
    is_registered = any("pytest" not in ast.unparse(each) for node in definitions for each in node.decorator_list)
    return not is_registered and any(_asserts(node) for definition in definitions for node in ast.walk(definition))


def _asserts(node: ast.AST) -> bool:
    return isinstance(node, ast.Assert) or (isinstance(node, ast.Attribute) and node.attr.startswith("assert"))


def _pytest_can_call(function: ast.FunctionDef | ast.AsyncFunctionDef | None) -> bool:
    if function is None:
        return False
    is_parametrized = any("parametrize" in ast.unparse(decorator) for decorator in function.decorator_list)
    return is_parametrized or len(function.args.args) <= len(function.args.defaults)


def _is_entry_point(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test):
        return not _ONLY_CALLS_PYTEST.fullmatch("\n".join(map(ast.unparse, statement.body)))
    return isinstance(statement, ast.Expr) and "unittest.main(" in ast.unparse(statement)
