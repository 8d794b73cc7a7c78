"""The decoding functions. Each takes a file's contents or its path, or a list of those, which gives a list.

On the CPU an image is (C, H, W) as a view over interleaved pixels.
"""

import os
import warnings
from typing import TypeAlias, TypeVar, overload

import torch

from . import _batch, _devices
from ._batch import Format
from ._files import Buffer, StrPath, as_tensor, read_file
from ._modes import ImageReadMode, parse_mode
from ._orientation import upright

Source: TypeAlias = torch.Tensor | Buffer | StrPath
_Item = TypeVar("_Item", bound=Source)
_Mode = ImageReadMode | str
_Images: TypeAlias = torch.Tensor | list[torch.Tensor]

_SIGNATURE_SIZE = 12


@overload
def decode_png(input: list[_Item], mode: _Mode = ..., apply_exif_orientation: bool = ...) -> list[torch.Tensor]: ...
@overload
def decode_png(input: Source, mode: _Mode = ..., apply_exif_orientation: bool = ...) -> torch.Tensor: ...
def decode_png(
    input: Source | list[_Item], mode: _Mode = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> _Images:
    """Decode PNG to uint8, or to uint16 if the file has 16 bits. UNCHANGED gives a palette image's indices."""
    files = _files(input)
    images = _batch.decode("png", files, parse_mode(mode))
    if apply_exif_orientation:
        images = list(map(upright, images, files))
    return images if isinstance(input, list) else images[0]


@overload
def decode_jpeg(
    input: list[_Item], mode: _Mode = ..., device: torch.device | str = ..., apply_exif_orientation: bool = ...
) -> list[torch.Tensor]: ...
@overload
def decode_jpeg(
    input: Source, mode: _Mode = ..., device: torch.device | str = ..., apply_exif_orientation: bool = ...
) -> torch.Tensor: ...
def decode_jpeg(
    input: Source | list[_Item],
    mode: _Mode = ImageReadMode.UNCHANGED,
    device: torch.device | str = "cpu",
    apply_exif_orientation: bool = False,
) -> _Images:
    """Decode JPEG on the CPU or another device. The alpha modes are refused."""
    files = _files(input)
    mode = parse_mode(mode)
    device = torch.device(device)
    images = _batch.decode("jpeg", files, mode) if device.type == "cpu" else _devices.decode_jpegs(files, mode, device)
    if apply_exif_orientation:
        images = list(map(upright, images, files))
    return images if isinstance(input, list) else images[0]


@overload
def decode_webp(input: list[_Item], mode: _Mode = ...) -> list[torch.Tensor]: ...
@overload
def decode_webp(input: Source, mode: _Mode = ...) -> torch.Tensor: ...
def decode_webp(input: Source | list[_Item], mode: _Mode = ImageReadMode.UNCHANGED) -> _Images:
    """Decode still WebP to RGB or RGBA. The gray modes warn and act as UNCHANGED."""
    mode = parse_mode(mode)
    _warn_if_webp_lacks(mode)
    images = _batch.decode("webp", _files(input), mode)
    return images if isinstance(input, list) else images[0]


@overload
def decode_gif(input: list[_Item]) -> list[torch.Tensor]: ...
@overload
def decode_gif(input: Source) -> torch.Tensor: ...
def decode_gif(input: Source | list[_Item]) -> _Images:
    """Decode GIF to RGB: (3, H, W) for one frame, (N, 3, H, W) for more."""
    images = _batch.decode("gif", _files(input), ImageReadMode.RGB)
    return images if isinstance(input, list) else images[0]


@overload
def decode_image(input: list[_Item], mode: _Mode = ..., apply_exif_orientation: bool = ...) -> list[torch.Tensor]: ...
@overload
def decode_image(input: Source, mode: _Mode = ..., apply_exif_orientation: bool = ...) -> torch.Tensor: ...
def decode_image(
    input: Source | list[_Item], mode: _Mode = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> _Images:
    """Decode with the decoder that each file's signature calls for."""
    files = _files(input)
    mode = parse_mode(mode)
    is_list = isinstance(input, list)
    groups: dict[Format, list[int]] = {}
    for position, file in enumerate(files):
        try:
            groups.setdefault(_format_of(file), []).append(position)
        except RuntimeError as error:
            raise RuntimeError(f"{error} (item {position} of the list)" if is_list else str(error)) from None
    if "webp" in groups:
        _warn_if_webp_lacks(mode)

    images: dict[int, torch.Tensor] = {}
    for format, positions in groups.items():
        group = [files[position] for position in positions]
        decoded = _batch.decode(format, group, mode, positions if is_list else None)
        if apply_exif_orientation and format in ("jpeg", "png"):
            decoded = list(map(upright, decoded, group))
        images.update(zip(positions, decoded, strict=True))
    return [images[position] for position in range(len(files))] if is_list else images[0]


def read_image(
    path: StrPath, mode: _Mode = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> torch.Tensor:
    """Decode the file at a path."""
    return decode_image(read_file(path), mode, apply_exif_orientation)


def _files(input: Source | list[_Item]) -> list[torch.Tensor]:
    if not isinstance(input, list):
        return [_encoded(input)]
    if not input:
        raise ValueError("The list of files must not be empty")
    return [_encoded(item) for item in input]


def _encoded(source: Source) -> torch.Tensor:
    if isinstance(source, torch.Tensor):
        if not source.is_cpu:
            raise ValueError(f"Encoded data must be on the CPU, not on {source.device}")
        return source
    if isinstance(source, Buffer):
        return as_tensor(source)
    if isinstance(source, str | os.PathLike):
        return read_file(source)
    raise ValueError(f"Encoded data must be a tensor, bytes or a path, not {type(source).__name__}")


def _warn_if_webp_lacks(mode: ImageReadMode) -> None:
    if mode in (ImageReadMode.GRAY, ImageReadMode.GRAY_ALPHA):
        warnings.warn(f"WebP has no {mode.name} mode; decoding as UNCHANGED", stacklevel=3)


def _format_of(file: torch.Tensor) -> Format:
    if file.dtype != torch.uint8:
        raise RuntimeError("Encoded data must have dtype uint8")
    if file.dim() != 1:
        raise RuntimeError("Encoded data must be one-dimensional")
    if file.numel() == 0:
        raise RuntimeError("Encoded data must not be empty")
    if not file.is_contiguous():
        raise RuntimeError("Encoded data must be contiguous")
    signature = bytes(file[:_SIGNATURE_SIZE].tolist())
    if signature.startswith(b"\xff\xd8\xff"):
        return "jpeg"
    if signature.startswith(b"\x89PNG"):
        return "png"
    if signature.startswith(b"GIF8"):
        return "gif"
    if signature.startswith(b"RIFF") and signature[8:] == b"WEBP":
        return "webp"
    raise RuntimeError(
        f"Unsupported image format: JPEG, PNG, WebP or GIF was expected, but it starts with {signature!r}"
    )
