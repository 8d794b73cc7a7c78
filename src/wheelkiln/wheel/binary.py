"""What wheelkiln knows about one native file, whatever its format."""

import mmap
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

_CUDA_RELEASE = re.compile(rb"Cuda compilation tools, release (\d+\.\d+),")


@dataclass(frozen=True, kw_only=True)
class Binary:
    path: PurePosixPath  # where it is installed, under site-packages
    os: str
    machine: str  # as in platform tags
    is_library: bool
    soname: str | None = None
    needed: tuple[str, ...] = ()
    search_paths: tuple[str, ...] = ()
    imports: frozenset[str] = frozenset()
    imports_by_library: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # only PE files say
    exports: frozenset[str] = frozenset()
    symbol_versions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by the library that must have them
    has_gpu_code: bool = False
    cuda_releases: frozenset[str] = frozenset()  # of the nvcc that made that code, where it left its name

    @property
    def module_name(self) -> str:
        return ".".join((*self.path.parent.parts, self.path.name.partition(".")[0]))

    @property
    def is_python_module(self) -> bool:
        """False for a library whose `PyInit_` is only a stub."""
        creates_module = any(name.startswith(("PyModule_Create", "PyModuleDef_Init")) for name in self.imports)
        return creates_module and any(name.startswith("PyInit_") for name in self.exports)


def find_cuda_releases(file: Path) -> frozenset[str]:
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return frozenset(release.decode() for release in _CUDA_RELEASE.findall(data))
