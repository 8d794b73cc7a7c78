"""What only nvJPEG does: streams, batches that the engines and the cores share, and encoding."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import kiln_image
import numpy as np
import pytest
import torch
from gpus import assert_like_the_cpu, jpeg, needs_nvjpeg, with_sampling
from PIL import Image
from samples import assert_pixels, opened, picture, planes_of, saved, tensor_of

pytestmark = needs_nvjpeg

SLOW_WORK = 50_000_000  # clock cycles


@functools.cache
def noise(seed: int, side: int = 640) -> bytes:
    """A file that is large enough for the cores to take from the engines, and slow to decode."""
    pixels = np.random.default_rng(seed).integers(64, 192, (side, side, 3), dtype=np.uint8)
    return saved(Image.fromarray(pixels), "JPEG", quality=95)


@pytest.fixture(params=["baseline", "gray", "progressive", "shared"])
def files(request: pytest.FixtureRequest) -> list[bytes]:
    if request.param == "shared":
        return [noise(seed % 7) for seed in range(140)]
    mode = "L" if request.param == "gray" else "RGB"
    return [jpeg(mode, 1024, 1024, progressive=request.param == "progressive")]


@pytest.fixture(params=["default stream", "side stream"])
def stream(request: pytest.FixtureRequest) -> Iterator[None]:
    torch.cuda.empty_cache()
    with torch.cuda.stream(torch.cuda.Stream() if request.param == "side stream" else None):
        yield


@pytest.mark.usefixtures("stream")
def test_recycled_memory_is_not_written_while_queued_work_reads_it(files: list[bytes]) -> None:
    copies = kiln_image.decode_jpeg(files, device="cuda")
    for _ in range(3):
        blocks = [torch.full_like(copy, 7) for copy in copies]
        addresses = {block.data_ptr() for block in blocks}
        torch.cuda.synchronize()
        torch.cuda._sleep(SLOW_WORK)
        for i, copy in enumerate(copies):
            copy.copy_(blocks[i])
        del blocks
        images = kiln_image.decode_jpeg(files, device="cuda")
        assert addresses & {image.data_ptr() for image in images}, "the test relies on the allocator reusing blocks"
        assert all(copy.eq(7).all() for copy in copies)
    assert_like_the_cpu(images, files)


@pytest.mark.usefixtures("stream")
def test_later_work_sees_whole_images(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KILN_IMAGE_CHECK_SCANS", "0")  # so that the call returns long before the engines are done
    files = [noise(seed, side=2048) for seed in range(2)]
    for file in files * 3:
        copy = kiln_image.decode_jpeg(file, device="cuda").clone()
        assert_like_the_cpu([copy], [file])


@pytest.mark.parametrize("pinned", [False, True])
def test_the_input_may_change_once_the_call_returns(files: list[bytes], pinned: bool) -> None:
    tensors = [tensor_of(file).pin_memory() if pinned else tensor_of(file) for file in files]
    views = [tensor.numpy() for tensor in tensors]
    torch.cuda._sleep(SLOW_WORK)
    images = kiln_image.decode_jpeg(tensors, device="cuda")
    for view in reversed(views):
        view.fill(0)
    assert_like_the_cpu(images, files)


@pytest.mark.parametrize("mode", ["GRAY", "RGB"])
def test_large_files_on_the_cores(monkeypatch: pytest.MonkeyPatch, mode: str) -> None:
    monkeypatch.setenv("KILN_IMAGE_CHECK_SCANS", "0")  # which leaves the threads free to share from the start
    files = [noise(seed % 7) for seed in range(140)] + [with_sampling(4, 1, mcus=310)]
    assert_like_the_cpu(kiln_image.decode_jpeg(files, mode, "cuda"), files, mode)


def test_damage_anywhere_in_a_shared_batch_raises() -> None:
    for position in range(0, 140, 13):
        files = [noise(seed % 7) for seed in range(140)]
        files[position] = files[position][:-9] + b"\xff\xd9"
        with pytest.raises(RuntimeError, match="premature end"):
            kiln_image.decode_jpeg(files, device="cuda")


def test_a_batch_larger_than_one_call_of_the_engines() -> None:
    files = [jpeg(height=64 + index, width=64) for index in range(11)] * 100
    assert_like_the_cpu(kiln_image.decode_jpeg(files, device="cuda"), files)


def test_threads_with_their_own_streams(files: list[bytes]) -> None:
    def decode_repeatedly(_: int) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            copies = [[image.clone() for image in kiln_image.decode_jpeg(files, device="cuda")] for _ in range(3)]
            for images in copies:
                assert_like_the_cpu(images[:9], files[:9])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decode_repeatedly, range(4)))


def assert_holds(file: torch.Tensor, pixels: np.ndarray, tolerance: int = 12) -> None:
    assert (file.is_cuda, file.dtype, file.dim()) == (True, torch.uint8, 1)
    assert_pixels(torch.tensor(planes_of(opened(file.cpu().numpy().tobytes()))), pixels, tolerance)
    assert kiln_image.decode_jpeg(file.cpu()).shape == pixels.shape


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("size", [(1, 1), (9, 3), (37, 53), (64, 64), (1080, 1921)])
def test_encode(mode: str, size: tuple[int, int]) -> None:
    pixels = planes_of(picture(mode, *size))
    assert_holds(kiln_image.encode_jpeg(torch.tensor(pixels, device="cuda"), quality=95), pixels)


def test_encode_a_list_of_any_strides() -> None:
    image = torch.tensor(planes_of(picture("RGB", 201, 303)), device="cuda")
    images = [image, image[:1], image.transpose(1, 2), image[:, 5::2, 3:], image.contiguous()[1:2]]
    for file, source in zip(kiln_image.encode_jpeg(images, quality=95), images, strict=True):
        assert_holds(file, source.cpu().numpy())
    assert all(torch.ops.kiln_image.encode_jpeg_cuda(source.contiguous(), 75).is_cuda for source in images)


def test_encode_obeys_the_quality_and_takes_noise() -> None:
    image = torch.randint(256, (3, 300, 300), dtype=torch.uint8, generator=torch.manual_seed(0)).cuda()
    files = [kiln_image.encode_jpeg(image, quality) for quality in (1, 50, 100)]
    assert len(files[0]) < len(files[1]) < len(files[2])
    assert_holds(files[2], image.cpu().numpy())


def test_encode_waits_for_the_image_in_each_thread() -> None:
    def encode_behind_work(index: int) -> None:
        pixels = planes_of(picture("RGB", 100 + index, 200))
        with torch.cuda.stream(torch.cuda.Stream()):
            source = torch.tensor(pixels, device="cuda").contiguous()
            for _ in range(3):
                image = torch.zeros_like(source)
                torch.cuda._sleep(SLOW_WORK)
                assert_holds(kiln_image.encode_jpeg(image.copy_(source), quality=95), pixels)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(encode_behind_work, range(4)))


@pytest.mark.parametrize(
    ("shape", "dtype", "reason"),
    [
        ((3, 8, 8), torch.float32, "dtype uint8"),
        ((8, 8), torch.uint8, "three dimensions"),
        ((4, 8, 8), torch.uint8, "1 or 3 channels"),
        ((3, 0, 8), torch.uint8, "not be empty"),
        ((3, 1, 70000), torch.uint8, "65500"),
    ],
)
def test_encode_refuses(shape: tuple[int, ...], dtype: torch.dtype, reason: str) -> None:
    with pytest.raises(RuntimeError, match=reason):
        kiln_image.encode_jpeg(torch.zeros(shape, dtype=dtype, device="cuda"))
