"""What a smoke test imports and loads of a wheel, beyond what its script does."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.extensions import find_declared
from wheelkiln.wheel.binary import Binary

# What find_packages() sweeps into wheels by accident.
_STRAY_NAMES = ("benchmark", "benchmarks", "build", "doc", "docs", "example", "examples", "setup", "test", "tests")


@dataclass(frozen=True)
class Contents:
    imports: list[str]
    libraries: list[Binary]
    modules: dict[PurePosixPath, str]  # the names of those libraries that Python can import
    packages: list[str]  # each must come from the wheel, if anything imports it
    extensions: list[str]  # the bare names of the wheel's own native files

    @property
    def top_level(self) -> list[str]:
        return list(dict.fromkeys(name.partition(".")[0] for name in self.packages))


def contents_to_try(wheel: Wheel, settings: BuildSettings, *, has_script: bool) -> Contents:
    """Choose every library, so that no fallback to Python can pass, or beside a script the declared extensions."""
    own = [binary for binary in wheel.binaries if not binary.path.parts[0].endswith((".libs", ".data"))]
    names = [*settings.extensions, *settings.stable_extensions]
    declared = [binary for name in names for binary in find_declared(wheel, name)]
    tried = declared if declared and has_script else [*declared, *own]
    libraries = list({binary.path: binary for binary in tried if binary.is_library}.values())

    files = wheel.installed_files
    holders = [_package_of(binary.path, files) for binary in own if len(binary.path.parts) > 1]
    packages = [_package_of(file, files) for file in sorted(files) if file.suffix == ".py"]
    packages = [name for name in packages if name.partition(".")[0] not in _STRAY_NAMES]
    modules = {binary.path: binary.module_name for binary in libraries if _is_module_of_its_name(binary)}
    parents = [name.rpartition(".")[0] for name in modules.values()]
    return Contents(
        imports=_importable([*holders, *([] if has_script else packages), *parents]),
        libraries=libraries,
        modules=modules,
        packages=_importable([*holders, *packages, wheel.name.replace("-", "_")]),
        extensions=sorted({binary.path.name.partition(".")[0] for binary in own}),
    )


def top_level_names(wheel: Wheel) -> list[str]:
    """The names that a suite must get from the wheel: all that it installs, and its own, which it may have left out."""
    names = [file.parts[0] if len(file.parts) > 1 else file.name.partition(".")[0] for file in wheel.installed_files]
    return _importable(sorted({*names, wheel.name.replace("-", "_")} - {*_STRAY_NAMES, "conftest"}))


def _package_of(file: PurePosixPath, files: frozenset[PurePosixPath]) -> str:
    """The outermost package that is more than a namespace, else the top-level name."""
    regular = (folder for folder in reversed(file.parents[:-1]) if folder / "__init__.py" in files)
    return ".".join(next(regular, PurePosixPath(file.parts[0].removesuffix(".py"))).parts)


def _is_module_of_its_name(binary: Binary) -> bool:
    hook = f"PyInit_{binary.module_name.rpartition('.')[2]}"
    return binary.is_python_module and hook in binary.exports and bool(_importable([binary.module_name]))


def _importable(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if all(map(str.isidentifier, name.split(".")))]
