"""The encoding functions. Each takes a uint8 CPU image of any strides: (1, H, W), (3, H, W) or, for PNG, (H, W)."""

from typing import overload

import torch

from . import _batch, _devices
from ._files import StrPath, write_file
from ._libraries import ops


def encode_png(input: torch.Tensor, compression_level: int = 6) -> torch.Tensor:
    """Return the bytes of a PNG file. The level runs from 0 (none) to 9."""
    file: torch.Tensor = ops.encode_png(input.unsqueeze(0) if input.dim() == 2 else input, compression_level)
    return file


@overload
def encode_jpeg(input: list[torch.Tensor], quality: int = ...) -> list[torch.Tensor]: ...
@overload
def encode_jpeg(input: torch.Tensor, quality: int = ...) -> torch.Tensor: ...
def encode_jpeg(input: torch.Tensor | list[torch.Tensor], quality: int = 75) -> torch.Tensor | list[torch.Tensor]:
    """Return the bytes of a JPEG file, or a list of them for a list of images. The quality runs from 1 to 100."""
    if not 1 <= quality <= 100:
        raise ValueError(f"The JPEG quality must be from 1 to 100, not {quality}")
    images = input if isinstance(input, list) else [input]
    if not images:
        raise ValueError("The list of images must not be empty")
    files: list[torch.Tensor]
    if all(image.is_cpu for image in images):
        files = _batch.encode("jpeg", images, quality)
    else:
        files = _devices.encode_jpegs(images, quality)
    return files if isinstance(input, list) else files[0]


def write_png(input: torch.Tensor, filename: StrPath, compression_level: int = 6) -> None:
    """Encode an image as PNG and write it to a file."""
    write_file(filename, encode_png(input, compression_level))


def write_jpeg(input: torch.Tensor, filename: StrPath, quality: int = 75) -> None:
    """Encode an image as JPEG and write it to a file."""
    write_file(filename, encode_jpeg(input, quality))
