"""JPEG on devices other than the CPU. The result is on the device that was asked for, or the call raises."""

import os
from collections.abc import Sequence

import torch

from . import _batch
from ._libraries import build_info, ops
from ._limit import get_max_pixels
from ._modes import ImageReadMode
from ._threads import gpu_threads


def decode_jpegs(files: list[torch.Tensor], mode: ImageReadMode, device: torch.device) -> list[torch.Tensor]:
    """Files that the device's codec leaves, and all of them for xpu, are decoded on the CPU and copied over."""
    if device.type == "xpu":
        _require_gpu("decode", device, torch.xpu.is_available(), "Intel")
        _require_index(device, torch.xpu.device_count())
        return _decode_on_the_cpu(files, range(len(files)), mode, device)
    if device.type != "cuda":
        raise RuntimeError(f"Cannot decode on {device}: the device must be cpu, cuda or xpu")

    _require_codec("decode", device)
    current: int = torch.cuda.current_device()  # This also starts torch's allocator.
    index = current if device.index is None else device.index
    if index != current:
        _require_index(device, torch.cuda.device_count())
    check_scans = os.environ.get("KILN_IMAGE_CHECK_SCANS") != "0"
    options = (mode.value, get_max_pixels(), index, check_scans, gpu_threads())
    images: list[torch.Tensor] = ops.decode_jpegs_cuda(files, *options)
    if left := [position for position, image in enumerate(images) if not image.numel()]:
        for position, image in zip(left, _decode_on_the_cpu(files, left, mode, device), strict=True):
            images[position] = image
    return images


def encode_jpegs(images: list[torch.Tensor], quality: int) -> list[torch.Tensor]:
    """Each file is on its image's device."""
    devices = {image.device for image in images}
    if len(devices) > 1:
        raise RuntimeError(f"The images must be on one device, not on {' and '.join(sorted(map(str, devices)))}")
    (device,) = devices
    if device.type != "cuda" or build_info().rocjpeg:
        raise RuntimeError(f"Cannot encode on {device}: only NVIDIA GPUs can; move the images to the CPU")
    _require_codec("encode", device)
    files = [ops.encode_jpeg_cuda(image.contiguous(), quality) for image in images]
    return [
        file if file.numel() else ops.encode_jpeg(image.cpu(), quality).to(device)
        for image, file in zip(images, files, strict=True)
    ]


def _decode_on_the_cpu(
    files: list[torch.Tensor], positions: Sequence[int], mode: ImageReadMode, device: torch.device
) -> list[torch.Tensor]:
    images = _batch.decode("jpeg", [files[i] for i in positions], mode, positions if len(files) > 1 else None)
    return [image.to(device).contiguous() for image in images]


def _require_codec(verb: str, device: torch.device) -> None:
    if build_info().nvjpeg:
        _require_gpu(verb, device, torch.version.cuda is not None and torch.cuda.is_available(), "NVIDIA")
    elif build_info().rocjpeg:
        _require_gpu(verb, device, torch.version.hip is not None and torch.cuda.is_available(), "AMD")
    else:
        raise RuntimeError(
            f"Cannot {verb} on {device}: this kiln_image was built without nvJPEG or rocJPEG; "
            "install a CUDA or ROCm wheel"
        )


def _require_gpu(verb: str, device: torch.device, found: bool, maker: str) -> None:
    if not found:
        raise RuntimeError(f"Cannot {verb} on {device}: torch {torch.__version__} finds no {maker} GPU")


def _require_index(device: torch.device, count: int) -> None:
    if device.index is not None and device.index >= count:
        raise RuntimeError(f"Cannot decode on {device}: the last device is {device.type}:{count - 1}")
