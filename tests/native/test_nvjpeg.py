"""nvJPEG, against the CPU decoder. These need a CUDA wheel and a GPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kiln_image
import pytest
import torch
from PIL import ExifTags, Image
from samples import assert_pixels, corpus, picture, saved, tensor_of

pytestmark = pytest.mark.skipif(
    not (kiln_image.build_info().nvjpeg and torch.cuda.is_available()), reason="needs nvJPEG and a GPU"
)

MODES = ["UNCHANGED", "GRAY", "RGB"]
# The decoders round and upsample chroma differently. This holds for smooth pictures only.
TOLERANCE = 8


def jpeg(mode: str = "RGB", height: int = 201, width: int = 303, **options: object) -> bytes:
    return saved(picture(mode, height, width), "JPEG", quality=90, **options)


def assert_like_the_cpu(image: torch.Tensor, file: bytes, mode: str = "UNCHANGED") -> None:
    assert image.is_cuda
    assert image.is_contiguous()
    assert_pixels(image, kiln_image.decode_jpeg(file, mode).numpy(), TOLERANCE)


@pytest.mark.parametrize("mode", MODES)
def test_mixed_batch(mode: str) -> None:
    files = [
        *(jpeg(subsampling=subsampling) for subsampling in range(3)),
        jpeg(progressive=True),
        jpeg("CMYK"),
        jpeg("L"),
        jpeg(keep_rgb=True),
        jpeg(height=1, width=1),
        jpeg(height=1080, width=1920),
    ]
    for file, image in zip(files, kiln_image.decode_jpeg(files, mode, "cuda"), strict=True):
        assert_like_the_cpu(image, file, mode)


def test_gray_with_sampling_factors() -> None:
    file = bytearray(jpeg("L"))
    file[file.index(b"\xff\xc0") + 11] = 0x22
    assert_like_the_cpu(kiln_image.decode_jpeg(file, device="cuda"), file)


def test_only_unusual_files_are_left_to_the_cpu() -> None:
    files = [tensor_of(file) for file in (jpeg(), jpeg(progressive=True), jpeg("L"), jpeg("CMYK"))]
    images = torch.ops.kiln_image.decode_jpegs_cuda(files, 0, kiln_image.get_max_pixels(), torch.cuda.current_device())
    assert [image.is_cuda for image in images] == [True, True, True, False]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("path", corpus("go-image/*.jpeg", "ijg/*.jpg", "ycck/*.jpg"))
def test_corpus(path: Path, mode: str) -> None:
    file = path.read_bytes()
    image, expected = kiln_image.decode_jpeg(file, mode, "cuda"), kiln_image.decode_jpeg(file, mode)
    assert image.shape == expected.shape
    assert (image.cpu().float() - expected).abs().mean() < 2


def test_orientation() -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = jpeg(exif=exif)
    expected = kiln_image.decode_jpeg(file, apply_exif_orientation=True).numpy()
    assert_pixels(kiln_image.decode_jpeg(file, device="cuda", apply_exif_orientation=True), expected, TOLERANCE)


def test_a_truncated_file_raises_and_the_decoder_lives_on() -> None:
    file = jpeg()
    with pytest.raises(RuntimeError, match="Premature end"):
        kiln_image.decode_jpeg([file, file[: len(file) // 2]], device="cuda")
    assert_like_the_cpu(kiln_image.decode_jpeg(file, device="cuda"), file)


@pytest.mark.parametrize("progressive", [False, True])
def test_recycled_memory_is_not_written_while_queued_work_reads_it(progressive: bool) -> None:
    file = jpeg(progressive=progressive)
    with torch.cuda.stream(torch.cuda.Stream()):
        shape = kiln_image.decode_jpeg(file, device="cuda").shape
        for _ in range(5):
            copy = torch.empty(shape, dtype=torch.uint8, device="cuda")
            block = torch.full_like(copy, 7)
            address = block.data_ptr()
            torch.cuda._sleep(50_000_000)
            copy.copy_(block)
            del block
            image = kiln_image.decode_jpeg(file, device="cuda")
            assert image.data_ptr() == address, "the test relies on the allocator reusing the block"
            assert copy.eq(7).all()
            assert_like_the_cpu(image, file)


def test_threads_with_their_own_streams() -> None:
    files = [jpeg(height=200 + 50 * index, progressive=index % 2 == 1) for index in range(4)]

    def decode_repeatedly(file: bytes) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(10):
                assert_like_the_cpu(kiln_image.decode_jpeg(file, device="cuda"), file)

    with ThreadPoolExecutor(len(files)) as pool:
        list(pool.map(decode_repeatedly, files))
