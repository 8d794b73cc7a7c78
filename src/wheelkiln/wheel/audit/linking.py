"""The `dependencies`, `rpath`, `bundled` and `glibc` checks: the loader will find all that the binaries need."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from wheelkiln.matrix.axes import version_key
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Finding, Promise, some_of, warning
from wheelkiln.wheel.binary import Binary

_ORIGIN = re.compile(r"\$(?:ORIGIN|\{ORIGIN\})(?=/|$)")


def check_dependencies(wheel: Wheel, promise: Promise) -> Iterator[Finding]:
    file_names = {binary.path.name.lower() for binary in wheel.binaries}
    users_of_missing = defaultdict(list)
    for binary in wheel.binaries:
        for library in binary.needed:
            if _is_provided(library, wheel, promise):
                continue
            if binary.os == "windows":
                # Only running it shows whether the package makes its DLLs' folder known. CPython's DLL is its ABI's.
                if not providers.is_interpreter(library) and library.lower() not in file_names:
                    users_of_missing[library].append(str(binary.path))
            elif copies := [other for other in wheel.binaries if library in (other.path.name, other.soname)]:
                yield from _check_reachable(wheel, binary, library, copies)
            else:
                users_of_missing[library].append(str(binary.path))
    for library, users in users_of_missing.items():
        remedy = (
            "do not link it" if providers.is_interpreter(library) else "bundle it, or require a package that has it"
        )
        yield Finding(
            "dependencies",
            f"{library} is not in the wheel, torch or the system, so {some_of(users)} will fail to load; {remedy}",
        )


def check_search_paths(wheel: Wheel) -> Iterator[Finding]:
    files = wheel.installed_files
    for binary in wheel.binaries:
        for entry in binary.search_paths:
            if not _ORIGIN.match(entry):
                yield Finding(
                    "rpath",
                    f"{binary.path} searches {entry or 'the current folder'}, so it loads whatever a user's machine "
                    "has there; keep only entries that start with $ORIGIN",
                )
            elif _expand(entry, binary) in files:
                yield Finding("rpath", f"{binary.path} searches {entry}, which is a file; name its folder")


def check_bundled(wheel: Wheel, promise: Promise) -> Iterator[Finding]:
    if wheel.name == "torch":
        return
    for binary in wheel.binaries:
        name = binary.path.name
        is_python_dll = providers.is_interpreter(name) and binary.os == "windows"  # Windows reuses the loaded one
        if not is_python_dll and (
            providers.is_torch(name) or providers.is_driver(name) or providers.is_interpreter(name)
        ):
            yield Finding(
                "bundled",
                f"{binary.path} is a copy of a library that must be the user's own, and two in one process crash; "
                "exclude it from the repair",
            )
        elif is_python_dll or providers.is_brought_by_torch(name, promise.family):
            message = (
                f"{binary.path} is a second copy of a library that torch or Python brings; exclude it from the repair"
            )
            yield Finding("bundled", message) if promise.from_build else warning("bundled", message)


def check_glibc(wheel: Wheel) -> Iterator[Finding]:
    for platform in sorted({tag.platform for tag in wheel.tags}):
        unpromised = platform.startswith("linux_")
        policy = providers.manylinux_policy(f"manylinux_2_28{platform[5:]}" if unpromised else platform)
        for binary in wheel.binaries:
            if policy and (too_new := _versions_outside(binary, policy)):
                message = f"{binary.path} needs {', '.join(too_new)}, so it will fail to load on some systems that"
                remedy = "build with an older sysroot and libstdc++"
                if unpromised:
                    yield warning("glibc", f"{message} torch runs on; {remedy}")
                else:
                    yield Finding("glibc", f"{message} {platform} admits; {remedy}")


def _versions_outside(binary: Binary, policy: providers.ManylinuxPolicy) -> list[str]:
    """The highest forbidden version of each kind, such as GLIBC_2.34."""
    highest = {}
    needed = [
        name for library, names in binary.symbol_versions.items() if providers.is_system(library) for name in names
    ]
    for name in sorted(needed, key=version_key):
        kind, _, version = name.partition("_")
        if kind in policy.versions and version not in policy.versions[kind]:
            highest[kind] = name
    return sorted(highest.values())


def _is_provided(library: str, wheel: Wheel, promise: Promise) -> bool:
    return not providers.is_renamed(library) and (
        providers.is_system(library)
        or providers.is_torch(library)
        or providers.is_driver(library)
        or providers.is_brought_by_torch(library, promise.family)
        or _is_required(library, wheel)
    )


def _is_required(library: str, wheel: Wheel) -> bool:
    """Whether the wheel requires one of NVIDIA's packages that is named after this library."""
    word = re.sub(r"^npp.*", "npp", providers.plain_name(library).removeprefix("lib"))
    pattern = rf"nvidia[-_](?:cuda[-_])?{re.escape(word)}\b"
    return any(re.match(pattern, text, re.IGNORECASE) for text in wheel.metadata.get_all("Requires-Dist", []))


def _check_reachable(wheel: Wheel, binary: Binary, library: str, copies: list[Binary]) -> Iterator[Finding]:
    """A library is found through the search path of its user, or of whatever loaded that user."""
    loaders = [binary]
    for loaded in loaders:
        loaders += [other for other in wheel.binaries if loaded.path.name in other.needed and other not in loaders]
    folders = {_expand(entry, loader) for loader in loaders for entry in loader.search_paths if _ORIGIN.match(entry)}
    if not any(copy.path.name == library and copy.path.parent in folders for copy in copies):
        message = (
            f"{binary.path} needs {library}, but no search path leads to {copies[0].path}, "
            "so it loads only if that was loaded first; add its folder to the RPATH, relative to $ORIGIN"
        )
        # A package may load its own libraries in order, but nothing does so for those that a repair tool added.
        grafted = copies[0].path.parts[0].endswith(".libs")
        yield Finding("dependencies", message) if grafted else warning("dependencies", message)


def _expand(entry: str, binary: Binary) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(f"{binary.path.parent}{_ORIGIN.sub('', entry, count=1)}"))
