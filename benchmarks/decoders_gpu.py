"""JPEG on an NVIDIA GPU: kiln_image beside torchvision, in images a second.

It needs a CUDA wheel of kiln-image, torchvision, Pillow, and scikit-image for its photographs. The two libraries take
turns, and each time runs from the call until the GPU is idle.
"""

import io
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from unittest import mock

try:
    import kiln_image
    import numpy as np
    import skimage.data
    import torch
    import torchvision
    from PIL import Image
except ModuleNotFoundError as error:
    print(f"Skipped: {error}. This needs an NVIDIA GPU, a CUDA wheel of kiln-image, torchvision and scikit-image.")
    sys.exit()

SECONDS_FOR_EACH_ROW = 1.0
WARM_UP_TURNS = 6
LEAST_TURNS = 7
SMALL, LARGE = (500, 375), (1920, 1080)


def mosaic() -> Image.Image:
    """Four photographs, tiled at their own resolution."""
    tiles = [getattr(skimage.data, name)()[:300, :450] for name in ("astronaut", "coffee", "chelsea", "rocket")]
    return Image.fromarray(np.vstack([np.hstack([tiles[(x + y) % 4] for x in range(6)]) for y in range(5)]))


def make_files(source: Image.Image, sizes: list[tuple[int, int]], progressive_every: int = 0) -> list[torch.Tensor]:
    """A different crop for each size, at quality 90 and 4:2:0."""
    chance = np.random.default_rng(0)
    files = []
    for index, (width, height) in enumerate(sizes):
        x, y = chance.integers(source.width - width), chance.integers(source.height - height)
        file = io.BytesIO()
        progressive = progressive_every > 0 and index % progressive_every == 0
        source.crop((x, y, x + width, y + height)).save(file, "JPEG", quality=90, progressive=progressive)
        files.append(torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8))
    return files


def median_seconds(calls: list[Callable[[], object]]) -> list[float]:
    def timed(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        result = call()
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        del result
        return seconds

    for call in calls * WARM_UP_TURNS:
        timed(call)
    turns: list[list[float]] = []
    end = time.perf_counter() + SECONDS_FOR_EACH_ROW
    while len(turns) < LEAST_TURNS or time.perf_counter() < end:
        turns.append([timed(call) for call in calls])
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def compare(name: str, count: int, peer: Callable[[], object], own: Callable[[], object]) -> None:
    theirs, ours = (count / seconds for seconds in median_seconds([peer, own]))
    print(f"| {name} | {count} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f} |", flush=True)


def compare_decoding(name: str, files: list[torch.Tensor]) -> None:
    peer, own = (partial(library.decode_jpeg, files, device="cuda") for library in (torchvision.io, kiln_image))
    for theirs, ours in zip(peer(), own(), strict=True):
        if (theirs.float() - ours).abs().mean() > 2:
            sys.exit(f"{name}: the two libraries disagree")
    compare(name, len(files), peer, own)


def main() -> None:
    if not torch.cuda.is_available():
        print("Skipped: torch finds no GPU.")
        return
    warnings.simplefilter("ignore", DeprecationWarning)
    threads = torch.get_num_threads()
    source = mosaic()
    small, large = make_files(source, [SMALL] * 256), make_files(source, [LARGE] * 256)
    mixed_sizes = [(width, height) for width, height in np.random.default_rng(0).integers(200, 800, (256, 2))]

    print(f"{torch.cuda.get_device_name()}, {threads} threads, torch {torch.__version__}, ", end="")
    print(f"torchvision {torchvision.__version__}")
    print("The files average {:.0f} and {:.0f} kB.\n".format(*(sum(map(len, f)) / 256e3 for f in (small, large))))
    print("| Files | Batch | torchvision | kiln_image | Ratio |\n|---|--:|--:|--:|--:|")
    for name, files in (("500x375", small), ("1920x1080", large)):
        for count in (1, 32, 256):
            compare_decoding(name, files[:count])
    compare_decoding("Sides of 200 to 800", make_files(source, mixed_sizes))
    compare_decoding("The same, one in 16 progressive", make_files(source, mixed_sizes, progressive_every=16))
    progressive = make_files(source, [SMALL] * 256, progressive_every=1)
    for count in (1, 256):
        compare_decoding("500x375, progressive", progressive[:count])
    for count in (8, 4, 1):
        torch.set_num_threads(count)
        compare_decoding(f"500x375, threads: {count}", small)
    with mock.patch.dict(os.environ, KILN_IMAGE_CHECK_SCANS="0"):
        compare_decoding("500x375, threads: 1, scans unchecked", small)
    torch.set_num_threads(threads)
    with mock.patch.dict(os.environ, KILN_IMAGE_CHECK_SCANS="0"):
        compare_decoding("1920x1080, scans unchecked", large)
    for name, files in (("500x375", small), ("1920x1080", large)):
        images = kiln_image.decode_jpeg(files[:32], device="cuda")
        peer, own = (partial(library.encode_jpeg, images, 90) for library in (torchvision.io, kiln_image))
        compare(f"Encoding {name}", len(images), peer, own)


if __name__ == "__main__":
    main()
