"""The `torch-abi` and `torch-pin` checks: the wheel installs only beside a torch that can load it."""

import contextlib
from collections.abc import Iterator, Sequence

import pycxxfilt
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from torch_abi_audit import minimum_version
from torch_abi_audit.torch_abi import classify_symbol

from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.extensions import find_declared
from wheelkiln.wheel.audit.model import Finding, Promise, TorchUse, some_of, warning
from wheelkiln.wheel.binary import Binary
from wheelkiln.wheel.relabel import is_torch_requirement

_MINOR_VERSIONS = [f"{major}.{minor}" for major in (1, 2, 3) for minor in range(40)]


def torch_use(binary: Binary) -> TorchUse:
    kinds = {symbol: classify_symbol(symbol) for symbol in map(_demangle, sorted(binary.imports))}
    for library, symbols in binary.imports_by_library.items():  # all else that comes from torch's DLLs is unstable
        if providers.is_torch(library):
            names = (name for name in map(_demangle, symbols) if "torch::stable" not in name)
            kinds |= {name: "unstable" for name in names if kinds[name] == "other"}
    stable = tuple(symbol for symbol, kind in kinds.items() if kind == "stable_shim")
    unstable = tuple(symbol for symbol, kind in kinds.items() if kind == "unstable")
    oldest = minimum_version(stable)[0]
    return TorchUse(
        path=str(binary.path),
        stable_symbols=stable,
        unstable_symbols=unstable,
        min_torch=f"{oldest[0]}.{oldest[1]}" if oldest else None,
    )


def check_torch_abi(wheel: Wheel, promise: Promise, uses: Sequence[TorchUse]) -> Iterator[Finding]:
    declared = {str(binary.path) for name in promise.stable_extensions for binary in find_declared(wheel, name)}
    for use in uses:
        if use.unstable_symbols and (promise.label.stable or use.path in declared):
            names = some_of({symbol.partition("(")[0].rpartition("__cdecl ")[2] for symbol in use.unstable_symbols})
            yield Finding(
                "torch-abi",
                f"{use.path} is declared stable but uses {names}, so it can crash beside another torch version; "
                "use only torch's stable headers in it, or declare it classic",
            )


def check_torch_pin(wheel: Wheel, promise: Promise, uses: Sequence[TorchUse]) -> Iterator[Finding]:
    if all(use.abi == "none" for use in uses):
        return
    specifiers = _torch_specifiers(wheel)
    allowed = allowed_torch_versions(wheel)
    required = " or ".join(f"torch{specifier}" for specifier in specifiers) or "no torch"
    label = promise.label

    if any(use.abi == "unstable" for use in uses) and len(allowed) != 1:
        yield Finding(
            "torch-pin",
            f"the wheel uses torch's unstable ABI but requires {required}, so installers will pair it with a torch "
            f"that breaks it; require the version that it was built with, as in torch=={label.torch or 'X.Y'}.*",
        )
    elif label.torch and allowed[:1] != [label.torch]:
        yield Finding("torch-pin", f"the wheel is for torch {label.torch} but requires {required}; make the two agree")
    elif not specifiers:
        yield warning("torch-pin", "the wheel uses torch but does not require it; add torch with a lower bound")
    for use in uses if specifiers else ():
        if use.abi == "stable" and use.min_torch and allowed and Version(allowed[0]) < Version(use.min_torch):
            yield Finding(
                "torch-pin",
                f"{use.path} needs torch {use.min_torch} but the wheel requires {required}, so it fails to load "
                f"beside an older one; require torch>={use.min_torch}, or lower TORCH_TARGET_VERSION",
            )


def allowed_torch_versions(wheel: Wheel) -> list[str]:
    """The minor versions that an installer may put beside the wheel, oldest first."""
    specifiers = _torch_specifiers(wheel) or [SpecifierSet()]
    return [minor for minor in _MINOR_VERSIONS if any(_allows(specifier, minor) for specifier in specifiers)]


def _torch_specifiers(wheel: Wheel) -> list[SpecifierSet]:
    """One for each requirement on torch; several are alternatives under different markers."""
    requirements = []
    for text in wheel.metadata.get_all("Requires-Dist", []):
        with contextlib.suppress(InvalidRequirement):
            requirements.append(Requirement(text))
    return [requirement.specifier for requirement in requirements if is_torch_requirement(requirement)]


def _allows(specifier: SpecifierSet, minor: str) -> bool:
    named = [clause.version for clause in specifier if clause.version.startswith(f"{minor}.")]  # such as 2.10.0+cpu
    candidates = [f"{minor}.0", f"{minor}.99", *(version for version in named if "*" not in version)]
    return any(specifier.contains(candidate, prereleases=True) for candidate in candidates)


def _demangle(symbol: str) -> str:
    with contextlib.suppress(ValueError, RuntimeError):
        return (symbol.startswith(("_Z", "?")) and pycxxfilt.demangle(symbol)) or symbol
    return symbol
