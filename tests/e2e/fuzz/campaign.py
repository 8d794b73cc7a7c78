"""Fuzzes the parsers that kiln-image has of its own, with libFuzzer under ASan and UBSan."""

import argparse
import io
import itertools
import os
import random
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import ExifTags, Image

from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import conda_prefix

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
SOURCES = ROOT / "native" / "csrc"
CODECS = {
    "png": ["png_converter", "png_decoder", "png_inflate", "png_kernels", "png_parser", "png_unfilter"],
    "gif": ["gif_decoder", "gif_parser", "lzw"],
    "exif": ["exif"],
    "jpeg_scans": ["jpeg_huffman", "jpeg_scan_skim", "jpeg_scan_walk", "jpeg_scans"],
}
PACKAGES = ["clangxx_impl_linux-64=20", "compiler-rt=20", "llvm-tools=20", "sysroot_linux-64=2.28", "libdeflate"]
FLAGS = ["-std=c++17", "-O1", "-gline-tables-only", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


def build(target, folder, sources=SOURCES):
    """The target's program, which is made in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    prefix = conda_prefix(Cache.from_environment(), Log(folder / "install.txt"), "clang", PACKAGES)
    clang = [prefix / "bin" / "x86_64-conda-linux-gnu-clang++", *FLAGS]

    def compile_file(source):
        output = folder / f"{source.parent.name}-{source.stem}.o"
        options = ["-D_GLIBCXX_ASSERTIONS", f"-I{sources}", f"-I{prefix}/include"]
        subprocess.run([*clang, *options, "-c", source, "-o", output], check=True)
        return output

    files = [HERE / f"{target}.cpp", *(sources / "codecs" / f"{name}.cpp" for name in CODECS[target])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_file, files))
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ldeflate"]
    subprocess.run([*clang, *objects, *libraries, "-o", folder / target], check=True)
    (folder / "llvm-symbolizer").unlink(missing_ok=True)
    (folder / "llvm-symbolizer").symlink_to(prefix / "bin" / "llvm-symbolizer")
    return folder / target


def run(program, *options, **streams):
    """The corpus, and any input that fails, stay beside the program."""
    corpus = program.with_name("corpus")
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS[program.name](random.Random(0))):
        (corpus / f"seed-{number}").write_bytes(seed)
    # No image here passes 65,536 pixels, so a large allocation can only be a header that was believed.
    limits = ["-max_len=8192", "-malloc_limit_mb=16", "-timeout=60"]
    variables = os.environ | {"ASAN_SYMBOLIZER_PATH": str(program.with_name("llvm-symbolizer"))}
    return subprocess.run([program, corpus, *limits, *options], cwd=program.parent, env=variables, **streams)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def chunk(name, contents):
    return struct.pack(">I", len(contents)) + name + contents + struct.pack(">I", zlib.crc32(name + contents))


def png_seeds(chance):
    """Each ends with the byte of options that png.cpp reads."""
    depths = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
    kinds = [(colour_type, depth) for colour_type in depths for depth in depths[colour_type]]
    for (colour_type, depth), interlace, mode in itertools.product(kinds, (0, 1), range(5)):
        width, height, help = chance.randint(1, 12), chance.randint(1, 35), chance.choice((0, 1, 2, 2))
        # Any byte is a valid filter, and there are enough for the largest pixels and for interlacing.
        rows = bytes(chance.choices(range(5), k=(width * max(depth // 2, 1) + 4) * height))
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlace))
        colours = chunk(b"PLTE", chance.randbytes(12)) + chunk(b"tRNS", bytes(chance.choice((2, 6))))
        stream = zlib.compress(rows)
        data = chunk(b"IDAT", rows) if help == 2 else chunk(b"IDAT", stream[:9]) + chunk(b"IDAT", stream[9:])
        yield b"\x89PNG\r\n\x1a\n" + header + colours + data + chunk(b"IEND", b"") + bytes([5 * help + mode])


def gif_seeds(chance):
    for colours, disposal, interlace in itertools.product((2, 16, 256), range(4), (False, True)):
        frames = [Image.frombytes("L", (17, 16), bytes(chance.choices(range(colours), k=272))) for _ in range(3)]
        options = {"disposal": disposal, "interlace": interlace, "transparency": 1, "comment": "text", "loop": 0}
        yield saved(frames[0], "GIF", save_all=True, append_images=frames[1:disposal], **options)


def exif_seeds(chance):
    for format, endian in itertools.product(("JPEG", "PNG"), "<>"):
        exif = Image.Exif()
        exif.endian = endian
        exif.update({ExifTags.Base.Make: "maker", ExifTags.Base.Orientation: chance.randint(2, 8)})
        yield saved(Image.new("L", (1, 1)), format, exif=exif)


def jpeg_seeds(chance):
    """Large enough to be walked in several parts."""
    picture = Image.frombytes("RGB", (20, 20), chance.randbytes(1200)).resize((200, 200), Image.Resampling.BICUBIC)
    for mode, progressive, restarts in itertools.product(("L", "RGB"), (False, True), (0, 2)):
        options = {"progressive": progressive, "restart_marker_rows": restarts, "optimize": mode == "L"}
        yield saved(picture.convert(mode), "JPEG", quality=20, **options)


SEEDS = {"png": png_seeds, "gif": gif_seeds, "exif": exif_seeds, "jpeg_scans": jpeg_seeds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=CODECS, help="by default, all")
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    parser.add_argument(
        "--out", type=Path, default=ROOT / ".nox" / "fuzzing", help="keeps the corpus and failing inputs"
    )
    options = parser.parse_args()
    for target in options.target or CODECS:
        program = build(target, options.out.resolve() / target)
        if run(program, f"-max_total_time={options.seconds}").returncode != 0:
            sys.exit(f"The {target} target failed. To repeat it, run {program} on the input that was saved beside it.")


if __name__ == "__main__":
    main()
