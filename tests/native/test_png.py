"""PNG decoding, against pypng's raw samples."""

import io
import itertools
import struct
import zlib
from pathlib import Path

import kiln_image
import numpy as np
import png
import pytest
from samples import assert_pixels, corpus, opened, picture, planes_of, saved

KINDS = [
    *(("gray", depth, transparent) for depth in (1, 2, 4, 8, 16) for transparent in (False, True)),
    *(("palette", depth, transparent) for depth in (1, 2, 4, 8) for transparent in (False, True)),
    *(("rgb", depth, transparent) for depth in (8, 16) for transparent in (False, True)),
    *((colours, depth, False) for colours in ("gray-alpha", "rgb-alpha") for depth in (8, 16)),
]


def generated(colours: str, depth: int, transparent: bool, interlace: bool) -> bytes:
    height, width = 11, 13
    channels = {"gray": 1, "palette": 1, "gray-alpha": 2, "rgb": 3, "rgb-alpha": 4}[colours]
    random = np.random.default_rng(depth)
    samples = random.integers(2**depth, size=(height, width * channels)).tolist()
    if colours == "palette":
        options = {"palette": random.integers(256, size=(2**depth, 4 if transparent else 3)).tolist()}
    else:
        options = {"greyscale": "gray" in colours, "alpha": "alpha" in colours}
        if transparent:
            options["transparent"] = tuple(samples[0][:channels])
    file = io.BytesIO()
    png.Writer(width, height, bitdepth=depth, interlace=interlace, gamma=0.45, **options).write(file, samples)
    return file.getvalue()


def stored_and_rgba(file: bytes) -> tuple[np.ndarray, np.ndarray]:
    """What the specification makes of the raw samples, channels first."""
    reader = png.Reader(bytes=file)
    width, height, rows, info = reader.read()
    raw = np.array([list(row) for row in rows]).reshape(height, width, -1)
    dtype = np.uint16 if info["bitdepth"] == 16 else np.uint8
    opaque = np.iinfo(dtype).max
    if reader.colormap:
        stored = raw
        rgba = np.array([(*entry, opaque)[:4] for entry in info["palette"]])[raw[..., 0]]
    else:
        stored = raw * (opaque // (2 ** info["bitdepth"] - 1))
        if info["alpha"]:
            alpha = stored[..., -1]
        else:
            alpha = np.where((raw == info.get("transparent", -1)).all(axis=2), 0, opaque)
        rgba = np.dstack([stored[..., [0, 0, 0] if info["greyscale"] else [0, 1, 2]], alpha])
    return stored.astype(dtype).transpose(2, 0, 1), rgba.astype(dtype).transpose(2, 0, 1)


def assert_right_in_every_mode(file: bytes) -> None:
    stored, rgba = stored_and_rgba(file)
    assert_pixels(kiln_image.decode_png(file), stored)
    assert_pixels(kiln_image.decode_png(file, "RGBA"), rgba)
    assert_pixels(kiln_image.decode_png(file, "RGB"), rgba[:3])

    gray = np.tensordot([[0.2989, 0.587, 0.1141]], rgba[:3], 1).round().astype(rgba.dtype)
    # libpng's weights have 15 bits. Pixels that are gray already must not change at all.
    tolerance = 0 if (rgba[:3] == rgba[0]).all() else 1 if rgba.dtype == np.uint8 else 4
    gray_alpha = kiln_image.decode_png(file, "GRAY_ALPHA")
    assert_pixels(kiln_image.decode_png(file, "GRAY"), gray, tolerance)
    assert_pixels(gray_alpha[:1], gray, tolerance)
    assert_pixels(gray_alpha[1:], rgba[3:])


def chunk(kind: bytes, contents: bytes) -> bytes:
    return struct.pack(">I", len(contents)) + kind + contents + struct.pack(">I", zlib.crc32(kind + contents))


@pytest.mark.parametrize(("kind", "interlace"), list(itertools.product(KINDS, (False, True))), ids=str)
def test_every_kind_in_every_mode(kind: tuple[str, int, bool], interlace: bool) -> None:
    assert_right_in_every_mode(generated(*kind, interlace))


@pytest.mark.parametrize("path", corpus("pngsuite/[!x]*.png"))
def test_pngsuite_in_every_mode(path: Path) -> None:
    assert_right_in_every_mode(path.read_bytes())


@pytest.mark.parametrize("path", corpus("pngsuite/x*.png"))
def test_pngsuite_corrupt_files_are_refused(path: Path) -> None:
    with pytest.raises(RuntimeError, match=r"Cannot decode PNG: \w"):
        kiln_image.decode_png(path.read_bytes())


def test_bad_checksum_raises_and_prints_nothing(capfd: pytest.CaptureFixture[str]) -> None:
    file = bytearray(saved(picture(), "PNG"))
    file[-13] ^= 1
    with pytest.raises(RuntimeError, match="IDAT: CRC error"):
        kiln_image.decode_png(file)
    assert capfd.readouterr().err == ""


def test_missing_end_chunk_is_accepted() -> None:
    assert_pixels(kiln_image.decode_png(saved(picture(), "PNG")[:-12]), planes_of(picture()))


def test_animation_gives_its_first_image() -> None:
    file = saved(picture(), "PNG", save_all=True, append_images=[picture().rotate(180)])
    assert_pixels(kiln_image.decode_png(file), planes_of(opened(file)))


def test_a_side_may_pass_a_million_pixels() -> None:
    image = picture("L", height=1, width=1_000_001)
    assert_pixels(kiln_image.decode_png(saved(image, "PNG")), planes_of(image))


def test_largest_possible_header_is_refused_before_allocating() -> None:
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 2**31 - 1, 2**31 - 1, 16, 6, 0, 0, 0))
    with pytest.raises(RuntimeError, match="more than the limit"):
        kiln_image.decode_png(png.signature + header + chunk(b"IDAT", zlib.compress(b"\0")))
