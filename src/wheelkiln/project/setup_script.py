"""What a setup.py says for certain. It is parsed, and never run."""

import ast
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path


class SetupScript:
    """A project's setup.py, with the modules of the project that it imports."""

    def __init__(self, folder: Path) -> None:
        self.text = ""
        self._calls: list[ast.Call] = []
        self._assigned: dict[str, list[ast.expr | None]] = defaultdict(list)  # None where the value is not plain
        self._conditions: dict[str, list[ast.expr]] = defaultdict(list)  # under which a name is assigned
        self._classes: dict[str, ast.ClassDef] = {}
        files = [folder / "setup.py"]
        for file in files:
            if file.is_file():
                files += [module for module in dict.fromkeys(self._read(file, folder)) if module not in files]

    def argument(self, name: str) -> object:
        """The value that calls give a keyword, or None unless all of them plainly give the same."""
        values = [self._value_of(each.value) for call in self._calls for each in call.keywords if each.arg == name]
        return values[0] if values and values.count(values[0]) == len(values) else None

    def extension_switches(self, flag: str) -> list[bool | str]:
        """How each extension sets a keyword: True, False, or else the code that decides it."""
        nodes = [self._keywords_of(call).get(flag) for call in self._calls if self._makes_extension(call)]
        values = ((node, self._value_of(node)) for node in nodes)
        return [self._code_behind(node) if node and value is None else bool(value) for node, value in values]

    def extension_classes(self) -> set[str]:
        """The extension classes that it uses, such as CUDAExtension. One that is only imported does not count."""
        values = (value for values in self._assigned.values() for value in values if value)
        names = (last_name(node) for root in (*self._calls, *values) for node in ast.walk(root))
        return {name for name in names if _is_extension_class(name)}

    def _keywords_of(self, call: ast.Call) -> dict[object, ast.expr]:
        """A call's keywords, with those that it unpacks and those that a class of the project passes on."""
        unpacked = [self._assigned.get(last_name(each.value), []) for each in call.keywords if each.arg is None]
        own_class = self._classes.get(last_name(call.func))
        found: dict[object, ast.expr] = {}
        for node in (*(ast.walk(own_class) if own_class else ()), *(one[0] for one in unpacked if len(one) == 1), call):
            if isinstance(node, ast.Call):
                found |= {each.arg: each.value for each in node.keywords}
            elif isinstance(node, ast.Dict):
                found |= {
                    key.value: value
                    for key, value in zip(node.keys, node.values, strict=True)
                    if isinstance(key, ast.Constant)
                }
        return found

    def _code_behind(self, node: ast.expr) -> str:
        """An expression, with the values of the names in it and the conditions on those."""
        pending, seen = [node], set[str]()
        for each in pending:
            for name in {part.id for part in ast.walk(each) if isinstance(part, ast.Name)} - seen:
                seen.add(name)
                pending += (*filter(None, self._assigned.get(name, ())), *self._conditions.get(name, ()))
        return "\n".join(map(ast.unparse, pending))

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
        if isinstance(node, ast.Dict):
            keys = (self._value_of(key, depth + 1) for key in node.keys)
            return {str(key): self._value_of(value, depth + 1) for key, value in zip(keys, node.values, strict=True)}
        if isinstance(node, ast.Name) and len(values := self._assigned.get(node.id, [])) == 1:
            return self._value_of(values[0], depth + 1)
        return None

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
            elif isinstance(node, ast.If):
                for target in (target for line in (*node.body, *node.orelse) for target in _targets_of(line)):
                    self._conditions[target].append(node.test)
            elif isinstance(node, ast.ClassDef):
                self._classes[node.name] = node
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


def _targets_of(statement: ast.stmt) -> Iterator[str]:
    return (node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))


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
