"""What holds for all four decoders: layout, bad input, the pixel limit and threads."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kiln_image
import pytest
import torch
from samples import FORMATS, HEIGHT, WIDTH, assert_pixels, opened, picture, pixel_limit, planes_of, saved, tensor_of

DECODERS = {name: getattr(kiln_image, f"decode_{name.lower()}") for name in FORMATS}
every_format = pytest.mark.parametrize("format", FORMATS)


@every_format
def test_signature_picks_the_decoder_and_pixels_stay_interleaved(format: str) -> None:
    file = saved(picture(), format)
    image = kiln_image.decode_image(tensor_of(b"offset" + file)[6:])
    assert_pixels(image, planes_of(opened(file).convert("RGB")))
    assert image.stride() == (1, 3 * WIDTH, 3)


def test_unknown_format() -> None:
    with pytest.raises(RuntimeError, match="Unsupported image format"):
        kiln_image.decode_image(saved(picture(), "BMP"))


def test_modes_by_member_and_by_name() -> None:
    file = saved(picture(), "PNG")
    modes = [*kiln_image.ImageReadMode, "rgba", "Gray"]
    assert [len(kiln_image.decode_image(file, mode)) for mode in modes] == [3, 1, 2, 3, 4, 4, 1]
    with pytest.raises(KeyError):
        kiln_image.decode_image(file, "sepia")
    with pytest.raises(TypeError):
        kiln_image.decode_image(file, 3)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (torch.zeros(0, dtype=torch.uint8), "empty"),
        (torch.zeros(40), "uint8"),
        (torch.zeros(2, 20, dtype=torch.uint8), "one-dimensional"),
        (torch.zeros(40, dtype=torch.uint8)[::2], "contiguous"),
        (b"This is no image of any kind at all.", "Cannot decode|Unsupported"),
    ],
)
@pytest.mark.parametrize("name", [*FORMATS, "IMAGE"])
def test_bad_data(name: str, data: torch.Tensor | bytes, reason: str) -> None:
    with pytest.raises(RuntimeError, match=reason):
        getattr(kiln_image, f"decode_{name.lower()}")(data)


@every_format
def test_a_file_cut_anywhere_is_refused(format: str) -> None:
    file = saved(picture(height=9, width=11), format)
    needed = len(file) - {"PNG": 12}.get(format, 0)  # IEND holds no pixels
    for length in range(1, needed):
        with pytest.raises(RuntimeError, match="Cannot decode"):
            DECODERS[format](file[:length])


@every_format
def test_a_damaged_byte_raises_or_gives_the_same_pixels_twice(format: str) -> None:
    file = saved(picture(height=9, width=11), format)
    refused = 0
    with pixel_limit(10_000):
        for position in range(len(file)):
            damaged = bytearray(file)
            damaged[position] ^= 0xFF
            try:
                image = DECODERS[format](damaged)
            except RuntimeError:
                refused += 1
            else:
                assert torch.equal(image, DECODERS[format](damaged))
    assert refused > 10


@every_format
def test_pixel_limit(format: str) -> None:
    file = saved(picture(), format)
    with pixel_limit(HEIGHT * WIDTH):
        assert DECODERS[format](file).shape == (3, HEIGHT, WIDTH)
    with pixel_limit(HEIGHT * WIDTH - 1), pytest.raises(RuntimeError, match=f"{WIDTH}x{HEIGHT} pixels"):
        DECODERS[format](file)


def test_pixel_limit_counts_every_frame() -> None:
    file = saved(picture(), "GIF", save_all=True, append_images=[picture().rotate(180)])
    with pixel_limit(2 * HEIGHT * WIDTH - 1), pytest.raises(RuntimeError, match="2 frames"):
        kiln_image.decode_gif(file)


@pytest.mark.parametrize("limit", [0, 2**63])
def test_bad_pixel_limit(limit: int) -> None:
    with pytest.raises(ValueError, match="pixel limit"):
        kiln_image.set_max_pixels(limit)


def test_threads() -> None:
    files = [saved(picture(height=200, width=300), format) for format in FORMATS]
    expected = [planes_of(opened(file).convert("RGB")) for file in files]
    with ThreadPoolExecutor(4) as pool:
        for image, pixels in zip(pool.map(kiln_image.decode_image, files * 10), expected * 10, strict=True):
            assert_pixels(image, pixels)


@every_format
def test_any_kind_of_source(format: str, tmp_path: Path) -> None:
    file, path = saved(picture(), format), tmp_path / "image"
    path.write_bytes(file)
    for source in (file, bytearray(file), memoryview(file), path, str(path)):
        assert torch.equal(DECODERS[format](source), DECODERS[format](tensor_of(file)))
