"""EXIF orientation, against Pillow."""

from pathlib import Path

import kiln_image
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from samples import assert_pixels, corpus, opened, picture, planes_of, saved


def exif_block(orientation: int, endian: str = ">") -> bytes:
    exif = Image.Exif()
    exif.endian = endian
    exif[ExifTags.Base.Make] = "a tag that comes first"
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def assert_upright(file: bytes) -> None:
    expected = planes_of(ImageOps.exif_transpose(opened(file)))
    assert_pixels(kiln_image.decode_image(file, apply_exif_orientation=True), expected)


@pytest.mark.parametrize("endian", ["<", ">"])
@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_applied_only_when_asked(format: str, orientation: int, endian: str) -> None:
    file = saved(picture(), format, exif=exif_block(orientation, endian))
    assert_upright(file)
    assert_pixels(kiln_image.decode_image(file), planes_of(opened(file)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_sixteen_bits(orientation: int) -> None:
    image = Image.fromarray(np.arange(0, 60000, 5000, dtype=np.uint16).reshape(3, 4))
    assert_upright(saved(image, "PNG", exif=exif_block(orientation)))


@pytest.mark.parametrize("block", [b"", b"Exif\0\0", b"Exif\0\0MM\0*\xff\xff\xff\xff", exif_block(6)[:30]])
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_missing_or_damaged_metadata_is_ignored(format: str, block: bytes) -> None:
    image = kiln_image.decode_image(saved(picture(), format, exif=block), apply_exif_orientation=True)
    assert_pixels(image, planes_of(opened(saved(picture(), format))))


@pytest.mark.parametrize("path", corpus("exif/*.jpg", "pngsuite/exif*.png"))
def test_corpus(path: Path) -> None:
    assert_upright(path.read_bytes())
