"""The `extensions` and `pyinit` checks: what the config declares is in the wheel."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Finding, Promise, some_of, warning
from wheelkiln.wheel.binary import Binary


def find_declared(wheel: Wheel, declared: str) -> list[Binary]:
    """The binaries that a declaration means: a module such as `pkg._C`, or a glob such as `pkg/lib/*.so`."""
    if _is_path(declared):
        return [binary for binary in wheel.binaries if fnmatchcase(str(binary.path), declared.removeprefix("./"))]
    return [each for each in wheel.binaries if each.path.suffix in (".so", ".pyd") and each.module_name == declared]


def check_extensions(wheel: Wheel, promise: Promise) -> Iterator[Finding]:
    if not wheel.binaries:
        yield warning("extensions", "the wheel holds no Linux or Windows binary, so only its metadata was checked")
    for declared in dict.fromkeys((*promise.extensions, *promise.stable_extensions)):
        found = find_declared(wheel, declared)
        if not found:
            present = some_of(str(binary.path) for binary in wheel.binaries) or "no native file"
            yield Finding(
                "extensions",
                f"{declared} is declared but missing, so users would lack it (the wheel has {present}); "
                "make the build install it, or take it out of the config",
            )
        stub = f"PyInit_{declared.rpartition('.')[2]}"
        for binary in [] if _is_path(declared) else found:
            if stub not in binary.exports:
                yield Finding(
                    "pyinit",
                    f"{binary.path} does not export {stub}, so it is no Python module; add the stub, "
                    "or declare the library by its path if it is only ever loaded by torch",
                )


def _is_path(declared: str) -> bool:
    return "/" in declared
