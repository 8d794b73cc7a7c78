"""Nothing leaks, and nothing is set aside on a header's word alone."""

import contextlib
import ctypes
import gc
import struct
import sys
from collections.abc import Callable
from pathlib import Path

import kiln_image
import pytest
import torch
from samples import FORMATS, picture, saved, tensor_of, thread_count

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="asks glibc and /proc")
ROUNDS = 300


class HeapInfo(ctypes.Structure):
    _fields_ = (("counters", ctypes.c_uint * 10),)


def bytes_in_use() -> int:
    """By malloc's own count, which shows a leak of a few bytes that the process's size would hide."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = HeapInfo
    counters = mallinfo().counters
    return counters[4] + counters[7]  # hblkhd and uordblks


def leaks(work: Callable[[], object]) -> bool:
    """Caches fill and then stay as they are. A leak grows in every period, by malloc's smallest block or more."""
    for _ in range(4):
        before = bytes_in_use()
        for _ in range(ROUNDS):
            work()
        if bytes_in_use() - before < 16 * ROUNDS:
            return False
    return True


def test_the_smallest_leak_would_show() -> None:
    malloc = ctypes.CDLL(None).malloc
    assert leaks(lambda: malloc(1))


@pytest.mark.parametrize("format", FORMATS)
def test_decoding_good_and_bad_files(format: str) -> None:
    good = saved(picture(), format)
    middle = len(good) // 2
    files = [good, good[:20], good[:-40], good[:middle] + b"\xff" * 40 + good[middle + 40 :]]

    def work() -> None:
        for source in (*files, [good] * 2, files):
            with contextlib.suppress(RuntimeError):
                kiln_image.decode_image(source, apply_exif_orientation=True)

    with thread_count(2):
        assert not leaks(work)


@pytest.mark.parametrize("encode", [kiln_image.encode_png, kiln_image.encode_jpeg])
def test_encoding_good_and_bad_images(encode: Callable[[object], object]) -> None:
    def work() -> None:
        image = torch.zeros(3, 9, 9, dtype=torch.uint8)
        encode(image)
        encode([image, image])
        with contextlib.suppress(RuntimeError):
            encode([image, image.float()])

    with thread_count(2):
        assert not leaks(work)


def peak_kilobytes() -> int:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="this kernel cannot reset the peak")
@pytest.mark.parametrize(
    ("format", "order", "options"), [("GIF", "<", {}), ("JPEG", ">", {}), ("JPEG", ">", {"progressive": True})]
)
def test_a_small_file_that_claims_the_most_pixels_costs_little(format: str, order: str, options: dict) -> None:
    file = saved(picture(height=41, width=41), format, **options)
    file = file.replace(struct.pack(f"{order}HH", 41, 41), struct.pack(f"{order}HH", 2**14, 2**14))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_kilobytes()
    with pytest.raises(RuntimeError, match=r"too few pixels|premature end"):
        kiln_image.decode_image(tensor_of(file))
    assert peak_kilobytes() - before < 50_000  # The pixels would take 786,000.
