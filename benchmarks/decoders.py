"""Times kiln-image's CPU codecs beside torchvision, OpenCV and Pillow, and prints Markdown tables.

    python benchmarks/decoders.py [--torch 2.10] [--rounds 15] [--each]

It builds the wheel, installs it with its peers, and runs this file there with --here. The libraries take turns at each
file, and each keeps its best thread CPU time, so that other work on the machine matters little. Lists are timed by the
clock, and need a quiet machine. The exit status is 1 if a target is missed.

The photographs are scikit-image's samples, by Stefan van der Walt, Rachel Michetti, Lav Varshney, the Center for
Microscopy and Molecular Imaging, and Scharstein et al. (Middlebury). The screenshots are those of Django's tutorial, by
the Django Software Foundation. Matplotlib draws the charts from its own sample data.
"""

import argparse
import io
import os
import platform
import random
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PEERS = ("torchvision", "opencv-python-headless", "pillow")
SOURCES = ("scikit-image==0.25.2", "matplotlib", "pip")
PHOTOGRAPHS = ("camera", "chelsea", "coffee", "ihc", "motorcycle_left")
LIBRARIES = ("kiln-image", "torchvision", "OpenCV", "Pillow")
# Two libraries that spend their time in the same code differ by this much from run to run.
NOISE = 0.02

Files = dict[str, bytes]
Calls = Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class Case:
    title: str
    calls: dict[str, Calls]  # by file, then by library
    target: float | None = None  # times torchvision's speed


def photographs() -> Files:
    package = distribution("scikit-image")
    return {name: Path(str(package.locate_file(f"skimage/data/{name}.png"))).read_bytes() for name in PHOTOGRAPHS}


def screenshots() -> Files:
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--no-binary=django", f"--dest={folder}", "django==5.2.7"]
        subprocess.run([sys.executable, "-m", "pip", "--disable-pip-version-check", *download], check=True)
        with tarfile.open(next(Path(folder).iterdir())) as archive:
            found = (member for member in archive if Path(member.name).match("docs/intro/_images/*.png"))
            return {Path(member.name).stem: file.read() for member in found if (file := archive.extractfile(member))}


def charts() -> Files:
    import numpy as np
    from matplotlib.cbook import get_sample_data
    from matplotlib.figure import Figure

    prices = get_sample_data("goog.npz")["price_data"]
    elevation = get_sample_data("jacksboro_fault_dem.npz")["elevation"]
    drawings: dict[str, tuple[Callable[[Any], object], tuple[float, float], int]] = {
        "line": (lambda axes: axes.plot(prices["date"], prices["close"]), (12, 6), 200),
        "histogram": (lambda axes: axes.hist(np.diff(prices["close"]), bins=60), (6.4, 4.8), 100),
        "scatter": (lambda axes: axes.scatter(prices["volume"], prices["close"], alpha=0.5), (8, 6), 150),
        "contours": (lambda axes: axes.contourf(elevation), (8, 6), 100),
    }
    files = {}
    for name, (draw, inches, dpi) in drawings.items():
        figure, file = Figure(inches, dpi), io.BytesIO()
        draw(figure.add_subplot(title=name))
        figure.savefig(file, format="png")
        files[name] = file.getvalue()
    return files


def saved_again(files: Files, format: str, **options: Any) -> Files:
    return {name: pillow_encode(pillow_decode(file).convert("RGB"), format, **options) for name, file in files.items()}


def saved_by_opencv(files: Files) -> Files:
    """By default it uses one simple filter and hardly any matches, which leaves a decoder little but Huffman codes."""
    import cv2
    import numpy as np

    return {name: cv2.imencode(".png", np.asarray(pillow_decode(file)))[1].tobytes() for name, file in files.items()}


def pillow_decode(file: bytes, mode: str = "UNCHANGED") -> Any:
    from PIL import Image

    image = Image.open(io.BytesIO(file))
    image.load()
    return image if mode in ("UNCHANGED", image.mode) else image.convert(mode)


def pillow_encode(image: Any, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def decoders(files: Files, format: str, mode: str = "UNCHANGED") -> dict[str, Calls]:
    import cv2
    import kiln_image
    import torch
    import torchvision.io

    calls: dict[str, Calls] = {}
    for name, file in files.items():
        data = torch.frombuffer(bytearray(file), dtype=torch.uint8)
        options = () if format == "gif" else (mode,)
        flag = cv2.IMREAD_COLOR if mode == "RGB" else cv2.IMREAD_UNCHANGED
        calls[name] = {
            "kiln-image": partial(getattr(kiln_image, f"decode_{format}"), data, *options),
            "torchvision": partial(getattr(torchvision.io, f"decode_{format}"), data, *options),
            "OpenCV": partial(cv2.imdecode, data.numpy(), flag),
            "Pillow": partial(pillow_decode, file, mode),
        }
        if not torch.equal(calls[name]["kiln-image"](), calls[name]["torchvision"]()):
            sys.exit(f"kiln-image and torchvision disagree on {name} as {format}")
    return calls


def encoders(files: Files, format: str) -> dict[str, Calls]:
    """At torchvision's default settings: level 6, and quality 75."""
    import cv2
    import kiln_image
    import torchvision.io

    calls: dict[str, Calls] = {}
    for name, file in files.items():
        image = kiln_image.decode_png(file, "RGB")
        settings = [cv2.IMWRITE_PNG_COMPRESSION, 6] if format == "png" else [cv2.IMWRITE_JPEG_QUALITY, 75]
        calls[name] = {
            "kiln-image": partial(getattr(kiln_image, f"encode_{format}"), image),
            "torchvision": partial(getattr(torchvision.io, f"encode_{format}"), image),
            "OpenCV": partial(
                cv2.imencode, f".{format}", image.flip(0).permute(1, 2, 0).contiguous().numpy(), settings
            ),
            "Pillow": partial(pillow_encode, pillow_decode(file, "RGB"), format),
        }
    return calls


def cases() -> Iterator[Case]:
    photos, plots, screens = photographs(), charts(), screenshots()
    yield Case("PNG photographs", decoders(photos, "png"), 2.5)
    yield Case("PNG photographs, saved by OpenCV", decoders(saved_by_opencv(photos), "png"))
    yield Case("PNG charts", decoders(plots, "png"), 4)
    yield Case("PNG charts, RGBA to RGB", decoders(plots, "png", "RGB"), 4)
    yield Case("PNG screenshots", decoders(screens, "png"), 4)
    yield Case("JPEG, quality 90", decoders(saved_again(photos, "JPEG", quality=90), "jpeg"), 1)
    yield Case("JPEG, progressive", decoders(saved_again(photos, "JPEG", quality=90, progressive=True), "jpeg"), 1)
    yield Case("WebP, lossy", decoders(saved_again(photos, "WEBP", quality=80), "webp"), 1)
    yield Case("WebP, lossless", decoders(saved_again(photos, "WEBP", lossless=True, method=2), "webp"), 1)
    yield Case("GIF", decoders(saved_again(photos, "GIF"), "gif"))
    yield Case("Encoding PNG", encoders(photos, "png"))
    yield Case("Encoding JPEG", encoders(photos, "jpeg"))


def best_times(calls: Calls, rounds: int, clock: Callable[[], float] = time.thread_time) -> dict[str, float]:
    """In milliseconds. The order is shuffled, as a library gains from following one that warmed the same code."""
    times = dict.fromkeys(calls, float("inf"))
    shuffler = random.Random(0)
    for _ in range(rounds):
        for name in shuffler.sample(list(calls), len(calls)):
            start = clock()
            calls[name]()
            times[name] = min(times[name], (clock() - start) * 1000)
    return times


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def report_case(case: Case, rounds: int, each: bool) -> bool:
    """Times and ratios are geometric means over the files. Returns whether the target is met."""
    times = {name: best_times(calls, rounds) for name, calls in case.calls.items()}
    ratios = {name: row["torchvision"] / row["kiln-image"] for name, row in times.items()}
    means = [statistics.geometric_mean(row[library] for row in times.values()) for library in LIBRARIES]
    ratio = statistics.geometric_mean(ratios.values())
    is_met = case.target is None or ratio >= (1 - NOISE if case.target == 1 else case.target)
    target = f"{case.target}x{'' if is_met else ', missed'}" if case.target else ""
    spread = f"{ratio:.2f}x ({min(ratios.values()):.2f}-{max(ratios.values()):.2f})"
    print_row(case.title, len(times), *(f"{mean:.2f}" for mean in means), spread, target)
    for name, row in times.items() if each else ():
        print_row(f"- {name}", "", *(f"{row[library]:.2f}" for library in LIBRARIES), f"{ratios[name]:.2f}x", "")
    return is_met


def report_lists(rounds: int) -> None:
    import kiln_image
    import torch
    import torchvision.io

    jpegs = saved_again(photographs(), "JPEG", quality=90).values()
    files = [torch.frombuffer(bytearray(file), dtype=torch.uint8) for file in jpegs] * 16
    calls = {"ours": partial(kiln_image.decode_jpeg, files), "theirs": partial(torchvision.io.decode_jpeg, files)}
    print_head("Threads", f"kiln-image, ms for {len(files)} JPEGs", "torchvision", "Against torchvision")
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        torch.set_num_threads(threads)
        ours, theirs = best_times(calls, rounds, time.perf_counter).values()
        print_row(threads, f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.2f}x")


def measure(rounds: int, each: bool) -> int:
    import cv2
    import torch

    warnings.simplefilter("ignore", DeprecationWarning)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    print(models[0].partition(": ")[2] if models else platform.machine(), end="; ")
    print(", ".join(f"{name} {version(name)}" for name in ("torch", *PEERS)))
    print_head("Input", "Files", f"{LIBRARIES[0]}, ms", *LIBRARIES[1:], "Against torchvision (range)", "Target")
    results = [report_case(case, rounds, each) for case in cases()]
    report_lists(rounds)
    return 0 if all(results) else 1


def build_and_measure(torch_version: str) -> int:
    from wheelkiln.matrix.axes import Cell
    from wheelkiln.matrix.config import load_config
    from wheelkiln.process import Log
    from wheelkiln.toolchain.cache import Cache
    from wheelkiln.toolchain.torch import make_torch_environment

    cache = Cache.from_environment()
    cell = Cell(python="3.10", torch=torch_version, backend="cpu", os="linux")
    with cache.workspace() as work:
        options = [
            f"--python={cell.python}",
            f"--torch={cell.torch}",
            "--backend=cpu",
            "--no-base",
            f"--out={work}/out",
        ]
        subprocess.run([sys.executable, "-m", "wheelkiln", "build", *options], cwd=ROOT, stdout=sys.stderr, check=True)
        log = Log(work / "log.txt")
        cell = replace(cell, pypi_backend=load_config(ROOT).compatibility.pypi_backend(cell))
        environment, _ = make_torch_environment(cache, log, cell, work / "env")
        environment.install([*PEERS, *SOURCES], log, *work.glob("out/*.whl"))
        return subprocess.run([environment.python, __file__, "--here", *sys.argv[1:]], check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--torch", default="2.10", help="the version, which also picks torchvision's")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--each", action="store_true", help="also print a row for each file")
    parser.add_argument("--here", action="store_true", help="measure the packages that this Python has")
    options = parser.parse_args()
    return measure(options.rounds, options.each) if options.here else build_and_measure(options.torch)


if __name__ == "__main__":
    sys.exit(main())
