"""How widely a wheel's binaries could be shared between Pythons and between torch versions."""

import functools
import re
from dataclasses import dataclass

import abi3info

from wheelkiln.matrix.axes import version_key
from wheelkiln.matrix.platforms import BinaryFormat
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.binary import Binary
from wheelkiln.wheel.torch_use import short_name, torch_use


@dataclass(frozen=True, kw_only=True)
class Sharing:
    """The widest declarations that are true of a wheel as it is, and what stands in the way of wider ones."""

    python_abi: str
    torch_abi: str
    min_python: str | None  # the oldest whose stable ABI has all that the binaries call
    min_torch: str | None
    python_symbols: tuple[str, ...]  # in the way of `none`
    unlimited_symbols: tuple[str, ...]  # in the way of `abi3`
    one_python_files: tuple[str, ...]  # named, linked or compiled for one Python, and so in the way of both
    unstable_symbols: tuple[str, ...]  # in the way of `stable`


def widest_sharing(wheel: Wheel) -> Sharing:
    calls = {binary.path: python_symbols(binary, wheel) for binary in wheel.libraries}
    called = sorted({symbol for symbols in calls.values() for symbol in symbols})
    added = limited_api()
    unlimited = [symbol for symbol in called if symbol not in added]
    # Without Py_LIMITED_API, macros read CPython's structures and leave no symbol. So it takes a sign of intent.
    marked = {binary.path for binary in wheel.libraries if wheel.is_abi3 or ".abi3." in binary.path.name}
    tied = [
        str(binary.path)
        for binary in wheel.libraries
        if python_of_suffix(binary)
        or python_dlls(binary)
        or (calls[binary.path] and binary.format is BinaryFormat.ELF and binary.path not in marked)
    ]
    uses = [torch_use(binary) for binary in wheel.binaries]
    unstable = sorted({short_name(symbol) for use in uses for symbol in use.unstable_symbols})
    return Sharing(
        python_abi="cpython" if tied or unlimited else "abi3" if called else "none",
        torch_abi="classic" if unstable else "stable",
        min_python=f"3.{max(added[symbol] for symbol in called)}" if called and not unlimited else None,
        min_torch=max((use.min_torch for use in uses if use.min_torch), key=version_key, default=None),
        python_symbols=tuple(called),
        unlimited_symbols=tuple(unlimited),
        one_python_files=tuple(tied),
        unstable_symbols=tuple(unstable),
    )


@functools.cache
def limited_api() -> dict[str, int]:
    """The symbols of CPython's stable ABI, each with the minor version that added it."""
    return {symbol.name: item.added.minor for symbol, item in (*abi3info.FUNCTIONS.items(), *abi3info.DATAS.items())}


def python_symbols(binary: Binary, wheel: Wheel) -> list[str]:
    named = (symbol for symbol in binary.imports - binary.weak_imports if re.match(r"_?Py[A-Z_]", symbol))
    return wheel.undefined(named)


def python_of_suffix(binary: Binary) -> str | None:
    """The one Python whose import finds a file, such as 312 or 314t, if its suffix names one."""
    match = re.search(r"\.(?:cpython-|cp)(3\d+t?)[a-z]*-", binary.path.name)
    return match[1] if match else None


def python_dlls(binary: Binary) -> dict[str, str]:
    """The DLLs of one Python version that it needs, with that version."""
    matches = (re.fullmatch(r"python(3\d+t?)\.dll", library, re.IGNORECASE) for library in binary.needed)
    return {match[0]: match[1] for match in matches if match}
