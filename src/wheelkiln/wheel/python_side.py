"""What a wheel's Python code says about its native code. It is parsed, never run."""

import ast
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from wheelkiln.project.setup_script import last_name
from wheelkiln.wheel.archive import Wheel, installed_path

_MAX_SEARCHED_BYTES = 16 << 20
_MAX_PARSED_BYTES = 256 << 10
_SOURCE_NAME = "<wheel member>"
_LOADER = r"load_?(?:native_|shared_)?(?:lib|library|extension)"
_LOADS_BY_NAME = re.compile(rf"{_LOADER}\(\s*[\"']".encode())
_ADDS_DLL_FOLDER = re.compile(rb"add_dll_directory|AddDllDirectory|SetDllDirectory|PATH[\"']\]")
_CALLS_LOADER = re.compile(rb"LoadLibrary|CDLL|WinDLL|dlopen|PATH[\"']\]")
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
    adds_dll_folder: bool
    calls_loader: bool  # it loads libraries by path, or changes where they are looked for
    loads_through_torch: bool


def read_python_side(wheel: Wheel) -> PythonSide:
    members = {installed_path(name): name for name in wheel.hashes if name.endswith((".py", ".pth"))}
    loads: list[Load] = []
    adds_dll_folder = calls_loader = loads_through_torch = False
    warnings.filterwarnings("ignore", module=_SOURCE_NAME)
    with zipfile.ZipFile(wheel.file) as archive:

        def read(file: PurePosixPath) -> bytes:
            if file not in members:
                return b""
            with archive.open(members[file]) as stream:
                return stream.read(_MAX_SEARCHED_BYTES)

        for file in members:
            source = read(file)
            adds_dll_folder = adds_dll_folder or bool(_ADDS_DLL_FOLDER.search(source))
            calls_loader = calls_loader or bool(_CALLS_LOADER.search(source))
            loads_through_torch = loads_through_torch or b"load_library" in source
            if _LOADS_BY_NAME.search(source):
                loads += (load for load in _loads_in(_parse(source).body, file, False) if not load.is_module)
            if file.parts[1:] == ("__init__.py",):
                loads += _modules_behind(file, read)
    return PythonSide(tuple(loads), adds_dll_folder, calls_loader, loads_through_torch)


def _parse(source: bytes) -> ast.Module:
    try:
        return ast.parse(source if len(source) <= _MAX_PARSED_BYTES else b"", _SOURCE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # written for another Python
        return ast.parse("")


def _modules_behind(front_door: PurePosixPath, read: Callable[[PurePosixPath], bytes]) -> Iterator[Load]:
    """The package's own modules that importing it imports, directly or not."""
    front = _parse(read(front_door))
    defined, imported = set(), set()  # `from . import name` loads nothing if the package has that name already
    for node in ast.walk(front):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name) | ast.alias(_, str(name)):
                defined.add(name)
            case ast.alias(name):
                imported.add(name)
    has_unseen_names = "__getattr__" in defined or "*" in imported
    files, seen = [(front_door, False)], {front_door}
    for file, complains in files:
        source = read(file)
        if b"sys.modules[" in source:  # from here on, a module need not be a file
            has_unseen_names = True
        for load in _loads_in(_parse(source).body, file, complains):
            if not load.is_module:
                continue
            name = load.name.split(".")[1]
            if name not in defined and (file == front_door or not (has_unseen_names or name in imported)):
                yield load
            path = PurePosixPath(*load.name.split("."))
            behind = {path.with_name(f"{path.name}.py"), path / "__init__.py"} - seen
            seen |= behind
            files += [(each, load.complains) for each in sorted(behind)]


def _loads_in(body: Sequence[ast.stmt], file: PurePosixPath, complains: bool) -> Iterator[Load]:
    for statement in body:
        match statement:
            case ast.Try(handlers=handlers) if all(map(_complains, handlers)):
                yield from _loads_in(statement.body, file, complains=complains or bool(handlers))
            case ast.Expr(ast.Call(func, [ast.Constant(str(name))])) if re.search(f"{_LOADER}$", last_name(func)):
                yield Load(file, statement.lineno, name, False, complains)
            case ast.Import() | ast.ImportFrom():
                for module in _own_modules(statement, file):
                    yield Load(file, statement.lineno, module, True, complains)


def _own_modules(statement: ast.Import | ast.ImportFrom, file: PurePosixPath) -> list[str]:
    """The modules of a file's own package that one of its statements imports."""
    package = file.parts[0]
    if isinstance(statement, ast.Import):
        modules = [alias.name for alias in statement.names]
    else:
        base = ".".join(filter(None, (*file.parts[: -statement.level], statement.module)))
        modules = [f"{base}.{alias.name}" for alias in statement.names] if base == package else [base]
    return [module for module in modules if module.startswith(f"{package}.") and "*" not in module]


def _complains(handler: ast.ExceptHandler) -> bool:
    """Whether a handler always raises or warns. One that tries another import has a way out."""
    if any(isinstance(node, ast.Import | ast.ImportFrom) and "." in ast.unparse(node) for node in ast.walk(handler)):
        return False
    for statement in handler.body:
        match statement:
            case ast.Raise():
                return True
            case ast.Expr(ast.Call(func)) if last_name(func) in _COMPLAINTS:
                return True
    return False
