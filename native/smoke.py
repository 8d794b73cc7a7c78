"""Proves an installed kiln-image wheel against Pillow. Every check runs, whichever of the others fail.

WHEELKILN_BACKEND names the backend that the wheel was built for; WHEELKILN_DEVICE names a GPU that can be used.
"""

# ruff: noqa: PT009, PT027

import io
import os
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

# The package's sources lie beside this script, and would hide the installed wheel.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]

import kiln_image  # noqa: E402

BACKEND = os.environ.get("WHEELKILN_BACKEND")
DEVICE = os.environ.get("WHEELKILN_DEVICE", "")

# Odd and unequal, so that swapped axes and padded rows show.
HEIGHT, WIDTH = 75, 101


def picture(mode: str = "RGB") -> Image.Image:
    """A different gradient in each channel, with fine texture."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    texture = (x * 7 + y * 13) % 8
    planes = [2 * x + texture, 3 * y + texture, 240 - x - y + texture, 255 - x]
    return Image.fromarray(np.dstack(planes).astype(np.uint8)).convert(mode)


def saved(image: Image.Image, format: str, **options: Any) -> torch.Tensor:
    file = io.BytesIO()
    image.save(file, format, **options)
    return torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)


def planes_of(image: Image.Image) -> NDArray[np.uint8]:
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def decoded_by_pillow(file: torch.Tensor, mode: str = "RGB", frame: int = 0) -> NDArray[np.uint8]:
    with Image.open(io.BytesIO(file.numpy().tobytes())) as image:
        image.seek(frame)
        return planes_of(image.convert(mode))


class Check(unittest.TestCase):
    def assert_pixels(self, image: torch.Tensor, expected: NDArray[np.uint8], tolerance: int = 0) -> None:
        self.assertEqual(image.dtype, torch.uint8)
        self.assertEqual(tuple(image.shape), expected.shape, "wrong shape")
        error = int(np.abs(image.numpy().astype(int) - expected).max())
        self.assertLessEqual(error, tolerance, "wrong pixels")


class Pixels(Check):
    def test_png(self) -> None:
        file = saved(picture("RGBA"), "PNG")
        self.assert_pixels(kiln_image.decode_png(file), decoded_by_pillow(file, "RGBA"))

    def test_palette_png(self) -> None:
        file = saved(picture().quantize(16), "PNG")
        self.assert_pixels(kiln_image.decode_png(file, "RGBA"), decoded_by_pillow(file, "RGBA"))

    def test_jpeg(self) -> None:
        file = saved(picture(), "JPEG", quality=90)
        self.assert_pixels(kiln_image.decode_jpeg(file), decoded_by_pillow(file))

    def test_lossless_webp(self) -> None:
        file = saved(picture("RGBA"), "WEBP", lossless=True)
        self.assert_pixels(kiln_image.decode_webp(file), decoded_by_pillow(file, "RGBA"))

    def test_lossy_webp(self) -> None:
        file = saved(picture(), "WEBP", quality=80)
        self.assert_pixels(kiln_image.decode_webp(file), decoded_by_pillow(file))

    def test_gif(self) -> None:
        file = saved(picture(), "GIF")
        self.assert_pixels(kiln_image.decode_gif(file), decoded_by_pillow(file))

    def test_animated_gif(self) -> None:
        file = saved(picture(), "GIF", save_all=True, append_images=[picture().rotate(180)])
        frames = np.stack([decoded_by_pillow(file, frame=frame) for frame in range(2)])
        self.assert_pixels(kiln_image.decode_gif(file), frames)


class Layout(Check):
    def assert_permuted(self, format: str) -> None:
        image = kiln_image.decode_image(saved(picture(), format))
        self.assertEqual(tuple(image.shape), (3, HEIGHT, WIDTH), "wrong shape")
        self.assertEqual(image.stride(), (1, 3 * WIDTH, 3), "wrong strides")

    def test_png(self) -> None:
        self.assert_permuted("PNG")

    def test_jpeg(self) -> None:
        self.assert_permuted("JPEG")

    def test_webp(self) -> None:
        self.assert_permuted("WEBP")

    def test_gif(self) -> None:
        self.assert_permuted("GIF")


class RoundTrip(Check):
    def test_png_through_a_file(self) -> None:
        pixels = planes_of(picture())
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "round trip.png")
            kiln_image.write_png(torch.tensor(pixels), path)
            np.testing.assert_array_equal(decoded_by_pillow(kiln_image.read_file(path)), pixels)
            self.assert_pixels(kiln_image.decode_image(path), pixels)

    def test_jpeg(self) -> None:
        pixels = planes_of(picture())
        file = kiln_image.encode_jpeg(torch.tensor(pixels), quality=95)
        self.assert_pixels(kiln_image.decode_jpeg(file), decoded_by_pillow(file))
        self.assert_pixels(kiln_image.decode_jpeg(file), pixels, tolerance=12)


class CorruptFile(Check):
    def assert_refuses_half(self, format: str, reason: str) -> None:
        file = saved(picture(), format)
        with self.assertRaisesRegex(RuntimeError, reason):
            kiln_image.decode_image(file[: len(file) // 2])

    def test_png(self) -> None:
        self.assert_refuses_half("PNG", "PNG: the file is truncated")

    def test_png_checksum(self) -> None:
        file = saved(picture(), "PNG")
        file[-13] ^= 0xFF  # the last byte before IEND
        with self.assertRaisesRegex(RuntimeError, "CRC error"):
            kiln_image.decode_png(file)

    def test_jpeg(self) -> None:
        self.assert_refuses_half("JPEG", "Premature end of JPEG file")

    def test_webp(self) -> None:
        self.assert_refuses_half("WEBP", "WebP: not enough data")

    def test_gif(self) -> None:
        self.assert_refuses_half("GIF", "GIF: the file is truncated")


class Device(Check):
    @unittest.skipUnless(BACKEND, "WHEELKILN_BACKEND is not set")
    def test_the_wheel_has_its_backends_codec_and_no_other(self) -> None:
        is_cuda, is_rocm = str(BACKEND).startswith("cu"), str(BACKEND).startswith("rocm")
        self.assertEqual(kiln_image.build_info().nvjpeg, is_cuda, "wrong nvJPEG support")
        self.assertEqual(kiln_image.build_info().rocjpeg, is_rocm, "wrong rocJPEG support")
        self.assertEqual(hasattr(torch.ops.kiln_image, "decode_jpegs_cuda"), is_cuda or is_rocm, "wrong GPU decoder")
        self.assertEqual(hasattr(torch.ops.kiln_image, "encode_jpeg_cuda"), is_cuda, "wrong GPU encoder")

    @unittest.skipUnless(DEVICE, "no GPU")
    def test_agrees_with_the_cpu(self) -> None:
        files = [saved(picture(), "JPEG", quality=90, progressive=progressive) for progressive in (False, True)]
        colour_tolerance = 32 if kiln_image.build_info().rocjpeg else 4  # rocJPEG converts colours by BT.709
        for mode, tolerance in (("GRAY", 2), ("RGB", colour_tolerance)):
            for file, image in zip(files, kiln_image.decode_jpeg(files, mode, DEVICE), strict=True):
                self.assertEqual(image.device, file.to(DEVICE).device)
                self.assert_pixels(image.cpu(), kiln_image.decode_jpeg(file, mode).numpy(), tolerance)

    @unittest.skipUnless(DEVICE == "cuda", "no GPU with a codec")
    def test_does_not_leave_an_ordinary_file_to_the_cpu(self) -> None:
        files = [saved(picture(), "JPEG")]
        (image,) = torch.ops.kiln_image.decode_jpegs_cuda(files, 0, HEIGHT * WIDTH, torch.cuda.current_device(), True)
        self.assertEqual(tuple(image.shape), (3, HEIGHT, WIDTH), "the GPU's codec refused the file")

    @unittest.skipUnless(DEVICE == "cuda" and kiln_image.build_info().nvjpeg, "nothing to encode on")
    def test_encodes(self) -> None:
        pixels = planes_of(picture())
        file = kiln_image.encode_jpeg(torch.tensor(pixels, device=DEVICE), quality=95)
        self.assert_pixels(kiln_image.decode_jpeg(file.cpu()), pixels, tolerance=12)


if __name__ == "__main__":
    unittest.main(verbosity=2)
