"""What the tests of the GPU codecs share."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import kiln_image
import pytest
import torch
from samples import picture, saved, tensor_of


@dataclass(frozen=True)
class Tolerance:
    """How far pixels may be from the CPU decoder's."""

    mean: float
    largest: int


# All decoders round differently. rocJPEG also repeats chroma samples, and converts them by BT.709, not JPEG's BT.601.
GRAY_TOLERANCE = Tolerance(mean=0.5, largest=2)
COLOUR_TOLERANCES = {"nvjpeg": Tolerance(mean=0.5, largest=4), "rocjpeg": Tolerance(mean=8, largest=64)}

CODEC = next((name for name in COLOUR_TOLERANCES if getattr(kiln_image.build_info(), name)), None)
HAS_GPU = CODEC is not None and torch.cuda.is_available()

needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU and a wheel for it")
needs_nvjpeg = pytest.mark.skipif(not HAS_GPU or CODEC != "nvjpeg", reason="needs a GPU and nvJPEG")


def jpeg(mode: str = "RGB", height: int = 201, width: int = 303, quality: int = 90, **options: object) -> bytes:
    return saved(picture(mode, height, width), "JPEG", quality=quality, **options)


def with_sampling(across: int, down: int, mcus: int = 9) -> bytes:
    """A baseline file whose luma has sampling factors that Pillow cannot write. Its blocks are flat, and all differ."""

    def segment(marker: int, body: bytes) -> bytes:
        return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2, "big") + body

    # A block is the DC code, one bit for a step of 1 or -1, and the code for its end.
    steps = "".join(f"0{int(block % 7 < 3 + block // 97 % 2)}0" for block in range(mcus * mcus * (across * down + 2)))
    steps += "1" * (-len(steps) % 8)
    size = (8 * down * mcus).to_bytes(2, "big") + (8 * across * mcus).to_bytes(2, "big")
    return b"".join(
        [
            b"\xff\xd8",
            segment(0xDB, bytes([0] + [16] * 64)),
            segment(0xC0, b"\x08" + size + bytes([3, 1, across << 4 | down, 0, 2, 0x11, 0, 3, 0x11, 0])),
            segment(0xC4, bytes([0x00, 1, *[0] * 15, 1, 0x10, 1, *[0] * 15, 0])),
            segment(0xDA, bytes([3, 1, 0, 2, 0, 3, 0, 0, 63, 0])),
            int(steps, 2).to_bytes(len(steps) // 8, "big"),
            b"\xff\xd9",
        ]
    )


def decoded_by_the_gpu(files: list[bytes], mode: str = "UNCHANGED") -> list[bool]:
    """Which files the codec takes. The others are left to the CPU."""
    options = (kiln_image.ImageReadMode[mode].value, kiln_image.get_max_pixels(), torch.cuda.current_device(), True)
    return [image.numel() > 0 for image in torch.ops.kiln_image.decode_jpegs_cuda([*map(tensor_of, files)], *options)]


def own_threads() -> int:
    """How many threads the decoder keeps in this process. Only on Linux."""
    count = 0
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # It has just ended.
            count += (thread / "comm").read_text() == "kiln_image\n"
    return count


def assert_close(image: torch.Tensor, expected: torch.Tensor, name: object = "") -> None:
    assert (image.shape, image.dtype, image.device) == (expected.shape, expected.dtype, expected.to("cuda").device)
    tolerance = GRAY_TOLERANCE if len(expected) == 1 else COLOUR_TOLERANCES[CODEC]
    errors = (image.cpu().float() - expected).abs()
    found = f"{name}: the mean error is {errors.mean():.2f} and the largest {errors.max():.0f}"
    assert errors.mean() <= tolerance.mean, found
    assert errors.max() <= tolerance.largest, found


def assert_like_the_cpu(images: list[torch.Tensor], files: list[bytes], mode: str = "UNCHANGED") -> None:
    for position, (image, expected) in enumerate(zip(images, kiln_image.decode_jpeg(files, mode), strict=True)):
        assert_close(image, expected, f"file {position}")
