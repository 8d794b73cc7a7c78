"""Moves bytes between files and tensors. Python does the I/O, so every path that it can open works."""

import os
from pathlib import Path

import torch

StrPath = str | os.PathLike[str]
Buffer = bytes | bytearray | memoryview


def as_tensor(data: Buffer) -> torch.Tensor:
    """Copy bytes into a one-dimensional uint8 tensor."""
    buffer = bytearray(data)
    if not buffer:
        raise RuntimeError("Encoded data must not be empty")
    return torch.frombuffer(buffer, dtype=torch.uint8)


def read_file(path: StrPath) -> torch.Tensor:
    """Return the contents of a file as a one-dimensional uint8 tensor. A missing or empty file is a RuntimeError."""
    try:
        contents = Path(path).read_bytes()
    except OSError as error:
        raise RuntimeError(f"Cannot read the file: {error}") from error
    if not contents:
        raise RuntimeError(f"The file is empty: {os.fspath(path)!r}")
    return as_tensor(contents)


def write_file(filename: StrPath, data: torch.Tensor) -> torch.Tensor:
    """Write a one-dimensional uint8 CPU tensor, of any stride, to a file, and return it."""
    if data.dtype != torch.uint8 or data.dim() != 1 or not data.is_cpu:
        found = f"{data.dtype} {tuple(data.shape)} on {data.device}"
        raise RuntimeError(f"The data must be a one-dimensional uint8 CPU tensor, not {found}")
    contents = bytearray(data.numel())
    if contents:
        torch.frombuffer(contents, dtype=torch.uint8).copy_(data)
    try:
        Path(filename).write_bytes(contents)
    except OSError as error:
        raise RuntimeError(f"Cannot write the file: {error}") from error
    return data
