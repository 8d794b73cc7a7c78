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
    """What this copy of the package was built with."""

    libraries: tuple[str, ...]
    nvjpeg: bool
    rocjpeg: bool


@functools.cache
def build_info() -> BuildInfo:
    """Return the native libraries, in the order of loading, and which GPU codec is compiled in."""
    try:
        manifest = json.loads((_PACKAGE / "manifest.json").read_bytes())
    except FileNotFoundError as error:
        raise ImportError(f"{_PACKAGE} is not a built copy of kiln_image; install its wheel") from error
    bindings = manifest["bindings"]
    return BuildInfo(tuple(manifest["libraries"]), nvjpeg="nvjpeg" in bindings, rocjpeg="rocjpeg" in bindings)


def _load_libraries() -> None:
    for name in build_info().libraries:
        path = str(_PACKAGE / f"{name}{_SUFFIX}")
        try:
            # torch.ops.load_library does the same, but leaves the loader's reason out of its message.
            ctypes.CDLL(path)
        except OSError as error:
            message = f"kiln_image cannot load {name}{_SUFFIX} beside torch {torch.__version__}: {error}"
            raise ImportError(message, path=path) from error


_load_libraries()
ops = torch.ops.kiln_image
