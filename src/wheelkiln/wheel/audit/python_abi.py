"""The `python-abi` check: the binaries load in every Python that the tags admit."""

import re
from collections.abc import Iterator

from packaging.tags import Tag

from wheelkiln.matrix.platforms import BinaryFormat
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Expectations, Finding, some_of, untruth, warning
from wheelkiln.wheel.binary import Binary
from wheelkiln.wheel.sharing import limited_api, python_dlls, python_of_suffix, python_symbols

_REMEDY = 'declare python-abi = "cpython"'


def check_python_abi(wheel: Wheel, expected: Expectations) -> Iterator[Finding]:
    for binary in wheel.libraries:
        if binary.is_python_module and _has_foreign_suffix(binary):
            yield untruth(
                "python-abi",
                f"{binary.path} has the suffix of another platform, so no Python that can load it will find it by "
                "its module name; take the suffix from the target's Python, not from the one that builds",
            )
    for tag in sorted(wheel.tags, key=str):
        version = re.fullmatch(r"cp3(\d+)", tag.interpreter)
        if not version and not tag.interpreter.startswith("py"):
            continue  # another implementation of Python
        for binary in wheel.libraries:
            if not (expected.from_build or tag.abi.startswith("cp")) and _is_one_of_several(binary, wheel):
                continue
            yield from _check_one_version(binary, tag, expected)
            symbols = python_symbols(binary, wheel)
            if version and tag.abi.startswith("abi3"):
                if outside := [symbol for symbol in symbols if limited_api().get(symbol, 99) > int(version[1])]:
                    yield untruth(
                        "python-abi",
                        f"{binary.path} calls {some_of(outside)}, outside the stable ABI of Python 3.{version[1]}, "
                        f"so it can crash in another version; compile with Py_LIMITED_API, or {_REMEDY}",
                    )
            elif symbols and not version:
                yield untruth(
                    "python-abi",
                    f"{binary.path} calls CPython ({some_of(symbols)}) but the wheel is tagged for any Python, "
                    f"so it can crash in another version; {_REMEDY}, or stop calling it",
                )


def _has_foreign_suffix(binary: Binary) -> bool:
    if binary.format is BinaryFormat.PE:
        return bool(re.search(r"\.(?:abi3|cpython-[\w-]+)\.pyd$", binary.path.name))
    named = re.search(r"\.(?:cpython-|cp)3\w+-(x86_64|aarch64|darwin|win)", binary.path.name)
    return named is not None and named[1] != binary.machine


def _is_one_of_several(binary: Binary, wheel: Wheel) -> bool:
    """Whether the wheel has this module once for each of several Pythons."""
    twins = (other for other in wheel.libraries if other is not binary and other.module_name == binary.module_name)
    return python_of_suffix(binary) is not None and any(map(python_of_suffix, twins))


def _check_one_version(binary: Binary, tag: Tag, expected: Expectations) -> Iterator[Finding]:
    one = re.match(r"cp(3\d+t?)", tag.interpreter if tag.abi == "none" else tag.abi)
    allowed, shown = (one[1] if one else None), f"{tag.interpreter}-{tag.abi}"
    if (python := python_of_suffix(binary)) not in (None, allowed):
        message = (
            f"only Python 3.{str(python)[1:]} will find {binary.path} by its module name, but the wheel is tagged "
            f"{shown}; give the file a suffix without a version, or {_REMEDY}"
        )
        is_certain = expected.from_build or binary.is_python_module  # any other library may be loaded by its path
        yield untruth("python-abi", message) if is_certain else warning("python-abi", message)
    for library, python in python_dlls(binary).items():
        if python != allowed:
            yield untruth(
                "python-abi",
                f"{binary.path} needs {library}, which only that Python has, but the wheel is tagged {shown}, so it "
                f"will fail to load in another; link python3.dll instead, or {_REMEDY}",
            )
