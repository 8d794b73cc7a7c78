"""The channels that a decoder can be asked for."""

import enum


class ImageReadMode(enum.Enum):
    """UNCHANGED keeps the file's own channels; the others convert."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = RGB_ALPHA


def parse_mode(mode: enum.Enum | str) -> ImageReadMode:
    """Accept a member, torchvision's member of the same name, or the name in any case."""
    if isinstance(mode, enum.Enum):
        return ImageReadMode[mode.name]
    if isinstance(mode, str):
        return ImageReadMode[mode.upper()]
    raise TypeError(f"The mode must be an ImageReadMode or its name, not {mode!r}")
