"""Measures the time and peak memory of `wheelkiln audit` on a 1 GB wheel, beside `auditwheel show`.

    python benchmarks/audit.py [WHEEL]

The default wheel holds one library with 100,000 exports and 1 GiB of GPU code that does not compress.
"""

import random
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.gcc import provide_gcc

MOST_MEGABYTES = 500
TAG = "py3-none-manylinux_2_28_x86_64"
# A child's peak starts at its parent's, so a small process of its own starts each tool.
LAUNCHER = """
import resource, subprocess, sys
print(subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def make_wheel(folder: Path) -> Path:
    payload = random.Random(0).randbytes(1 << 20)
    entry = struct.pack("<HHIQ12xI32x", 2, 0x101, 64, len(payload), 90) + payload
    (folder / "fatbin").write_bytes(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry)
    names = (f"_ZN3big6kernel{number:080d}Ev" for number in range(100_000))
    source = "".join(f".globl {name}\n{name}: ret\n" for name in names)
    (folder / "ops.s").write_text(f'{source}.section .nv_fatbin, "a"\n.rept 1024\n.incbin "fatbin"\n.endr\n')

    tree, dist_info = folder / "tree", folder / "tree" / "big-1.0.dist-info"
    dist_info.mkdir(parents=True)
    (dist_info / "METADATA").write_text("Metadata-Version: 2.1\nName: big\nVersion: 1.0\n")
    (dist_info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n")
    gcc = provide_gcc(Cache.from_environment(), Log(folder / "log.txt")) / "path" / "gcc"
    subprocess.run([gcc, "-shared", "-nostdlib", "-s", "-o", tree / "ops.so", "ops.s"], cwd=folder, check=True)
    subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", folder, tree], check=True, capture_output=True)
    (tree / "ops.so").unlink()
    return next(folder.glob("*.whl"))


def measure(*arguments: str | Path) -> tuple[float, float, int]:
    """Seconds, peak resident megabytes and exit status."""
    start = time.monotonic()
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", *arguments]
    status, kibibytes = map(int, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    return time.monotonic() - start, kibibytes * 1024 / 1e6, status


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        wheel = Path(sys.argv[1]) if sys.argv[1:] else make_wheel(Path(scratch))
        with zipfile.ZipFile(wheel) as archive:
            unpacked = sum(info.file_size for info in archive.infolist())
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.0f} MB, {unpacked / 1e6:.0f} MB unpacked")
        ours, peer = measure("wheelkiln", "audit", wheel), measure("auditwheel", "show", wheel)
    for name, (seconds, megabytes, status) in {"wheelkiln audit": ours, "auditwheel show": peer}.items():
        print(f"{name}  {seconds:5.1f} s  {megabytes:5.0f} MB  exit status {status}")
    print(f"{ours[0] / peer[0]:.2f} of the time and {ours[1] / peer[1]:.2f} of the memory; target {MOST_MEGABYTES} MB")
    return 0 if ours[1] < MOST_MEGABYTES and ours[2] in (0, 1) else 1


if __name__ == "__main__":
    sys.exit(main())
