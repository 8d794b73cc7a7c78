"""What a setup.py says for certain. It is parsed, and never run."""

import ast
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

# Tests that hold for every cell that init proposes: a torch from 2.9 on, and a Python that has the GIL.
_ALWAYS_TRUE = re.compile(
    r"torch\.__version__ >=? '2\.[0-8](\.\d+)?'|not (sysconfig\.)?get_config_var\('Py_GIL_DISABLED'\)"
)


class SetupScript:
    """A project's setup.py, with the modules of the project that it imports."""

    def __init__(self, folder: Path) -> None:
        self.text = ""
        self._calls: list[ast.Call] = []
        self._assigned: dict[str, list[ast.expr | None]] = defaultdict(list)  # None where the value is not plain
        files = [folder / "setup.py"]
        for file in files:
            if file.is_file():
                files += [module for module in dict.fromkeys(self._read(file, folder)) if module not in files]

    def argument(self, name: str) -> object:
        """The value that calls give a keyword, or None unless all of them plainly give the same."""
        values = [self._value_of(each.value) for call in self._calls for each in call.keywords if each.arg == name]
        return values[0] if values and values.count(values[0]) == len(values) else None

    def extensions_all_set(self, flag: str) -> bool:
        """Whether there are extensions, and each is made with this keyword set to True."""
        calls = [call for call in self._calls if self._makes_extension(call)]
        return bool(calls) and all(
            any(each.arg == flag and self._value_of(each.value) is True for each in call.keywords) for call in calls
        )

    def extension_classes(self) -> set[str]:
        """The extension classes that it uses, such as CUDAExtension. One that is only imported does not count."""
        values = (value for values in self._assigned.values() for value in values if value)
        names = (last_name(node) for root in (*self._calls, *values) for node in ast.walk(root))
        return {name for name in names if _is_extension_class(name)}

    def _makes_extension(self, call: ast.Call) -> bool:
        name = last_name(call.func)
        aliased = (
            node
            for value in self._assigned.get(name, ())
            if value and not isinstance(value, ast.Call | ast.List)
            for node in ast.walk(value)
        )
        return _is_extension_class(name) or any(_is_extension_class(last_name(node)) for node in aliased)

    def _value_of(self, node: ast.expr | None, depth: int = 0) -> object:
        if node is None or depth > 8:
            return None
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.List | ast.Tuple):
            return [self._value_of(item, depth + 1) for item in node.elts]
        if isinstance(node, ast.Name) and len(values := self._assigned.get(node.id, [])) == 1:
            return self._value_of(values[0], depth + 1)
        return True if _ALWAYS_TRUE.fullmatch(ast.unparse(node)) else None

    def _read(self, file: Path, folder: Path) -> Iterator[Path]:
        """Take in one file, and give those that its imports could mean."""
        source = file.read_bytes()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(source)
                self.text += ast.unparse(tree) + "\n"  # without the comments
        except (SyntaxError, ValueError, RecursionError):  # written for another Python: only its words count
            self.text += source.decode(errors="replace") + "\n"
            return
        plain: dict[ast.expr, ast.expr | None] = {}
        for node in _reachable(tree):
            if isinstance(node, ast.Call):
                self._calls.append(node)
            elif isinstance(node, ast.Assign):
                plain |= dict.fromkeys(node.targets, node.value)
            elif isinstance(node, ast.AnnAssign):
                plain[node.target] = node.value
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._assigned[node.id].append(plain.get(node))
            elif isinstance(node, ast.arg):
                self._assigned[node.arg].append(None)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                yield from _imported_files(node, file, folder)


def _reachable(tree: ast.Module) -> Iterator[ast.AST]:
    """Every node, parents first, except for the branches that are never taken."""
    switches = _fixed_switches(tree)
    pending: list[ast.AST] = [tree]
    for each in pending:
        yield each
        if isinstance(each, ast.If) and (taken := _outcome_of(each.test, switches)) is not None:
            pending += each.body if taken else each.orelse
        else:
            pending += ast.iter_child_nodes(each)


def _fixed_switches(tree: ast.Module) -> dict[str, bool]:
    """The names that the file sets once, to True or False, such as CPU_ONLY."""
    times_set = Counter(
        node.arg if isinstance(node, ast.arg) else node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    )
    return {
        target.id: line.value.value
        for line in tree.body
        if isinstance(line, ast.Assign) and isinstance(line.value, ast.Constant) and isinstance(line.value.value, bool)
        for target in line.targets
        if isinstance(target, ast.Name) and times_set[target.id] == 1
    }


def _outcome_of(test: ast.expr, switches: Mapping[str, bool]) -> bool | None:
    text = ast.unparse(test)
    if _ALWAYS_TRUE.fullmatch(text):
        return True
    name = text.removeprefix("not ")
    return switches[name] == (name == text) if name in switches else None


def _imported_files(node: ast.Import | ast.ImportFrom, file: Path, folder: Path) -> Iterator[Path]:
    modules = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        folder = file.parent if node.level else folder
        modules = [node.module or "", *(f"{node.module or ''}.{name}" for name in modules)]
    for module in filter(None, modules):
        path = folder.joinpath(*module.split("."))
        yield from (path.with_name(f"{path.name}.py"), path / "__init__.py")


def last_name(node: ast.AST) -> str:
    """The last part of a dotted name: `warn` for `warnings.warn`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _is_extension_class(name: str) -> bool:
    return name.endswith("Extension") and "Build" not in name
