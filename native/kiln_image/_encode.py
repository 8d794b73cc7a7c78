"""The encoding functions. Each takes a uint8 image of any strides: (1, H, W), (3, H, W) or, for PNG, (H, W)."""

from typing import TypeAlias, overload

import torch

from . import _batch, _devices
from ._files import StrPath, write_file

_Tensors: TypeAlias = torch.Tensor | list[torch.Tensor]


@overload
def encode_png(input: list[torch.Tensor], compression_level: int = ...) -> list[torch.Tensor]: ...
@overload
def encode_png(input: torch.Tensor, compression_level: int = ...) -> torch.Tensor: ...
def encode_png(input: _Tensors, compression_level: int = 6) -> _Tensors:
    """Return the bytes of a PNG file, or a list of them for a list of images. The level runs from 0 (none) to 9."""
    images = [image.unsqueeze(0) if image.dim() == 2 else image for image in _images(input)]
    files = _batch.encode("png", images, compression_level)
    return files if isinstance(input, list) else files[0]


@overload
def encode_jpeg(input: list[torch.Tensor], quality: int = ...) -> list[torch.Tensor]: ...
@overload
def encode_jpeg(input: torch.Tensor, quality: int = ...) -> torch.Tensor: ...
def encode_jpeg(input: _Tensors, quality: int = 75) -> _Tensors:
    """Return the bytes of a JPEG file, or a list of them for a list of images. The quality runs from 1 to 100."""
    if not 1 <= quality <= 100:
        raise ValueError(f"The JPEG quality must be from 1 to 100, not {quality}")
    images = _images(input)
    if all(image.is_cpu for image in images):
        files = _batch.encode("jpeg", images, quality)
    else:
        files = _devices.encode_jpegs(images, quality)
    return files if isinstance(input, list) else files[0]


def write_png(input: torch.Tensor, filename: StrPath, compression_level: int = 6) -> torch.Tensor:
    """Encode an image as PNG, write it to a file, and return the bytes."""
    return write_file(filename, encode_png(input, compression_level))


def write_jpeg(input: torch.Tensor, filename: StrPath, quality: int = 75) -> torch.Tensor:
    """Encode an image as JPEG, write it to a file, and return the bytes."""
    return write_file(filename, encode_jpeg(input, quality).cpu())


def _images(input: _Tensors) -> list[torch.Tensor]:
    images = input if isinstance(input, list) else [input]
    if not images:
        raise ValueError("The list of images must not be empty")
    for image in images:
        if not isinstance(image, torch.Tensor):
            raise ValueError(f"An image must be a tensor, not {type(image).__name__}")
    return images
