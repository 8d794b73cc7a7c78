"""Lists, which are decoded and encoded in parallel."""

import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import kiln_image
import pytest
import torch
from PIL import ExifTags, Image
from samples import FORMATS, picture, saved, thread_count

THREADS = 3
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and fork")


@pytest.fixture(autouse=True)
def several_threads() -> Iterator[None]:
    with thread_count(THREADS):
        yield


def files_of(format: str, count: int = 8) -> list[bytes]:
    return [saved(picture(height=10 + 9 * number), format) for number in range(count)]


def assert_same(results: list[torch.Tensor], expected: list[torch.Tensor]) -> None:
    assert isinstance(results, list)
    assert [result.stride() for result in results] == [each.stride() for each in expected]
    assert all(map(torch.equal, results, expected))


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("format", FORMATS)
def test_decoding_keeps_the_order(format: str, count: int) -> None:
    decode, files = getattr(kiln_image, f"decode_{format.lower()}"), files_of(format, count)
    assert_same(decode(files), [decode(file) for file in files])


def test_formats_may_be_mixed() -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    files = [saved(picture(height=10 + number), format, exif=exif) for number, format in enumerate(FORMATS * 3)]
    assert_same(kiln_image.decode_image(files, "RGB", True), [kiln_image.decode_image(f, "RGB", True) for f in files])


@pytest.mark.parametrize("format", ["png", "jpeg"])
def test_encoding_keeps_the_order(format: str) -> None:
    encode, images = getattr(kiln_image, f"encode_{format}"), kiln_image.decode_png(files_of("PNG"))
    assert_same(encode(images), [encode(image) for image in images])
    with pytest.raises(RuntimeError, match=r"uint8 \(item 8 of the list\)"):
        encode([*images, torch.zeros(3, 4, 4)])
    with pytest.raises(ValueError, match="must be a tensor"):
        encode([*images, b"pixels"])


@pytest.mark.parametrize("format", FORMATS)
def test_an_error_names_the_first_bad_item(format: str) -> None:
    good = [saved(picture(), each) for each in FORMATS]
    large = saved(picture(height=300, width=300), format)
    for _ in range(5):  # The second bad file fails sooner.
        with pytest.raises(RuntimeError, match=r"Cannot decode .*\(item 4 of the list\)"):
            kiln_image.decode_image([*good, large[:-50], large[:20], *good])
    with pytest.raises(RuntimeError, match=r"Unsupported .*\(item 4 of the list\)"):
        kiln_image.decode_image([*good, b"text"])


def test_inference_mode() -> None:
    files = files_of("PNG")
    with torch.inference_mode():
        assert_same([image.add_(0) for image in kiln_image.decode_png(files)], [*map(kiln_image.decode_png, files)])


@needs_linux
@pytest.mark.parametrize("threads", [1, THREADS])
def test_torchs_thread_count_is_used_and_python_keeps_running(threads: int) -> None:
    files = [saved(picture(height=400, width=400), "JPEG")] * 100
    done, counts = threading.Event(), []

    def running() -> set[str]:
        return {task.name for task in Path("/proc/self/task").iterdir()}

    def watch() -> None:  # It could not see the threads if their caller held the GIL.
        while not done.wait(0.001):
            counts.append(len(running() - before - {str(threading.get_native_id())}))

    with thread_count(threads):
        before, watcher = running(), threading.Thread(target=watch)
        watcher.start()
        try:
            kiln_image.decode_jpeg(files)
        finally:
            done.set()
            watcher.join()
    assert max(counts) == threads - 1


@needs_linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_in_forked_workers_after_the_parent_has_used_its_threads() -> None:
    files = files_of("JPEG")
    expected = kiln_image.decode_jpeg(files)
    torch.ones(2**20).sum()  # starts OpenMP's pool, which a child inherits without its threads

    def decode(batch: list[bytes]) -> tuple[int, list[list[int]]]:
        torch.set_num_threads(THREADS)
        return os.getpid(), [image.tolist() for image in kiln_image.decode_jpeg(batch)]

    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 120}
    ((process, images),) = torch.utils.data.DataLoader(files, len(files), collate_fn=decode, **options)
    assert process != os.getpid()
    assert images == [image.tolist() for image in expected]
