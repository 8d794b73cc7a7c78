"""Times the Windows cpu cell of the decoders from an edit to its verdict, with warm caches.

    python benchmarks/edit_to_verdict.py

The edit passes 32-bit dimensions to aten::permute, so the cell fails, is retried, and is built on the merge base.
The peer is the Linux cell after the same edit, which passes.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_SECONDS = 90
EDITED = Path("native/csrc/abi/stable.cpp")


def build(clone: Path, system: str) -> tuple[float, str]:
    cell = ["--python=3.10", "--torch=2.10", "--backend=cpu", f"--os={system}", "--profile=stable"]
    start = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "wheelkiln", "build", *cell, "--base=HEAD", "--format=json"],
        cwd=clone,
        stdout=subprocess.PIPE,
        check=False,
    )
    judgement = json.loads(done.stdout)
    return time.monotonic() - start, judgement["jobs"][0]["verdict"] if judgement["jobs"] else judgement["gate"]


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        if [build(clone, system)[1] for system in ("linux", "windows")] != ["pass", "pass"]:
            sys.exit("The cells must pass before the edit. Is Wine installed?")
        source = (clone / EDITED).read_text(encoding="utf-8")
        edited = source.replace("Dimensions = std::vector<int64_t>", "Dimensions = std::vector<long>")
        # The stamp keeps an earlier run's object file from being found in the compiler cache.
        (clone / EDITED).write_text(f"{edited}int edit_{time.time_ns()};\n", encoding="utf-8")
        (linux, linux_result), (windows, windows_result) = (build(clone, system) for system in ("linux", "windows"))
    print(f"Linux    {linux:5.1f} s  {linux_result}")
    print(f"Windows  {windows:5.1f} s  {windows_result}  ({windows / linux:.1f} times Linux; target {MOST_SECONDS} s)")
    return 0 if (linux_result, windows_result) == ("pass", "new") and windows < MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
