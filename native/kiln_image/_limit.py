"""The pixel limit, which keeps a small file from claiming all memory."""

import operator

# At eight bytes a pixel, sizes under this still fit in 64 bits.
_HIGHEST_LIMIT = 2**56

_max_pixels = 2**28


def get_max_pixels() -> int:
    """Return the most pixels that one file may decode to, counting every frame."""
    return _max_pixels


def set_max_pixels(limit: int) -> None:
    """Set the pixel limit for the whole process."""
    global _max_pixels
    if not 1 <= operator.index(limit) <= _HIGHEST_LIMIT:
        raise ValueError(f"The pixel limit must be from 1 to {_HIGHEST_LIMIT}, not {limit}")
    _max_pixels = limit
