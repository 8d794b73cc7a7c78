"""What a wheel's Python code says about its native code. It is parsed, never run."""

import ast
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from wheelkiln.wheel.archive import Wheel, installed_path

_MAX_SEARCHED_BYTES = 16 << 20
_MAX_PARSED_BYTES = 256 << 10
_SOURCE_NAME = "<wheel member>"
_LOADER = r"load_?(?:native_|shared_)?(?:lib|library|extension)"
_LOADS_BY_NAME = re.compile(rf"{_LOADER}\(\s*[\"']".encode())
_GUIDES_LOADER = re.compile(
    rb"load_library|LoadLibrary|CDLL|WinDLL|dlopen|add_dll_directory|AddDllDirectory|SetDllDirectory|PATH[\"']\]"
)
_COMPLAINTS = ("warn", "warning", "error", "exception", "print")


@dataclass(frozen=True)
class Load:
    """Something that a Python file always loads when it is imported."""

    file: PurePosixPath
    line: int
    name: str  # a library's bare name, or a module's dotted one
    is_module: bool
    complains: bool  # an exception handler tells the user when it fails


@dataclass(frozen=True)
class PythonSide:
    loads: tuple[Load, ...]  # without those whose failure is passed over in silence
    guides_loader: bool  # it loads libraries by path, or adds to where they are looked for


def read_python_side(wheel: Wheel) -> PythonSide:
    loads: list[Load] = []
    guides_loader = False
    warnings.filterwarnings("ignore", module=_SOURCE_NAME)
    with zipfile.ZipFile(wheel.file) as archive:
        for member in (name for name in wheel.hashes if name.endswith((".py", ".pth"))):
            with archive.open(member) as stream:
                source = stream.read(_MAX_SEARCHED_BYTES)
            guides_loader = guides_loader or bool(_GUIDES_LOADER.search(source))
            file = installed_path(member)
            if len(source) <= _MAX_PARSED_BYTES and (_is_front_door(file) or _LOADS_BY_NAME.search(source)):
                try:
                    loads += _loads_of(ast.parse(source, _SOURCE_NAME), file)
                except (SyntaxError, ValueError, RecursionError, MemoryError):  # written for another Python
                    continue
    return PythonSide(tuple(loads), guides_loader)


def _is_front_door(file: PurePosixPath) -> bool:
    return file.parts[1:] == ("__init__.py",)


def _loads_of(tree: ast.Module, file: PurePosixPath) -> list[Load]:
    """`from . import name` loads nothing if the package defines that name itself."""
    defined = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name) | ast.alias(_, str(name)):
                defined.add(name)
    loads = _loads_in(tree.body, file, complains=False)
    return [load for load in loads if not load.is_module or load.name.split(".")[1] not in defined]


def _loads_in(body: Sequence[ast.stmt], file: PurePosixPath, complains: bool) -> Iterator[Load]:
    for statement in body:
        match statement:
            case ast.Try(handlers=handlers) if all(map(_complains, handlers)):
                yield from _loads_in(statement.body, file, complains=complains or bool(handlers))
            case ast.Expr(ast.Call(func, [ast.Constant(str(name))])) if re.search(f"{_LOADER}$", ast.unparse(func)):
                yield Load(file, statement.lineno, name, False, complains)
            case ast.Import() | ast.ImportFrom() if _is_front_door(file):
                for module in _own_modules(statement, file.parts[0]):
                    yield Load(file, statement.lineno, module, True, complains)


def _own_modules(statement: ast.Import | ast.ImportFrom, package: str) -> list[str]:
    """The package's modules that a statement of its own `__init__.py` imports."""
    if isinstance(statement, ast.Import):
        modules = [alias.name for alias in statement.names]
    else:
        base = ".".join(filter(None, (package if statement.level else None, statement.module)))
        modules = [f"{base}.{alias.name}" for alias in statement.names] if base == package else [base]
    return [module for module in modules if module.startswith(f"{package}.") and "*" not in module]


def _complains(handler: ast.ExceptHandler) -> bool:
    """Whether it always raises or warns. One that tries another import has a way out."""
    if any(isinstance(node, ast.Import | ast.ImportFrom) and "." in ast.unparse(node) for node in ast.walk(handler)):
        return False
    for statement in handler.body:
        match statement:
            case ast.Raise():
                return True
            case ast.Expr(ast.Call(func)) if ast.unparse(func).rpartition(".")[2] in _COMPLAINTS:
                return True
    return False
