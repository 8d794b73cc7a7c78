"""Reading and writing files."""

from pathlib import Path

import kiln_image
import pytest
import torch
from samples import assert_pixels, opened, picture, planes_of, saved


def test_round_trip_through_an_awkward_name(tmp_path: Path) -> None:
    path = tmp_path / "Füße 画像.png"
    pixels = planes_of(picture())
    kiln_image.write_png(torch.tensor(pixels), str(path))
    assert kiln_image.read_file(path).numpy().tobytes() == path.read_bytes()
    assert_pixels(kiln_image.read_image(str(path)), pixels)
    assert_pixels(kiln_image.decode_image(path, "RGBA"), planes_of(opened(path.read_bytes()).convert("RGBA")))


def test_write_jpeg(tmp_path: Path) -> None:
    written = kiln_image.write_jpeg(torch.tensor(planes_of(picture())), tmp_path / "a.jpg", quality=40)
    assert (tmp_path / "a.jpg").read_bytes() == written.numpy().tobytes() == saved(picture(), "JPEG", quality=40)


@pytest.mark.parametrize("part", [slice(1, None, 2), slice(0)])
def test_write_file_follows_strides(tmp_path: Path, part: slice) -> None:
    kiln_image.write_file(tmp_path / "a", torch.arange(10, dtype=torch.uint8)[part])
    assert (tmp_path / "a").read_bytes() == bytes(range(10))[part]


@pytest.mark.parametrize("data", [torch.zeros(4), torch.zeros(2, 2, dtype=torch.uint8)])
def test_write_file_refuses_other_tensors(tmp_path: Path, data: torch.Tensor) -> None:
    with pytest.raises(RuntimeError, match="one-dimensional uint8"):
        kiln_image.write_file(tmp_path / "a", data)
    assert not (tmp_path / "a").exists()


def test_file_errors_name_the_file(tmp_path: Path) -> None:
    (tmp_path / "hollow").touch()
    with pytest.raises(RuntimeError, match=r"is empty.*hollow"):
        kiln_image.read_file(tmp_path / "hollow")
    with pytest.raises(RuntimeError, match="absent"):
        kiln_image.read_file(tmp_path / "absent")
    with pytest.raises(RuntimeError, match="absent"):
        kiln_image.write_file(tmp_path / "absent" / "a", torch.zeros(1, dtype=torch.uint8))
