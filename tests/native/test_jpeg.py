"""JPEG decoding on the CPU, against Pillow."""

import struct
from pathlib import Path

import kiln_image
import pytest
import torch
from samples import HEIGHT, WIDTH, assert_pixels, corpus, opened, picture, planes_of, saved, tensor_of


def assert_right_in_every_mode(file: bytes) -> None:
    image = opened(file)
    stored = planes_of(image)
    assert_pixels(kiln_image.decode_jpeg(file), 255 - stored if image.mode == "CMYK" else stored)
    assert_pixels(kiln_image.decode_jpeg(file, "RGB"), planes_of(image.convert("RGB")))
    luma = opened(file)
    luma.draft("L", None)  # has libjpeg give its Y plane
    assert_pixels(kiln_image.decode_jpeg(file, "GRAY"), planes_of(luma.convert("L")))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(("mode", "subsampling"), [("L", 0), ("RGB", 0), ("RGB", 1), ("RGB", 2), ("CMYK", 0)])
def test_every_kind_in_every_mode(mode: str, subsampling: int, progressive: bool) -> None:
    assert_right_in_every_mode(saved(picture(mode), "JPEG", subsampling=subsampling, progressive=progressive))


@pytest.mark.parametrize("factors", [0x12, 0x41, 0x14, 0x42], ids=["4:4:0", "4:1:1", "4:4:1", "4:1:0"])
def test_subsamplings_that_pillow_cannot_write(factors: int) -> None:
    """A gray file's blocks, read under a colour header, are a valid image. All three channels share its tables."""
    across, down = divmod(factors, 16)
    units = -(-WIDTH // (8 * across)) * -(-HEIGHT // (8 * down))
    file = saved(picture("L", 8, 8 * units * (across * down + 2)), "JPEG")
    frame, scan = file.index(b"\xff\xc0"), file.index(b"\xff\xda")
    colour_frame = struct.pack(">HHBHH", 0xFFC0, 17, 8, HEIGHT, WIDTH) + bytes([3, 1, factors, 0, 2, 17, 0, 3, 17, 0])
    colour_scan = b"\xff\xda" + bytes([0, 12, 3, 1, 0, 2, 0, 3, 0, 0, 63, 0])
    assert_right_in_every_mode(file[:frame] + colour_frame + file[frame + 13 : scan] + colour_scan + file[scan + 10 :])


def test_ycck() -> None:
    cmyk = saved(picture("CMYK"), "JPEG")
    ycck = bytearray(cmyk)
    ycck[cmyk.index(b"Adobe") + 11] = 2  # the colour transform
    assert not torch.equal(kiln_image.decode_jpeg(ycck), kiln_image.decode_jpeg(cmyk))
    assert_right_in_every_mode(bytes(ycck))


@pytest.mark.parametrize("path", corpus("go-image/*.jpeg", "ijg/*.jpg", "ycck/*.jpg", "jpegsuite/*/*.jpg"))
def test_corpus(path: Path) -> None:
    if "x12_" in path.name or "_dnl" in path.name:
        with pytest.raises(RuntimeError, match=r"precision 12|DNL not supported"):
            kiln_image.decode_jpeg(path.read_bytes())
    else:
        assert_right_in_every_mode(path.read_bytes())


def test_a_list_gives_a_list() -> None:
    files = [saved(picture(mode), "JPEG") for mode in ("RGB", "L")]
    for file, image in zip(files, kiln_image.decode_jpeg([tensor_of(file) for file in files]), strict=True):
        assert_pixels(image, planes_of(opened(file)))


@pytest.mark.parametrize("files", [[], [3], [torch.zeros(9, device="meta")]])
def test_bad_list(files: list[object]) -> None:
    with pytest.raises(ValueError, match="must"):
        kiln_image.decode_jpeg(files)


@pytest.mark.parametrize("mode", ["GRAY_ALPHA", "RGBA"])
def test_alpha_modes_are_refused(mode: str) -> None:
    with pytest.raises(RuntimeError, match="UNCHANGED, GRAY or RGB"):
        kiln_image.decode_jpeg(saved(picture(), "JPEG"), mode)


def test_short_scan_is_not_filled_in() -> None:
    file = saved(picture(), "JPEG")
    with pytest.raises(RuntimeError, match="premature end of data segment"):
        kiln_image.decode_jpeg(file[:-100] + b"\xff\xd9")


def test_endless_scans_are_refused() -> None:
    file = saved(picture("L"), "JPEG", progressive=True)
    first_scan = file[file.index(b"\xff\xda") : file.index(b"\xff\xc4", file.index(b"\xff\xda"))]
    with pytest.raises(RuntimeError, match="more than 500 scans"):
        kiln_image.decode_jpeg(file.replace(first_scan, first_scan * 500))


def test_stray_bytes_are_accepted_in_silence(capfd: pytest.CaptureFixture[str]) -> None:
    file = saved(picture(), "JPEG")
    padded = file.replace(b"\xff\xda", b"stray\xff\xda") + b"trailer"
    assert_pixels(kiln_image.decode_jpeg(padded), planes_of(opened(file)))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("device", ["xpu", "meta", "cuda:99"])
def test_a_device_that_cannot_be_served_raises(device: str) -> None:
    with pytest.raises(RuntimeError, match=f"Cannot decode on {device}"):
        kiln_image.decode_jpeg(saved(picture(), "JPEG"), device=device)
