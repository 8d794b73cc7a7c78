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
from samples import assert_pixels, corpus, opened, picture, pixel_limit, planes_of, saved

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

    # As in torchvision, the weights have 15 bits, and only 16-bit samples are rounded.
    red, green = int(0.2989 * 2**15), int(0.587 * 2**15)
    weighted = np.tensordot([[red, green, 2**15 - red - green]], rgba[:3].astype(np.int64), 1) / 2**15
    gray = (weighted + (0.5 if rgba.dtype == np.uint16 else 0)).astype(rgba.dtype)
    assert_pixels(kiln_image.decode_png(file, "GRAY"), gray)
    assert_pixels(kiln_image.decode_png(file, "GRAY_ALPHA"), np.concatenate([gray, rgba[3:]]))


def chunk(kind: bytes, contents: bytes) -> bytes:
    return struct.pack(">I", len(contents)) + kind + contents + struct.pack(">I", zlib.crc32(kind + contents))


def header(width: int = 2, height: int = 1, depth: int = 8, colour_type: int = 0, methods: bytes = bytes(3)) -> bytes:
    return chunk(b"IHDR", struct.pack(">IIBB", width, height, depth, colour_type) + methods)


def data(rows: bytes = b"\0\0\1") -> bytes:
    return chunk(b"IDAT", zlib.compress(rows))


def file_of(*chunks: bytes) -> bytes:
    return png.signature + b"".join(chunks) + chunk(b"IEND", b"")


def damaged(whole: bytes) -> bytes:
    return whole[:-1] + bytes([whole[-1] ^ 1])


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


@pytest.mark.parametrize(("width", "height"), [(1, 40), (2, 3), (5, 16), (16, 17), (67, 35)])
@pytest.mark.parametrize(("colour_type", "depth"), [(0, 1), *itertools.product((0, 2, 4, 6), (8, 16))])
def test_any_mixture_of_filters(colour_type: int, depth: int, width: int, height: int) -> None:
    random = np.random.default_rng([colour_type, depth, width])
    row_size = -(-width * depth * {0: 1, 2: 3, 4: 2, 6: 4}[colour_type] // 8)
    for highest in (3, 256):  # Small differences make the ties that Paeth must break in order.
        rows = random.integers(highest, size=(height, 1 + row_size), dtype=np.uint8)
        rows[:, 0] = random.choice([0, 1, 2, 3, 4, 4], height)
        assert_right_in_every_mode(file_of(header(width, height, depth, colour_type), data(rows.tobytes())))


def test_paeth_for_every_three_neighbours() -> None:
    """Every second row holds all pairs of corner and above. The row below steps through the values on the left."""
    corner, above = (plane.ravel().astype(np.int16) for plane in np.mgrid[:256, :256])
    upper = np.stack([corner, above], axis=1).ravel()
    upper_left = np.pad(upper[:-1], (1, 0))
    for first in range(0, 256, 16):
        lower = np.arange(first, first + 16, dtype=np.int16)[:, None].repeat(len(upper), axis=1)
        left = np.pad(lower[:, :-1], ((0, 0), (1, 0)))
        to_left, to_above, to_corner = (abs(left + upper - upper_left - each) for each in (left, upper, upper_left))
        others = np.where(to_above <= to_corner, upper, upper_left)
        predicted = np.where((to_left <= to_above) & (to_left <= to_corner), left, others)
        rows = np.zeros((32, 1 + len(upper)), np.uint8)
        rows[::2, 1:], rows[1::2, 0], rows[1::2, 1:] = upper, 4, (lower - predicted) % 256
        file = file_of(header(len(upper), 32), chunk(b"IDAT", zlib.compress(rows.tobytes(), 0)))
        assert_pixels(kiln_image.decode_png(file)[0, 1::2], lower.astype(np.uint8))


STREAM = zlib.compress(b"\0\0\1")
INDEXED = header(colour_type=3)
PALETTE = chunk(b"PLTE", bytes([0, 0, 0, 1, 1, 1]))
ODD_FILES = {
    "a chunk for each byte": [header(), chunk(b"IDAT", b""), *(chunk(b"IDAT", bytes([byte])) for byte in STREAM)],
    "bytes after the stream": [header(), chunk(b"IDAT", STREAM + b"more")],
    "a row too many": [header(), data(b"\0\0\1" * 2)],
    "a damaged comment": [header(), damaged(chunk(b"tEXt", b"a\0b")), data()],
    "a palette for gray": [header(), chunk(b"PLTE", b"?"), data()],
    "a key of the wrong length": [header(), chunk(b"tRNS", bytes(6)), data()],
    "more alphas than colours": [INDEXED, PALETTE, chunk(b"tRNS", b"\xff\xff\0"), data()],
}


@pytest.mark.parametrize("name", ODD_FILES)
def test_harmless_oddities_are_accepted(name: str) -> None:
    assert kiln_image.decode_png(file_of(*ODD_FILES[name]), "GRAY_ALPHA").tolist() == [[[0, 1]], [[255, 255]]]


def test_an_index_past_the_palette_is_black() -> None:
    file = file_of(INDEXED, PALETTE, data(b"\0\1\xff"))
    assert kiln_image.decode_png(file, "RGBA")[:, 0].T.tolist() == [[1, 1, 1, 255], [0, 0, 0, 255]]


@pytest.mark.parametrize(
    ("chunks", "reason"),
    [
        ([data()], "first chunk is not IHDR"),
        ([chunk(b"IHDR", b"")], "IHDR: invalid length"),
        ([damaged(header()), data()], "IHDR: CRC error"),
        ([header(width=0), data()], "invalid width or height"),
        ([header(height=2**31), data()], "invalid width or height"),
        ([header(colour_type=1), data()], "invalid colour type 1"),
        ([header(depth=4, colour_type=2), data()], "invalid bit depth 4"),
        ([header(depth=16, colour_type=3), data()], "invalid bit depth 16"),
        ([header(methods=b"\1\0\0"), data()], "unknown compression"),
        ([header(methods=b"\0\1\0"), data()], "unknown filter method"),
        ([header(methods=b"\0\0\2"), data()], "unknown interlace"),
        ([header()], "no IDAT"),
        ([header(), chunk(b"NEWS", b""), data()], "NEWS: unexpected critical chunk"),
        ([header(), chunk(b"\xff\0ab", b""), data()], "invalid name"),
        ([header(), damaged(chunk(b"tRNS", bytes(2))), data()], "tRNS: CRC error"),
        ([INDEXED, data()], "palette is missing"),
        ([INDEXED, chunk(b"PLTE", bytes(4)), data()], "PLTE: invalid length"),
        ([INDEXED, PALETTE, PALETTE, data()], "two palettes"),
        ([header(), chunk(b"IDAT", b"no" + STREAM[2:])], "invalid zlib header"),
        ([header(), chunk(b"IDAT", STREAM[:2] + b"\xff" * 9)], "compressed data is invalid"),
        ([header(), chunk(b"IDAT", STREAM[:-1])], "truncated"),
        ([header(), chunk(b"IDAT", damaged(STREAM))], "Adler-32"),
        ([header(), data(b"\0\0")], "not enough image data"),
        ([header(), data(bytes(10**6))], "too much image data"),
        ([header(), data(b"\5\0\0")], "invalid filter type 5"),
        ([header(height=20), data(b"\4\0\0" * 19 + b"\xff\0\0")], "invalid filter type 255"),
        ([header(2**31 - 1, 2**31 - 1, 16, 6), data()], "more than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed(chunks: list[bytes], reason: str) -> None:
    with pytest.raises(RuntimeError, match=reason):
        kiln_image.decode_png(file_of(*chunks))


def test_a_size_that_the_data_cannot_fill_is_refused_before_allocating() -> None:
    with pixel_limit(2**56), pytest.raises(RuntimeError, match="not enough image data"):
        kiln_image.decode_png(file_of(header(2**28, 2**28, 16, 6), data()))


def test_the_best_compression_is_not_mistaken_for_that() -> None:
    file = file_of(header(4095, 4096), chunk(b"IDAT", zlib.compress(bytes(2**24), 9)))
    assert not kiln_image.decode_png(file).any()
