"""WebP decoding, against Pillow."""

from pathlib import Path

import kiln_image
import pytest
from samples import assert_pixels, corpus, opened, picture, planes_of, saved


def assert_right_in_every_mode(file: bytes) -> None:
    assert_pixels(kiln_image.decode_webp(file), planes_of(opened(file)))
    for mode in ("RGB", "RGBA"):
        assert_pixels(kiln_image.decode_webp(file, mode), planes_of(opened(file).convert(mode)))


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_every_kind_in_every_mode(mode: str, lossless: bool) -> None:
    assert_right_in_every_mode(saved(picture(mode), "WEBP", lossless=lossless))


@pytest.mark.parametrize("path", corpus("webp/*.webp"))
def test_corpus(path: Path) -> None:
    assert_right_in_every_mode(path.read_bytes())


@pytest.mark.parametrize("mode", ["GRAY", "GRAY_ALPHA"])
def test_gray_modes_warn_and_act_as_unchanged(mode: str) -> None:
    file = saved(picture(), "WEBP")
    with pytest.warns(UserWarning, match=f"no {mode} mode"):
        image = kiln_image.decode_webp(file, mode)
    assert_pixels(image, planes_of(opened(file)))


def test_animation_is_refused() -> None:
    file = saved(picture(), "WEBP", save_all=True, append_images=[picture().rotate(180)])
    with pytest.raises(RuntimeError, match="animated"):
        kiln_image.decode_webp(file)
