"""Hashes a preprocessed CUDA source without Python's declarations, where its device code cannot depend on them.

torch/extension.h brings Python's headers into a file, so its text differs for each Python. They can reach the device
code in two ways. A macro leaves its trace in the text that is hashed. A declaration has to be named, so a file that
names one is hashed whole. Either way nvcc compiles the whole text.
"""

import contextlib
import hashlib
import math
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from wheelkiln.wrappers.preprocess import MARKER
from wheelkiln.wrappers.settings import BUILD, CACHE, Settings

_TOOLS, _TORCH = f"{CACHE}/tools/".encode(), f"{BUILD}/engine/torch/include/".encode()
# The headers of gcc, CUDA and torch. Any other file counts as the project's own.
_LIBRARIES = (_TOOLS + b"gcc-", _TOOLS + b"nvcc", f"{BUILD}/engine/cuda/".encode(), _TORCH, b"<")
_PYTHON = re.compile(re.escape(_TOOLS) + rb"[^/]+/include/python3[^/]*/")
_BINDINGS = re.compile(re.escape(_TORCH) + rb"(?:pybind11/|torch/csrc/(?!api/)|torch/csrc/api/include/torch/python)")

_NAME = re.compile(rb"[A-Za-z_]\w*")
# A string or a number, whose letters name nothing; or a name. A character literal may hold a quote.
_TOKEN = re.compile(
    rb"""(?:u8|[uUL])?R"([^\s(]*)\((?s:.*?)\)\1"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)+'|\d(?:'?\w|\.)*|([A-Za-z_]\w*)"""
)
_TYPE_OF_PYTHON = re.compile(
    rb"\b(?:struct|union|enum)\s+(\w+)|\btypedef\b[^;{(]*\(\s*\*\s*(\w+)|\btypedef\b[^;{(]*\b(\w+)\s*;|\n\}\s*(\w+)\s*;"
)
_LEADS_TO_PYTHON = re.compile(rb"^_?Py|^THP|^pybind11$|(?i:pyobj|python|pyinterp)")  # also where c10 declares it
# What a module's definition is made of. None of these has a size or a value that comes from Python.
_BINDING = re.compile(
    rb"\b(?:py|pybind11)\s*::\s*(?:arg|call_guard|class_|enum_|gil_scoped_release|init|keep_alive|kw_only|module_local"
    rb"|none|overload_cast|pos_only|return_value_policy\s*::\s*\w+)\b|\bnamespace\s+py\s*=\s*pybind11\s*;"
)
_MEMBER = re.compile(rb"(?<!\.)\.\s*(?:def\w*|doc|export_values)\s*\(")  # of a module or a class
_MODULE = re.compile(rb"\s*PYBIND11_MODULE\s*\(\s*\w+\s*,\s*\w+\s*\)\s*\{?\s*(?://.*)?")
_MODULE_EXPANDED = re.compile(rb"(?s)\s*static [\w:]+ pybind11_.*\bpybind11_init_\w+\([\w: ]*& ?\(?\w+\)?\)\s*\{?\s*")


class DependsOnPythonError(Exception):
    """The device code may differ between Pythons. The message says why."""


class _Piece(NamedTuple):
    file: bytes
    line: int
    flags: bytes
    text: bytes
    place: int = 0  # among the libraries' pieces


def digest_without_python(text: bytes, settings: Settings, forbidding_option: str | None = None) -> str:
    """Hash all of a text that can decide its device code. Raises DependsOnPythonError where that may be all of it."""
    own: list[_Piece] = []
    library: list[bytes] = []
    python, bindings = [], []
    digest, depth, depth_of_python = hashlib.sha256(), 0, math.inf
    for piece in _pieces(text):
        depth += piece.flags.startswith(b" 1") - piece.flags.startswith(b" 2")
        depth_of_python = depth_of_python if depth >= depth_of_python else math.inf
        if _PYTHON.match(piece.file):
            depth_of_python = min(depth, depth_of_python)
            python.append(piece.text)
        elif not piece.file.startswith(_LIBRARIES):
            own.append(piece._replace(place=len(library)))
        elif python and (depth >= depth_of_python or _BINDINGS.match(piece.file)):
            bindings.append(piece.text)  # with the C headers that Python brings, which differ between its versions
        elif piece.text.strip():
            library.append(piece.text)
            digest.update(repr(piece[:3]).encode() + piece.text)
    if not python:
        return hashlib.sha256(text).hexdigest()
    if forbidding_option:
        raise DependsOnPythonError(f"it includes Python's headers, and is compiled with {forbidding_option}")
    own = _without_module_head(_lines_of(own), settings)
    _check_names(b"\n".join(piece.text for piece in own), b"".join(library), b"".join(python), b"".join(bindings))
    digest.update(repr([(piece.file, piece.line, piece.place, piece.text) for piece in own]).encode())
    return digest.hexdigest()


def _pieces(text: bytes) -> Iterator[_Piece]:
    parts = MARKER.split(text)
    for line, file, flags, piece in zip(*(parts[start::4] for start in range(1, 5)), strict=True):
        yield _Piece(file, int(line), flags, piece)


def _lines_of(pieces: list[_Piece]) -> list[_Piece]:
    """One piece for each line that has text. Where a marker falls depends on the macros around it."""
    numbered = ((piece, enumerate(piece.text.split(b"\n"), piece.line - 1)) for piece in pieces)
    return [piece._replace(line=at, text=text) for piece, lines in numbered for at, text in lines if text.strip()]


def _without_module_head(own: list[_Piece], settings: Settings) -> list[_Piece]:
    """Drop what `PYBIND11_MODULE(name, m) {` became, where it has a line to itself. The module's body stays."""
    for file, line in dict.fromkeys(piece[:2] for piece in own if b"pybind11_init_" in piece.text):
        with contextlib.suppress(OSError), open(settings.build + os.fsdecode(file).removeprefix(BUILD), "rb") as source:
            typed = b"".join(source.read().splitlines()[line - 1 : line])
            expanded = b"".join(piece.text for piece in own if piece[:2] == (file, line))
            if _MODULE.fullmatch(typed) and _MODULE_EXPANDED.fullmatch(expanded):
                own = [piece for piece in own if piece[:2] != (file, line)]
    return own


def _check_names(own: bytes, library: bytes, python: bytes, bindings: bytes) -> None:
    """Raise if the project's text may name something that the text left out declares."""
    own = _MEMBER.sub(b"(", _BINDING.sub(b"", own))
    names = {token[2] for token in _TOKEN.finditer(own) if token[2]}
    left_out = set(_NAME.findall(python + bindings))
    types = {b"".join(groups) for groups in _TYPE_OF_PYTHON.findall(python)}
    found = {name for name in names if name in types or _LEADS_TO_PYTHON.search(name)}
    found |= {b"py"} if re.search(rb"\bpy\s*::|\bnamespace\s+(?:\w+\s*=\s*)?(?:::\s*)?py\b", own) else set()
    found = found or {name for name in (names & left_out) - {b"py"} if not _has_name(library, name)}
    if found:
        raise DependsOnPythonError(f"it names {min(found).decode()}, which may come from Python's headers")


def _has_name(text: bytes, name: bytes) -> bool:
    return bool(re.search(name + rb"(?<!\w" + name + rb")(?!\w)", text))
