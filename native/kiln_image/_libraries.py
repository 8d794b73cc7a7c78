"""Loads the native libraries that the build made, which registers their operators."""

import ctypes
import functools
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import torch

_PACKAGE = Path(__file__).parent
_SUFFIX = ".pyd" if sys.platform == "win32" else ".so"


@dataclass(frozen=True)
class BuildInfo:
    """Which GPU codec this copy of the package was built with."""

    nvjpeg: bool
    rocjpeg: bool


@functools.cache
def build_info() -> BuildInfo:
    """Return which GPU codec is compiled in."""
    bindings = manifest()["bindings"]
    return BuildInfo(nvjpeg="nvjpeg" in bindings, rocjpeg="rocjpeg" in bindings)


@functools.cache
def manifest() -> dict[str, list[str]]:
    """The build's record of its bindings, and of its libraries in the order of loading."""
    try:
        return dict(json.loads((_PACKAGE / "manifest.json").read_bytes()))
    except FileNotFoundError as error:
        raise ImportError(f"{_PACKAGE} is not a built copy of kiln_image; install its wheel") from error


def _load_libraries() -> None:
    for name in manifest()["libraries"]:
        path = str(_PACKAGE / f"{name}{_SUFFIX}")
        try:
            # torch.ops.load_library does the same, but leaves the loader's reason out of its message.
            ctypes.CDLL(path)
        except OSError as error:
            message = f"kiln_image cannot load {name}{_SUFFIX} beside torch {torch.__version__}: {error}"
            raise ImportError(message, path=path) from error


_load_libraries()
ops = torch.ops.kiln_image
