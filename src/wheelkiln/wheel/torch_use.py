"""Sorts the symbols that a binary takes from torch into stable and unstable ones, as torch-abi-audit does."""

import contextlib
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import pycxxfilt
from torch_abi_audit import minimum_version
from torch_abi_audit.torch_abi import classify_symbol

from wheelkiln.wheel import providers
from wheelkiln.wheel.binary import Binary

# What torch exports outside the namespaces that torch-abi-audit knows: dtypes, process groups and Python types.
_ALSO_UNSTABLE = re.compile(r"\b(?:caffe2|c10d)::|^THC?P[A-Z]")


@dataclass(frozen=True, kw_only=True)
class TorchUse:
    """How one library uses torch."""

    path: str
    stable_symbols: tuple[str, ...]
    unstable_symbols: tuple[str, ...]
    min_torch: str | None

    @property
    def abi(self) -> str:
        return "unstable" if self.unstable_symbols else "stable" if self.stable_symbols else "none"


def torch_use(binary: Binary) -> TorchUse:
    kinds = {symbol: kind_of(symbol) for symbol in sorted(binary.imports)}
    for library, symbols in binary.imports_by_library.items():  # all else that comes from torch's DLLs is unstable
        if providers.is_torch(library):
            others = (symbol for symbol in symbols if kinds[symbol] == "other")
            kinds |= {symbol: "unstable" for symbol in others if "torch::stable" not in demangle(symbol)}
    stable = tuple(symbol for symbol, kind in kinds.items() if kind == "stable_shim")
    return TorchUse(
        path=str(binary.path),
        stable_symbols=stable,
        unstable_symbols=tuple(demangle(symbol) for symbol, kind in kinds.items() if kind == "unstable"),
        min_torch=oldest_torch_with(stable),
    )


def oldest_torch_with(stable_symbols: Iterable[str]) -> str | None:
    oldest = minimum_version(tuple(stable_symbols))[0]
    return f"{oldest[0]}.{oldest[1]}" if oldest else None


@functools.lru_cache(maxsize=1 << 14)
def kind_of(symbol: str) -> str:
    """Classify a symbol as `stable_shim`, `unstable` or `other`."""
    name = demangle(symbol)
    if _ALSO_UNSTABLE.search(name):
        return "unstable"
    # The shims are C functions. The space keeps a C++ name such as torch_ext::run(at::Tensor) from passing for one.
    return classify_symbol(name if name == symbol else f" {name}")


def demangle(symbol: str) -> str:
    with contextlib.suppress(ValueError, RuntimeError):
        return (symbol.startswith(("_Z", "?")) and pycxxfilt.demangle(symbol)) or symbol
    return symbol


def short_name(demangled: str) -> str:
    """A symbol without its types, which is what its user wrote."""
    name, previous = re.sub(r"\[abi:\w+\]|\(anonymous namespace\)::", "", demangled), ""
    while name != previous:
        name, previous = re.sub(r"<[^<>]*>", "", name), name
    words = name.partition("(")[0].split()
    return next((word.lstrip("*&") for word in reversed(words) if "::" in word), words[-1] if words else demangled)
