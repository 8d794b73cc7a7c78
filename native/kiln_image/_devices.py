"""JPEG decoding on NVIDIA GPUs."""

import torch

from ._libraries import build_info, ops
from ._limit import get_max_pixels
from ._modes import ImageReadMode


def decode_jpegs(files: list[torch.Tensor], mode: ImageReadMode, device: torch.device) -> list[torch.Tensor]:
    """Decode with nvJPEG. A file that it does not take is decoded on the CPU and copied over."""
    if device.type != "cuda":
        raise RuntimeError(f"Cannot decode on {device}: the device must be cpu or cuda")
    index = _usable_index(device)
    limit = get_max_pixels()
    images = ops.decode_jpegs_cuda(files, mode.value, limit, index)
    return [
        image if image.numel() else ops.decode_jpeg(file, mode.value, limit).contiguous().to(device)
        for file, image in zip(files, images, strict=True)
    ]


def encode_jpegs(images: list[torch.Tensor], quality: int) -> list[torch.Tensor]:
    raise RuntimeError(f"Cannot encode on {images[0].device}: move the images to the CPU")


def _usable_index(device: torch.device) -> int:
    if not build_info().nvjpeg:
        raise RuntimeError(f"Cannot decode on {device}: this kiln_image was built without nvJPEG; install a CUDA wheel")
    if torch.version.cuda is None or not torch.cuda.is_available():
        raise RuntimeError(f"Cannot decode on {device}: torch {torch.__version__} finds no NVIDIA GPU")
    current: int = torch.cuda.current_device()  # This also starts torch's CUDA allocator.
    index: int = current if device.index is None else device.index
    if index >= torch.cuda.device_count():
        raise RuntimeError(f"Cannot decode on {device}: the last device is cuda:{torch.cuda.device_count() - 1}")
    return index
