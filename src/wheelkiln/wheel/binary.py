"""What wheelkiln knows about one native file, whatever its format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from wheelkiln.matrix.platforms import BinaryFormat
from wheelkiln.wheel.gpu_code import GpuCode

MODULE_HOOKS = ("PyInit_", "PyModExport_")


@dataclass(frozen=True, kw_only=True)
class Binary:
    path: PurePosixPath  # where it is installed, under site-packages
    format: BinaryFormat
    machine: str  # as in platform tags
    is_library: bool
    soname: str | None = None
    needed: tuple[str, ...] = ()
    search_paths: tuple[str, ...] = ()
    has_runpath: bool = False  # unlike an RPATH, it does not serve the libraries that this one loads
    has_executable_stack: bool = False
    imports: frozenset[str] = frozenset()
    weak_imports: frozenset[str] = frozenset()  # those of the imports that it can load without
    imports_by_library: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # only PE files say
    exports: frozenset[str] = frozenset()
    symbol_versions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by the library that must have them
    defined_versions: tuple[str, ...] = ()
    gpu_code: GpuCode | None = None

    @property
    def module_name(self) -> str:
        return ".".join((*self.path.parent.parts, self.path.name.partition(".")[0]))

    @property
    def is_python_module(self) -> bool:
        """False for a library whose `PyInit_` is only a stub."""
        creates_module = any(name.startswith(("PyModule_Create", "PyModuleDef_Init")) for name in self.imports)
        hooks = MODULE_HOOKS if creates_module else "PyModExport_"
        return any(name.startswith(hooks) for name in self.exports)
