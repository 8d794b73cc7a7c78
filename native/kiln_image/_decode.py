"""The decoding functions. On the CPU each returns (C, H, W) as a view over interleaved pixels."""

import os
import warnings
from typing import overload

import torch

from . import _batch, _devices
from ._files import StrPath, as_tensor, read_file
from ._libraries import ops
from ._limit import get_max_pixels
from ._modes import ImageReadMode, parse_mode
from ._orientation import upright

Buffer = bytes | bytearray | memoryview

_SIGNATURE_SIZE = 12


def decode_png(
    input: torch.Tensor | Buffer,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> torch.Tensor:
    """Decode a PNG file to uint8, or to uint16 if it has 16 bits. UNCHANGED gives a palette image's indices."""
    file = _encoded(input)
    image: torch.Tensor = ops.decode_png(file, parse_mode(mode).value, get_max_pixels())
    return upright(image, file) if apply_exif_orientation else image


@overload
def decode_jpeg(
    input: list[torch.Tensor] | list[bytes],
    mode: ImageReadMode | str = ...,
    device: torch.device | str = ...,
    apply_exif_orientation: bool = ...,
) -> list[torch.Tensor]: ...
@overload
def decode_jpeg(
    input: torch.Tensor | Buffer,
    mode: ImageReadMode | str = ...,
    device: torch.device | str = ...,
    apply_exif_orientation: bool = ...,
) -> torch.Tensor: ...
def decode_jpeg(
    input: torch.Tensor | Buffer | list[torch.Tensor] | list[bytes],
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    device: torch.device | str = "cpu",
    apply_exif_orientation: bool = False,
) -> torch.Tensor | list[torch.Tensor]:
    """Decode a JPEG file, or a list of them, on the CPU or a CUDA device. The alpha modes are refused."""
    files = [_encoded(item) for item in input] if isinstance(input, list) else [_encoded(input)]
    if not files:
        raise ValueError("The list of files must not be empty")
    mode = parse_mode(mode)
    device = torch.device(device)
    images: list[torch.Tensor]
    if device.type == "cpu":
        images = _batch.decode_jpegs(files, mode)
    else:
        images = _devices.decode_jpegs(files, mode, device)
    if apply_exif_orientation:
        images = [upright(image, file) for image, file in zip(images, files, strict=True)]
    return images if isinstance(input, list) else images[0]


def decode_webp(input: torch.Tensor | Buffer, mode: ImageReadMode | str = ImageReadMode.UNCHANGED) -> torch.Tensor:
    """Decode a still WebP file to RGB or RGBA. The gray modes warn and act as UNCHANGED."""
    mode = parse_mode(mode)
    if mode in (ImageReadMode.GRAY, ImageReadMode.GRAY_ALPHA):
        warnings.warn(f"WebP has no {mode.name} mode; decoding as UNCHANGED", stacklevel=2)
    image: torch.Tensor = ops.decode_webp(_encoded(input), mode.value, get_max_pixels())
    return image


def decode_gif(input: torch.Tensor | Buffer) -> torch.Tensor:
    """Decode a GIF file to RGB: (3, H, W) for one frame, (N, 3, H, W) for more."""
    image: torch.Tensor = ops.decode_gif(_encoded(input), get_max_pixels())
    return image


def decode_image(
    input: torch.Tensor | Buffer | StrPath,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> torch.Tensor:
    """Decode a file's contents, or the file at a path, with the decoder that its signature calls for."""
    file = read_file(input) if isinstance(input, str | os.PathLike) else _encoded(input)
    mode = parse_mode(mode)
    signature = _signature(file)
    if signature.startswith(b"\xff\xd8\xff"):
        return decode_jpeg(file, mode, apply_exif_orientation=apply_exif_orientation)
    if signature.startswith(b"\x89PNG"):
        return decode_png(file, mode, apply_exif_orientation)
    if signature.startswith(b"GIF8"):
        return decode_gif(file)
    if signature.startswith(b"RIFF") and signature[8:] == b"WEBP":
        return decode_webp(file, mode)
    raise RuntimeError(
        f"Unsupported image format: JPEG, PNG, WebP or GIF was expected, but it starts with {signature!r}"
    )


def read_image(
    path: StrPath, mode: ImageReadMode | str = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> torch.Tensor:
    """Decode the file at a path."""
    return decode_image(read_file(path), mode, apply_exif_orientation)


def _encoded(data: torch.Tensor | Buffer) -> torch.Tensor:
    if isinstance(data, bytes | bytearray | memoryview):
        return as_tensor(data)
    if not isinstance(data, torch.Tensor):
        raise ValueError(f"Encoded data must be a tensor or bytes, not {type(data).__name__}")
    if not data.is_cpu:
        raise ValueError(f"Encoded data must be on the CPU, not on {data.device}")
    return data


def _signature(file: torch.Tensor) -> bytes:
    if file.dtype != torch.uint8:
        raise RuntimeError("Encoded data must have dtype uint8")
    if file.dim() != 1:
        raise RuntimeError("Encoded data must be one-dimensional")
    if file.numel() == 0:
        raise RuntimeError("Encoded data must not be empty")
    if not file.is_contiguous():
        raise RuntimeError("Encoded data must be contiguous")
    return bytes(file[:_SIGNATURE_SIZE].tolist())
