"""JPEG on an NVIDIA GPU: kiln_image beside torchvision, in images a second.

It needs a CUDA wheel of kiln-image, torchvision, Pillow, and scikit-image for its photographs. The two libraries take
turns, and each time runs from the call until the GPU is idle. The exit status is 1 if decoding, with the scans checked,
is slower than torchvision's in any case and at any of torch's thread counts.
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
TORCH_THREADS = (1, 2, 4, 8, 16)
TARGET = 1.0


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


def speeds(count: int, peer: Callable[[], object], own: Callable[[], object]) -> tuple[float, float]:
    theirs, ours = (count / seconds for seconds in median_seconds([peer, own]))
    return theirs, ours


def decoding_speeds(name: str, files: list[torch.Tensor]) -> tuple[float, float]:
    peer, own = (partial(library.decode_jpeg, files, device="cuda") for library in (torchvision.io, kiln_image))
    for theirs, ours in zip(peer(), own(), strict=True):
        if (theirs.float() - ours).abs().mean() > 2:
            sys.exit(f"{name}: the two libraries disagree")
    return speeds(len(files), peer, own)


def print_row(name: str, count: int, results: list[tuple[float, float]]) -> list[float]:
    """Print the first pair of speeds and the ratio of each pair. Return the ratios as printed."""
    ratios = [round(ours / theirs, 2) for theirs, ours in results]
    cells = [name, count, *(f"{speed:,.0f}" for speed in results[0]), *(f"{ratio:.2f}" for ratio in ratios)]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return ratios


def compare_at_each_thread_count(name: str, files: list[torch.Tensor]) -> list[str]:
    """Print a row, and return its misses of the target."""
    results = []
    for threads in TORCH_THREADS:
        torch.set_num_threads(threads)
        results.append(decoding_speeds(name, files))
    return [
        f"{name}, batch {len(files)}, torch threads: {threads}: {ratio:.2f}"
        for threads, ratio in zip(TORCH_THREADS, print_row(name, len(files), results), strict=True)
        if ratio < TARGET
    ]


def main() -> None:
    if not torch.cuda.is_available():
        print("Skipped: torch finds no GPU.")
        return
    warnings.simplefilter("ignore", DeprecationWarning)
    source = mosaic()
    small, large = make_files(source, [SMALL] * 256), make_files(source, [LARGE] * 256)
    mixed_sizes = [(width, height) for width, height in np.random.default_rng(0).integers(200, 800, (256, 2))]
    progressive = make_files(source, [SMALL] * 256, progressive_every=1)
    cases = [
        *(("500x375", small[:count]) for count in (1, 4, 32, 256)),
        *(("1920x1080", large[:count]) for count in (1, 32, 256)),
        ("Sides of 200 to 800", make_files(source, mixed_sizes)),
        ("The same, one in 16 progressive", make_files(source, mixed_sizes, progressive_every=16)),
        *(("500x375, progressive", progressive[:count]) for count in (1, 256)),
    ]

    print(f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, torch {torch.__version__}, ", end="")
    print(f"torchvision {torchvision.__version__}")
    print("The files average {:.0f} and {:.0f} kB.\n".format(*(sum(map(len, f)) / 256e3 for f in (small, large))))
    print("| Files | Batch | torchvision | kiln_image | Ratio, torch threads:", *(f"{n} |" for n in TORCH_THREADS))
    print("|---|" + "--:|" * (3 + len(TORCH_THREADS)))
    misses = [miss for name, files in cases for miss in compare_at_each_thread_count(name, files)]

    torch.set_num_threads(1)
    print("\n| Files | Batch | torchvision | kiln_image | Ratio |\n|---|--:|--:|--:|--:|")
    for limit in ("1", "2", "4", "8"):
        with mock.patch.dict(os.environ, KILN_IMAGE_GPU_THREADS=limit):
            name = f"500x375, `KILN_IMAGE_GPU_THREADS={limit}`"
            print_row(name, len(small), [decoding_speeds(name, small)])
    with mock.patch.dict(os.environ, KILN_IMAGE_GPU_THREADS="1", KILN_IMAGE_CHECK_SCANS="0"):
        name = "500x375, one thread, scans unchecked"
        print_row(name, len(small), [decoding_speeds(name, small)])
    for name, files in (("500x375", small), ("1920x1080", large)):
        images = kiln_image.decode_jpeg(files[:32], device="cuda")
        peer, own = (partial(library.encode_jpeg, images, 90) for library in (torchvision.io, kiln_image))
        print_row(f"Encoding {name}", len(images), [speeds(len(images), peer, own)])
    if misses:
        sys.exit("\n".join([f"\nUnder the target of {TARGET:.2f}:", *misses]))


if __name__ == "__main__":
    main()
