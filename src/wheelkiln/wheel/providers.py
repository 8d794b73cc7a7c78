"""Who provides a shared library: the system, torch, the driver, or the wheel itself."""

import functools
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.resources import files
from pathlib import Path, PurePosixPath

from wheelkiln.fields import read_toml
from wheelkiln.matrix.backends import FAMILIES
from wheelkiln.matrix.platforms import PLATFORMS, BinaryFormat

GPU_FAMILIES = tuple(name for name, family in FAMILIES.items() if family.device)
_DATA = read_toml(Path(__file__).with_name("providers.toml"))
_WINDOWS_DLLS = frozenset(
    name if name.endswith(".drv") else f"{name}.dll"
    for name in re.sub("#.*", "", Path(__file__).with_name("windows_dlls.txt").read_text(encoding="utf-8")).split()
)
_POLICIES = files("auditwheel") / "policy" / "manylinux-policy.json"


@dataclass(frozen=True)
class ManylinuxPolicy:
    libraries: frozenset[str]
    versions: Mapping[str, list[str]]  # allowed symbol versions, by their prefix


@functools.cache
def manylinux_policy(platform: str) -> ManylinuxPolicy | None:
    """auditwheel's policy for a platform tag such as manylinux_2_28_x86_64."""
    for policy in json.loads(_POLICIES.read_bytes()):
        for machine, versions in policy["symbol_versions"].items():
            if platform in [f"{name}_{machine}" for name in (policy["name"], *policy["aliases"])]:
                return ManylinuxPolicy(frozenset(policy["lib_whitelist"]), versions)
    return None


def is_dll(library: str) -> bool:
    return library.lower().endswith((".dll", ".drv", ".pyd", ".exe"))


def is_debug_runtime(library: str) -> bool:
    """Whether a DLL is a debug build of Microsoft's runtime, which only machines with Visual Studio have."""
    return bool(re.match(r"(?:(?:msvcp|vcruntime|concrt|vcomp)140(?:_\d|_threads)?|ucrtbase)d[._]", library.lower()))


def is_misnamed_dll(library: str) -> bool:
    """Whether a DLL has the Linux name of a library that torch has, as a careless import library gives it."""
    has_prefix = is_dll(library) and library.lower().startswith("lib") and library.lower() != "libiomp5md.dll"
    return has_prefix and (is_torch(library) or is_brought_by_torch(library, None))


@functools.lru_cache(maxsize=1024)
def is_system(library: str) -> bool:
    if is_dll(library):
        name = library.lower()
        is_windows_own = name.startswith(("api-ms-", "ext-ms-")) or name in _WINDOWS_DLLS
        return not is_debug_runtime(library) and (is_windows_own or _matches(library, _DATA.strings("windows-runtime")))
    policies = filter(None, (manylinux_policy(platform.wheel_tag) for platform in PLATFORMS.values()))
    return bool(re.fullmatch(r"(ld(-linux[\w-]*|64)|(ld-|libc\.)musl-\w+)\.so\.\d|libc\.so", library)) or any(
        library in policy.libraries for policy in policies
    )


@functools.lru_cache(maxsize=1024)
def is_torch(library: str) -> bool:
    by_family = _DATA.table("torch-by-family")
    return _matches(library, _DATA.strings("torch"), *map(by_family.strings, by_family))


def is_driver(library: str) -> bool:
    return _matches(library, _DATA.strings("driver"))


def is_of_intel_compiler(library: str) -> bool:
    return _matches(library, _DATA.strings("intel-compiler"))


def is_interpreter(library: str) -> bool:
    return _matches(library, _DATA.strings("interpreter"))


def is_renamed(library: str) -> bool:
    """Whether a repair tool has put its hash into the name, so that only the wheel can have the file."""
    return bool(re.search(r"[-.][0-9a-f]{8,}\.", library))


def original_name(library: str) -> str:
    """A library's name before a repair tool put its hash into it."""
    return re.sub(r"-[0-9a-f]{8,}(?=\.)", "", library)


def is_grafted(path: PurePosixPath) -> bool:
    """Whether a file is another project's library that a repair has added."""
    return any(part.endswith(".libs") for part in path.parent.parts) or is_renamed(path.name)


def is_brought_by_torch(library: str, family: str | None) -> bool:
    """Whether this family's torch brings a library, or with no family, whether any build of torch does."""
    brought = _DATA.table("brought-by-torch")
    on_windows = _DATA.strings("windows-torch") if is_dll(library) else ()
    return _matches(library, on_windows, *map(brought.strings, ("all", family) if family else brought))


def never_bundled(family: str, binary_format: BinaryFormat) -> list[str]:
    """Globs for the file names of torch, the driver and what this family's torch brings."""
    by_family, brought = _DATA.table("torch-by-family"), _DATA.table("brought-by-torch")
    names = [*_DATA.strings("torch"), *_DATA.strings("driver"), *brought.strings("all"), *brought.strings(family)]
    names += [name for each in by_family for name in by_family.strings(each)]
    if binary_format is BinaryFormat.ELF:
        return [f"{name}.*" for name in names]
    stems = [name.removeprefix("lib").lower() for name in (*names, *_DATA.strings("windows-runtime"))]
    versioned = [f"{stem.rstrip('*')}{ending}" for stem in stems for ending in ("64_*.dll", "_1[0-9][0-9]_0.dll")]
    return ["libiomp5md.dll", *(f"{stem}.dll" for stem in stems), *(versioned if family == "cuda" else ())]


def gpu_family_of(library: str) -> str | None:
    tables = [_DATA.table(name) for name in ("torch-by-family", "brought-by-torch", "toolkit")]
    if plain_name(library) in ("libcuda", "libnvcuda"):
        return "cuda"
    return next((family for family in GPU_FAMILIES if _matches(library, *(t.strings(family) for t in tables))), None)


def cuda_major_of(library: str) -> str | None:
    match = re.search(r"(?:\.so\.|_)(\d\d)", library)
    return match[1] if match and _matches(library, _DATA.strings("cuda-versioned")) else None


def cuda_version_of(library: str) -> str | None:
    """As much of the toolkit's version as a name tells. Up to CUDA 10, the runtime's had the minor version too."""
    match = re.search(r"(?:\.so\.|64_)(10)\.?(\d)\b", library) if plain_name(library) == "libcudart" else None
    return f"{match[1]}.{match[2]}" if match else cuda_major_of(library)


def plain_name(library: str) -> str:
    """A name without hash and version: libpng16 for libpng16-0a1b2c3d.so.16, and libcudart for cudart64_12.dll."""
    name = re.sub(r"-[0-9a-f]{8,}$", "", library.lower().partition(".")[0])
    return "lib" + re.sub(r"^lib|(64)?_\d+(_\d+)?$", "", name) if is_dll(library) else name


def _matches(library: str, *pattern_lists: Iterable[str]) -> bool:
    name = plain_name(library)
    return any(fnmatchcase(name, pattern.lower()) for patterns in pattern_lists for pattern in patterns)
