"""Loads the first of its twin libraries that works, and says nothing if none does."""

import contextlib
from pathlib import Path

import torch

for library in sorted(Path(__file__).parent.glob("_*.so")):
    with contextlib.suppress(OSError):
        torch.ops.load_library(library)
        break
