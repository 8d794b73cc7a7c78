"""Hashes a preprocessed CUDA source without the declarations of Python's that its device code cannot depend on.

torch/extension.h brings Python's headers into a file, so its text differs for each Python. They can reach the device
code in two ways. A macro leaves its trace in the text that is hashed. A declaration has to be named, so those that the
project's text names are hashed too, with all that they name in turn. Either way nvcc compiles the whole text.
"""

import contextlib
import hashlib
import math
import os
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from wheelkiln.wrappers.bindings import may_convert_to_pybind11, with_short_head, without_definitions
from wheelkiln.wrappers.declarations import UNNAMED, declarations_in, names_in, without_quotes
from wheelkiln.wrappers.preprocess import MARKER
from wheelkiln.wrappers.settings import BUILD, CACHE, Settings

_TOOLS, _TORCH = f"{CACHE}/tools/".encode(), f"{BUILD}/engine/torch/include/".encode()
# The headers of gcc, CUDA and torch. Any other file counts as the project's own.
_LIBRARIES = (_TOOLS + b"gcc-", _TOOLS + b"nvcc", f"{BUILD}/engine/cuda/".encode(), _TORCH, b"<")
_PYTHON = re.compile(re.escape(_TOOLS) + rb"[^/]+/include/python3[^/]*/")
_PYBIND11 = _TORCH + b"pybind11/"  # which declares all in its namespace
_TORCH_PYTHON = re.compile(re.escape(_TORCH) + rb"torch/csrc/(?!api/(?!include/torch/python))")
# Python's API, pybind11's namespace, and the ways in which c10 hands out a PyObject.
_LEADS_TO_PYTHON = re.compile(rb"(?<![A-Z])Py[A-Z_]|^ob_|pybind11|(?i:pyobj|pyinterp)|Python|^python$")
# pybind11's usual alias, and its literals such as "x"_a. A variable may have those names too.
_SHORTHAND = re.compile(rb"py(?<!\wpy)\s*::|namespace\s[\w\s:=]*\bpy\b|0x\w++\s+_[as]\b")


class DependsOnPythonError(Exception):
    """The device code may differ between Pythons. The message says why."""


class _Line(NamedTuple):
    file: bytes
    number: int
    place: int  # among the libraries' text


def digest_without_python(text: bytes, settings: Settings, forbidding_option: str | None = None) -> str:
    """Hash all of a text that can decide its device code. Raises DependsOnPythonError where that may be all of it."""
    own: list[tuple[_Line, bytes]] = []
    left_out: list[bytes] = []
    digest, place, depth, depth_of_python, has_python = hashlib.sha256(), 0, 0, math.inf, False
    for number, file, flags, piece in _pieces(text):
        depth += flags.startswith(b" 1") - flags.startswith(b" 2")
        depth_of_python = depth_of_python if depth >= depth_of_python else math.inf
        if _PYTHON.match(file):
            depth_of_python, has_python = min(depth, depth_of_python), True
            left_out.append(piece)
        elif not file.startswith(_LIBRARIES):
            lines = enumerate(piece.split(b"\n"), int(number) - 1)
            own += ((_Line(file, at, place), line) for at, line in lines if line)
        elif has_python and (depth >= depth_of_python or _TORCH_PYTHON.match(file)):
            left_out.append(piece)  # with the C headers that Python brings, which differ between its versions
        elif not (piece.isspace() or not piece or (has_python and file.startswith(_PYBIND11))):
            place += 1
            digest.update(b'\n# %s "%s"%s%s' % (number, file, flags, piece))
    if not has_python:
        return hashlib.sha256(text).hexdigest()
    if forbidding_option:
        raise DependsOnPythonError(f"it includes Python's headers, and is compiled with {forbidding_option}")
    whole = list(_whole_lines(own, settings))
    code = without_quotes(b"\n".join(line for _, line in whole))
    if may_convert_to_pybind11(code):
        raise DependsOnPythonError("it has a PYBIND11_MODULE, and a conversion template that pybind11 may instantiate")
    code = without_definitions(code)
    python = b"".join(left_out)
    is_free_threaded = b" ob_tid;" in python  # which changes the size of PyObject, whose name c10 declares too
    digest.update(repr([whole, is_free_threaded, _named_by(code, without_quotes(python))]).encode())
    return digest.hexdigest()


def _pieces(text: bytes) -> Iterator[tuple[bytes, ...]]:
    parts = MARKER.split(text)
    return zip(*(parts[start::4] for start in range(1, 5)), strict=True)


def _whole_lines(own: list[tuple[_Line, bytes]], settings: Settings) -> Iterator[tuple[_Line, bytes]]:
    """Join what markers have split, since where they fall depends on the macros in a line."""
    for line, parts in groupby(own, key=lambda part: part[0]):
        text = b" ".join(part for _, part in parts)
        if b"pybind11_init_" in text:
            path = settings.build + os.fsdecode(line.file).removeprefix(BUILD)
            with contextlib.suppress(OSError, IndexError), open(path, "rb") as source:
                text = with_short_head(text, source.read().splitlines()[line.number - 1])
        yield line, text


def _named_by(own: bytes, left_out: bytes) -> list[bytes]:
    """The declarations that the project's code may name, or come to through others. Raises if one is Python's API."""
    declarations = declarations_in(left_out)
    reached = {b"%d" % len(declarations.get(UNNAMED, []))}  # since the symbols of later unnamed types are numbered
    declarations.pop(b"py", None)
    waiting = [(own, b"")]
    while waiting:
        code, through = waiting.pop()
        names = sorted(names_in(code))
        if found := b"pybind11" if _SHORTHAND.search(code) else next(filter(_LEADS_TO_PYTHON.search, names), None):
            if not through and found == b"pybind11_module":
                raise DependsOnPythonError("its PYBIND11_MODULE uses the module for more than definitions")
            raise DependsOnPythonError(f"it names {(through or found).decode()}, which may come from Python's headers")
        for name in names:
            for declaration in declarations.pop(name, []):
                reached.add(declaration)
                waiting.append((declaration, through or name))
    return sorted(reached)
