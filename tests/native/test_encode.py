"""The encoders, read back by Pillow."""

from collections.abc import Callable

import kiln_image
import pytest
import torch
from samples import assert_pixels, opened, picture, planes_of, saved

ENCODERS = [kiln_image.encode_png, kiln_image.encode_jpeg]
Encoder = Callable[[torch.Tensor], torch.Tensor]


def read_back(file: torch.Tensor) -> torch.Tensor:
    return torch.tensor(planes_of(opened(file.numpy().tobytes())))


@pytest.mark.parametrize("level", [0, 6, 9])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_png_is_lossless(mode: str, level: int) -> None:
    pixels = planes_of(picture(mode))
    assert_pixels(read_back(kiln_image.encode_png(torch.tensor(pixels), level)), pixels)


def test_png_in_several_chunks() -> None:
    image = torch.randint(256, (3, 700, 700), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    file = kiln_image.encode_png(image, 1)
    assert file.numpy().tobytes().count(b"IDAT") > 1
    assert torch.equal(read_back(file), image)


def test_png_filters_make_it_as_small_as_pillows() -> None:
    image = picture("RGB", 200, 300)
    assert len(kiln_image.encode_png(torch.tensor(planes_of(image)))) < 1.05 * len(saved(image, "PNG"))


def test_png_level_is_used() -> None:
    image = torch.zeros(3, 64, 64, dtype=torch.uint8)
    assert len(kiln_image.encode_png(image, 0)) > image.numel() > 10 * len(kiln_image.encode_png(image, 9))


def test_png_takes_two_dimensions() -> None:
    pixels = planes_of(picture("L"))
    assert_pixels(read_back(kiln_image.encode_png(torch.tensor(pixels[0]))), pixels)


@pytest.mark.parametrize("quality", [1, 75, 100])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg_is_pillows(mode: str, quality: int) -> None:
    image = picture(mode, 200, 300)  # large enough for the output buffer to grow
    file = kiln_image.encode_jpeg(torch.tensor(planes_of(image)), quality)
    assert file.numpy().tobytes() == saved(image, "JPEG", quality=quality)


def test_jpeg_list() -> None:
    images = [picture("RGB"), picture("L")]
    files = kiln_image.encode_jpeg([torch.tensor(planes_of(image)) for image in images])
    assert [file.numpy().tobytes() for file in files] == [saved(image, "JPEG") for image in images]


@pytest.mark.parametrize("encode", ENCODERS)
def test_strides_do_not_matter(encode: Encoder) -> None:
    image = torch.tensor(planes_of(picture()))
    for view in (image.transpose(1, 2), image[:, 3::2, 1::3], image[:1].expand(3, -1, -1)):
        assert torch.equal(encode(view), encode(view.contiguous()))


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (torch.zeros(3, 4, 4), "uint8"),
        (torch.zeros(2, 4, 4, dtype=torch.uint8), "1 or 3 channels"),
        (torch.zeros(1, 3, 4, 4, dtype=torch.uint8), "three dimensions"),
        (torch.zeros(3, 0, 4, dtype=torch.uint8), "empty"),
        (torch.zeros(3, 4, 4, dtype=torch.uint8, device="meta"), "CPU"),
    ],
)
@pytest.mark.parametrize("encode", ENCODERS)
def test_bad_image(encode: Encoder, image: torch.Tensor, reason: str) -> None:
    with pytest.raises(RuntimeError, match=reason):
        encode(image)


def test_jpeg_too_wide_gives_the_codecs_reason() -> None:
    with pytest.raises(RuntimeError, match="Maximum supported image dimension"):
        kiln_image.encode_jpeg(torch.zeros(1, 1, 70000, dtype=torch.uint8))


@pytest.mark.parametrize("level", [-1, 10])
def test_bad_level(level: int) -> None:
    with pytest.raises(RuntimeError, match="0 to 9"):
        kiln_image.encode_png(torch.zeros(1, 1, 1, dtype=torch.uint8), level)


@pytest.mark.parametrize("quality", [0, 101])
def test_bad_quality(quality: int) -> None:
    with pytest.raises(ValueError, match="1 to 100"):
        kiln_image.encode_jpeg(torch.zeros(1, 1, 1, dtype=torch.uint8), quality)
