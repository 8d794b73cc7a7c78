"""The `python-abi` check: the binaries load in every Python that the tags admit."""

import re
from collections.abc import Iterator

import abi3info

from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Finding, some_of
from wheelkiln.wheel.binary import Binary

_REMEDY = 'declare python-abi = "cpython"'


def check_python_abi(wheel: Wheel) -> Iterator[Finding]:
    for tag in sorted(wheel.tags, key=str):
        version = re.fullmatch(r"cp3(\d+)", tag.interpreter)
        for binary in wheel.binaries:
            if tag.abi == "abi3" and version:
                yield from _check_one_version(binary, "abi3", None)
                yield from _check_limited_api(binary, int(version[1]))
            elif version:
                yield from _check_one_version(binary, tag.interpreter, f"3{version[1]}")
            else:
                yield from _check_one_version(binary, f"{tag.interpreter}-none", None)
                if symbols := _python_symbols(binary):
                    yield Finding(
                        "python-abi",
                        f"{binary.path} calls CPython ({some_of(symbols)}) but the wheel is tagged for any Python, "
                        f"so it can crash in another version; {_REMEDY}, or stop calling it",
                    )


def _check_one_version(binary: Binary, tag: str, allowed_version: str | None) -> Iterator[Finding]:
    suffix = re.search(r"\.(?:cpython-|cp)(3\d+)[a-z]*-", binary.path.name)
    if suffix and suffix[1] != allowed_version:
        yield Finding(
            "python-abi",
            f"only Python 3.{suffix[1][1:]} will find {binary.path}, but the wheel is tagged {tag}; "
            f"give the file a suffix without a version, or {_REMEDY}",
        )

    for library in binary.needed:
        if (dll := re.fullmatch(r"python(3\d+)t?\.dll", library.lower())) and dll[1] != allowed_version:
            yield Finding(
                "python-abi",
                f"{binary.path} needs {library}, which only that Python has, but the wheel is tagged {tag}; "
                f"link python3.dll instead, or {_REMEDY}",
            )


def _check_limited_api(binary: Binary, oldest_minor: int) -> Iterator[Finding]:
    added = {symbol.name: item.added.minor for symbol, item in (*abi3info.FUNCTIONS.items(), *abi3info.DATAS.items())}
    if outside := [symbol for symbol in _python_symbols(binary) if added.get(symbol, 99) > oldest_minor]:
        yield Finding(
            "python-abi",
            f"{binary.path} calls {some_of(outside)}, outside the stable ABI of Python 3.{oldest_minor}, "
            f"so it can crash in another version; compile with Py_LIMITED_API, or {_REMEDY}",
        )


def _python_symbols(binary: Binary) -> list[str]:
    return [symbol for symbol in binary.imports if re.match(r"_?Py[A-Z_]", symbol)]
