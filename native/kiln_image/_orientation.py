"""Turns an image upright, as its EXIF orientation asks."""

import torch

from ._libraries import ops

_ROWS, _COLUMNS = -2, -1

# For each orientation: whether to transpose, then which axes to flip.
_CORRECTIONS: dict[int, tuple[bool, tuple[int, ...]]] = {
    1: (False, ()),
    2: (False, (_COLUMNS,)),
    3: (False, (_ROWS, _COLUMNS)),
    4: (False, (_ROWS,)),
    5: (True, ()),
    6: (True, (_COLUMNS,)),
    7: (True, (_ROWS, _COLUMNS)),
    8: (True, (_ROWS,)),
}


def upright(image: torch.Tensor, file: torch.Tensor) -> torch.Tensor:
    """Apply the orientation in a JPEG or PNG file to the image that was decoded from it."""
    transpose, flips = _CORRECTIONS[ops.exif_orientation(file)]
    if transpose:
        image = image.transpose(_ROWS, _COLUMNS)
    if not flips:
        return image
    if image.dtype == torch.uint16:  # torch cannot flip it
        return image.view(torch.int16).flip(flips).view(torch.uint16)
    return image.flip(flips)
