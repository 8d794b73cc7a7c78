"""The equivalence suite: nvJPEG or rocJPEG, whichever the wheel has, against the CPU decoder."""

import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kiln_image
import pytest
import torch
from gpus import (
    CODEC,
    assert_close,
    assert_like_the_cpu,
    decoded_by_the_gpu,
    jpeg,
    needs_gpu,
    own_threads,
    with_sampling,
)
from PIL import ExifTags, Image
from samples import corpus, saved, tensor_of, thread_count

pytestmark = needs_gpu

MODES = ["UNCHANGED", "GRAY", "RGB"]
END = b"\xff\xd9"


def gray_with_sampling_factors() -> bytes:
    file = bytearray(jpeg("L"))
    file[file.index(b"\xff\xc0") + 11] = 0x22
    return bytes(file)


BASELINE = {
    "4:4:4": jpeg(subsampling=0),
    "4:2:2": jpeg(subsampling=1),
    "4:2:0": jpeg(subsampling=2),
    "4:4:0": with_sampling(1, 2),
    "gray": jpeg("L"),
    "gray, aligned": jpeg("L", 256, 512),
    "own tables": jpeg(optimize=True),
    "full blocks": jpeg(quality=100),
    "restarts": jpeg(restart_marker_blocks=5),
    "padded scan": jpeg()[:-2] + bytes(9) + END,
    "data after the end": jpeg() + b"more \xff\xd8",
    "64x64": jpeg(height=64, width=64),
    "1920x1080": jpeg(height=1080, width=1920),
}
# nvJPEG decodes these too.
FURTHER = {
    "progressive": jpeg(progressive=True),
    "progressive gray": jpeg("L", progressive=True),
    "progressive restarts": jpeg(progressive=True, restart_marker_rows=1, quality=100),
    "4:1:1": with_sampling(4, 1),
    "4:1:0": with_sampling(4, 2),
    "33x17": jpeg(height=17, width=33),
    "17000x8": jpeg(height=8, width=17000),
}
UNUSUAL = {
    "CMYK": jpeg("CMYK"),
    "RGB": jpeg(keep_rgb=True),
    "4 pixels wide": jpeg(width=4),
    "gray with sampling factors": gray_with_sampling_factors(),
    "3:1 sampling": with_sampling(3, 1),
}
FILES = BASELINE | FURTHER | UNUSUAL


@pytest.fixture(params=[1, 4], ids=["one thread", "four threads"])
def threads(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KILN_IMAGE_GPU_THREADS", str(request.param))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", FILES)
def test_one_file(name: str, mode: str) -> None:
    image = kiln_image.decode_jpeg(FILES[name], mode, "cuda")
    assert_close(image, kiln_image.decode_jpeg(FILES[name], mode))
    assert image.is_contiguous() or CODEC == "rocjpeg"


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("mode", MODES)
def test_mixed_batch(mode: str) -> None:
    files = list(FILES.values()) * 2
    random.Random(0).shuffle(files)
    assert_like_the_cpu(kiln_image.decode_jpeg(files, mode, "cuda"), files, mode)


@pytest.mark.parametrize("subsampling", range(3))
def test_every_small_size_and_every_remainder(subsampling: int) -> None:
    sizes = [(height, width) for height in (1, 2, 3, 4, 5, 9) for width in (1, 2, 3, 4, 5, 6, 17)]
    sizes += [(64 + step, 81 - step) for step in range(18)]
    files = [jpeg("RGB", *size, subsampling=subsampling, progressive=flag) for size in sizes for flag in (False, True)]
    assert_like_the_cpu(kiln_image.decode_jpeg(files, device="cuda"), files)


def test_which_files_are_left_to_the_cpu() -> None:
    taken = BASELINE | FURTHER if CODEC == "nvjpeg" else BASELINE
    found = dict(zip(FILES, decoded_by_the_gpu(list(FILES.values())), strict=True))
    assert found == {name: name in taken for name in FILES}


def assert_same_outcome(file: bytes, mode: str) -> None:
    try:
        expected = kiln_image.decode_jpeg(file, mode)
    except RuntimeError as error:
        with pytest.raises(RuntimeError, match=re.escape(str(error).splitlines()[0])):
            kiln_image.decode_jpeg(file, mode, "cuda")
    else:
        assert_close(kiln_image.decode_jpeg(file, mode, "cuda"), expected)


@pytest.mark.parametrize("path", corpus("go-image/*.jpeg", "ijg/*.jpg", "ycck/*.jpg", "jpegsuite/*/*.jpg"))
def test_corpus(path: Path) -> None:
    for mode in MODES:
        assert_same_outcome(path.read_bytes(), mode)


def test_orientation() -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = jpeg(exif=exif)
    expected = kiln_image.decode_jpeg(file, apply_exif_orientation=True)
    assert_close(kiln_image.decode_jpeg(file, device="cuda", apply_exif_orientation=True), expected)


@pytest.mark.usefixtures("threads")
def test_several_threads() -> None:
    def decode_repeatedly(index: int) -> None:
        files = [jpeg(height=100 + 50 * index), jpeg(width=100 + 50 * index, progressive=True), jpeg("L")]
        for _ in range(10):
            assert_like_the_cpu(kiln_image.decode_jpeg(files, device="cuda"), files)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decode_repeatedly, range(4)))


@pytest.mark.parametrize("ending", [b"", END], ids=["cut", "cut, with an end marker"])
@pytest.mark.parametrize("lost", [4, 40, 2000])
@pytest.mark.parametrize("name", ["4:2:0", "gray", "own tables", "restarts", "progressive"])
def test_a_short_scan_raises_and_the_decoder_lives_on(name: str, lost: int, ending: bytes) -> None:
    file = FILES[name]
    with pytest.raises(RuntimeError, match=r"(?i)premature end.*item 1 "):
        kiln_image.decode_jpeg([file, file[:-lost] + ending, file], device="cuda")
    assert_like_the_cpu([kiln_image.decode_jpeg(file, device="cuda")], [file])


@pytest.mark.usefixtures("threads")
def test_the_error_names_the_first_damaged_file() -> None:
    good, slow = FILES["gray"], FILES["1920x1080"][:-9] + END
    for _ in range(5):  # The later ones are found sooner.
        with pytest.raises(RuntimeError, match=r"(?i)premature end.*item 20 "):
            kiln_image.decode_jpeg([good] * 20 + [slow, good[:900] + END, b"text"] + [good] * 20, device="cuda")


@pytest.mark.usefixtures("threads")
def test_a_gap_anywhere_in_a_large_lone_file_raises() -> None:
    file = jpeg(height=1080, width=1920, quality=100)
    assert len(file) > 400_000, "the test relies on threads sharing its check"
    assert decoded_by_the_gpu([file]) == [True]
    for start in range(1000, len(file) - 9000, len(file) // 5):
        with pytest.raises(RuntimeError, match=r"(?i)premature end"):
            kiln_image.decode_jpeg(file[:start] + file[start + 8000 :], device="cuda")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_threads_are_the_decoders_own_and_are_used_again(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KILN_IMAGE_GPU_THREADS", "3")
    most = max(own_threads(), 2)
    with thread_count(1):
        for _ in range(20):
            kiln_image.decode_jpeg([FILES["gray"]] * 8, device="cuda")
    assert own_threads() == most


def damaged(file: bytes, chance: random.Random) -> bytes:
    start = chance.randrange(2, len(file) if chance.random() < 0.7 else 700)
    filling = chance.choice([b"", bytes(chance.randrange(99)), chance.randbytes(1), b"\xff\xd3", b"\xff\x00" * 4])
    return file[:start] + filling + file[start + chance.choice([len(filling), 1, 50]) :]


@pytest.mark.parametrize("name", ["4:2:0", "gray", "own tables", "restarts", "progressive", "progressive restarts"])
def test_damage_raises_as_on_the_cpu_and_never_shows_an_earlier_image(name: str) -> None:
    chance = random.Random(name)
    earlier = [saved(Image.new("RGB", (303, 201), colour), "JPEG") for colour in ("black", "white")]
    surfaces = 16 if CODEC == "nvjpeg" else 1  # enough to fill all of the engines' own buffers
    raised = 0
    for _ in range(60):
        file = damaged(FILES[name], chance)
        try:
            shape = kiln_image.decode_jpeg(file).shape
        except RuntimeError:
            raised += 1
            assert_same_outcome(file, "UNCHANGED")
            continue
        images = []
        for other in earlier:
            kiln_image.decode_jpeg([other] * surfaces, device="cuda")
            images.append(kiln_image.decode_jpeg(file, device="cuda"))
        assert images[0].shape == shape
        assert torch.equal(*images)
    assert 0 < raised < 60


def test_scans_go_unchecked_only_on_request(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KILN_IMAGE_CHECK_SCANS", "0")
    file = jpeg()
    assert kiln_image.decode_jpeg(file[:-40] + END, device="cuda").shape == (3, 201, 303)
    with pytest.raises(RuntimeError, match="Premature end"):
        kiln_image.decode_jpeg(file[:-40], device="cuda")


@pytest.mark.parametrize(
    ("file", "mode", "reason"),
    [
        (tensor_of(b"not an image"), "RGB", "Not a JPEG file"),
        (tensor_of(jpeg()), "RGBA", "the mode must be"),
        (tensor_of(jpeg())[:0], "RGB", "must not be empty"),
        (tensor_of(jpeg())[::2], "RGB", "must be contiguous"),
        (tensor_of(jpeg()).int(), "RGB", "must have dtype uint8"),
    ],
)
def test_bad_input(file: torch.Tensor, mode: str, reason: str) -> None:
    with pytest.raises(RuntimeError, match=reason):
        kiln_image.decode_jpeg(file, mode, "cuda")


def test_the_pixel_limit() -> None:
    file = bytearray(jpeg())
    start = file.index(b"\xff\xc0") + 5
    file[start : start + 4] = (60000).to_bytes(2, "big") * 2
    with pytest.raises(RuntimeError, match="60000x60000 pixels, more than the limit"):
        kiln_image.decode_jpeg(file, device="cuda")
