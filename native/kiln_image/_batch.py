"""Runs a CPU codec over a list, on torch's thread count and without the GIL."""

from collections.abc import Sequence
from typing import Literal

import torch

from ._libraries import ops
from ._limit import get_max_pixels
from ._modes import ImageReadMode

Format = Literal["jpeg", "png", "webp", "gif"]


def decode(
    format: Format, files: list[torch.Tensor], mode: ImageReadMode, positions: Sequence[int] | None = None
) -> list[torch.Tensor]:
    """Where the files are part of a longer list, `positions` gives their places in it, for errors to name."""
    options = (get_max_pixels(),) if format == "gif" else (mode.value, get_max_pixels())
    return _run(f"decode_{format}", files, options, positions)


def encode(format: Literal["jpeg", "png"], images: list[torch.Tensor], setting: int) -> list[torch.Tensor]:
    """The setting is JPEG's quality or PNG's compression level."""
    return _run(f"encode_{format}", images, (setting,), None)


def _run(
    operator: str, items: list[torch.Tensor], options: tuple[int, ...], positions: Sequence[int] | None
) -> list[torch.Tensor]:
    if not items:
        return []
    if len(items) == 1 and positions is None:
        return [getattr(ops, operator)(items[0], *options)]
    places = list(range(len(items)) if positions is None else positions)
    results: list[torch.Tensor] = getattr(ops, f"{operator}s")(items, places, torch.get_num_threads(), *options)
    return results
