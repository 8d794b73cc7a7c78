"""GIF decoding, against Pillow, frames worked out from the specification, and a test suite's own frames."""

import configparser
import struct
from pathlib import Path

import kiln_image
import numpy as np
import pytest
from PIL import Image, ImageSequence
from samples import HEIGHT, WIDTH, assert_pixels, corpus, opened, picture, planes_of, saved

# Letters stand for pixels. The dot is the background, and the dash is the transparent index.
PALETTE = {"r": (255, 0, 0), "g": (0, 255, 0), ".": (9, 9, 9), "-": (1, 2, 3)}
UNSPECIFIED, KEEP, RESTORE_BACKGROUND, RESTORE_PREVIOUS = range(4)
CLEAR, END = 128, 129


def frame(row: str, left: int = 0, top: int = 0, disposal: int = KEEP, codes: list[int] | None = None) -> bytes:
    """A frame one pixel high. With seven bits to a literal, each LZW code is one byte."""
    if codes is None:
        codes = [CLEAR, *map(list(PALETTE).index, row), END]
    control = b"\x21\xf9\x04" + struct.pack("<BHBB", disposal << 2 | 1, 0, list(PALETTE).index("-"), 0)
    return control + b"," + struct.pack("<4HB", left, top, len(row), 1, 0) + bytes([7, len(codes), *codes, 0])


def gif(width: int, *frames: bytes) -> bytes:
    screen = struct.pack("<HHBBB", width, 1, 0x81, list(PALETTE).index("."), 0)
    return b"GIF89a" + screen + b"".join(map(bytes, PALETTE.values())) + b"".join(frames) + b";"


def assert_frames(file: bytes, *rows: str) -> None:
    frames = np.array([[[PALETTE[pixel] for pixel in row]] for row in rows], np.uint8).transpose(0, 3, 1, 2)
    assert_pixels(kiln_image.decode_gif(file), frames if len(rows) > 1 else frames[0])


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("colours", [2, 4, 32, 256])
def test_noise_that_fills_the_code_table(colours: int, interlace: bool) -> None:
    random = np.random.default_rng(colours)
    image = Image.fromarray(random.integers(colours, size=(251, 301), dtype=np.uint8))
    image.putpalette(random.bytes(3 * colours))
    assert_pixels(kiln_image.decode_gif(saved(image, "GIF", interlace=interlace)), planes_of(image.convert("RGB")))


def test_animation_and_its_layout() -> None:
    file = saved(picture(), "GIF", save_all=True, append_images=[picture().rotate(angle) for angle in (20, 180)])
    frames = kiln_image.decode_gif(file)
    assert_pixels(frames, np.stack([planes_of(each.convert("RGB")) for each in ImageSequence.Iterator(opened(file))]))
    assert frames.stride() == (3 * HEIGHT * WIDTH, 1, 3 * WIDTH, 3)


@pytest.mark.parametrize(
    ("disposal", "last"),
    [(UNSPECIFIED, "rggg"), (KEEP, "rggg"), (RESTORE_BACKGROUND, "r..g"), (RESTORE_PREVIOUS, "rrrg")],
)
def test_disposal(disposal: int, last: str) -> None:
    file = gif(4, frame("rrrr"), frame("gg", left=1, disposal=disposal), frame("-g", left=2))
    assert_frames(file, "rrrr", "rggr", last)


def test_restoring_the_first_frame_empties_the_canvas() -> None:
    assert_frames(gif(2, frame("rr", disposal=RESTORE_PREVIOUS), frame("g")), "rr", "g.")


def test_the_first_frame_widens_a_small_screen() -> None:
    assert_frames(gif(1, frame("rg", left=1)), ".rg")


def test_later_frames_are_clipped() -> None:
    overhanging = frame("ggg", left=1, disposal=RESTORE_BACKGROUND)
    file = gif(2, frame("rr"), overhanging, frame("g", left=9), frame("g", top=1))
    assert_frames(file, "rr", "rg", "r.", "r.")


def test_a_code_may_name_the_entry_that_it_defines() -> None:
    assert_frames(gif(3, frame("ggg", codes=[CLEAR, 1, END + 1, END])), "ggg")


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (gif(1), "no frames"),
        (gif(1, b"?"), "unknown block"),
        (gif(0, frame("")), "no pixels"),
        (gif(2, frame("rr", codes=[CLEAR, 0, END])), "too few pixels"),
        (gif(2, frame("rr", codes=[CLEAR, 0])), "too few pixels"),
        (gif(2, frame("rr", codes=[CLEAR, END + 1])), "invalid LZW code"),
        (gif(2, frame("rr", codes=[CLEAR, 0, END + 2])), "invalid LZW code"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed(file: bytes, reason: str) -> None:
    with pytest.raises(RuntimeError, match=reason):
        kiln_image.decode_gif(file)


def test_the_best_compression_is_accepted() -> None:
    assert not kiln_image.decode_gif(saved(Image.new("P", (4000, 4000)), "GIF")).any()


@pytest.mark.parametrize("path", corpus("go-image/*.gif"))
def test_corpus_stills(path: Path) -> None:
    file = path.read_bytes()
    assert_pixels(kiln_image.decode_gif(file), planes_of(opened(file).convert("RGB")))


@pytest.mark.parametrize("path", corpus("gif-suite/*.conf"))
def test_suite_frames(path: Path) -> None:
    case = configparser.ConfigParser()
    case.read(path)
    config = case["config"]
    size = config.getint("height"), config.getint("width")
    background = np.frombuffer(bytes.fromhex(config.get("background", "#000000")[1:]), np.uint8)
    expected = []
    for name in config["frames"].split(","):
        rgba = np.fromfile(path.parent / case[name]["pixels"], np.uint8).reshape(*size, 4)
        expected.append(np.where(rgba[..., 3:] == 0, background, rgba[..., :3]).transpose(2, 0, 1))

    file = (path.parent / config["input"]).read_bytes()
    frames = kiln_image.decode_gif(file).reshape(-1, 3, *size)
    if len(frames) > len(expected):
        # The suite folds a frame with no delay into the next.
        shown = [bool(each.info.get("duration")) for each in ImageSequence.Iterator(opened(file))]
        frames = frames[[*shown[:-1], True]]
    assert_pixels(frames, np.stack(expected))
