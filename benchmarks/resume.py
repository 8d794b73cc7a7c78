"""Measures how much work torchsort's build repeats if the deadline stops it halfway, and another attempt resumes it.

    python benchmarks/resume.py [--turns N] [--out DIR]

Work is CPU time. A shared machine's speed varies, so each turn runs a whole build at the same time as the two halves.
First two whole builds run so, which shows the error of this method. The second half gets nothing but the archive that
the workflow would upload. Toolchains and torch are in place.
"""

import argparse
import contextlib
import ctypes
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from real_matrix import PYTHONS, ROOT, Builds, download_torchsort

from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.capacity import usable_cores

MOST_REPEATED = 0.1
PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds_of(builds: Builds, name: str, stop_after: float = 0) -> float:
    """Build one Python's wheel. This process adopts killed compilers, or nobody would count their time."""
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("this kernel does not let a process adopt orphans")
    before = os.times()
    builds.run(name, PYTHONS[:1], name, stop_after=stop_after)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def in_halves(builds: Builds, first: str, second: str, stop_after: float) -> tuple[float, float]:
    def carry(name: str, *arguments: str) -> None:
        command = [ROOT / "ci" / "objects.sh", builds.objects / f"{first}-archives", *arguments]
        subprocess.run(command, env={**os.environ, "WHEELKILN_OBJECTS": str(builds.objects / name)}, check=True)

    carry(first, "unpack")
    stopped = cpu_seconds_of(builds, first, stop_after=stop_after)
    carry(first, "for-attempt", "1")
    carry(second, "unpack")
    return stopped, cpu_seconds_of(builds, second)


def compare(builds: Builds, turns: int) -> bool:
    with ProcessPoolExecutor(2) as pair:
        start = time.monotonic()
        one, other = pair.map(cpu_seconds_of, [builds] * 2, ["one", "other"])
        halfway = (time.monotonic() - start) / 2
        print(f"Two whole builds took {one:.0f} and {other:.0f} s of CPU: {other / one - 1:+.1%}", flush=True)
        in_two, in_one, is_same = 0.0, 0.0, True
        for turn in range(1, turns + 1):
            names = [f"{name}{turn}" for name in ("stopped", "resumed", "whole")]
            halves = pair.submit(in_halves, builds, names[0], names[1], halfway)
            whole = pair.submit(cpu_seconds_of, builds, names[2]).result()
            stopped, resumed = halves.result()
            first, second, needed = map(builds.compiled, names)
            print(
                f"The halves took {stopped:.0f} and {resumed:.0f} s, against {whole:.0f} s: "
                f"{(stopped + resumed) / whole - 1:+.1%}. Files and stages: {first} + {second} of {needed}",
                flush=True,
            )
            in_two, in_one = in_two + stopped + resumed, in_one + whole
            is_same &= builds.wheels(names[1]) == builds.wheels(names[2]) != set()
    repeated = in_two / in_one - 1
    print(f"Repeated: {repeated:.1%} (target under {MOST_REPEATED:.0%})")
    print(f"The resumed wheels are {'the same' if is_same else 'DIFFERENT'}")
    return is_same and repeated < MOST_REPEATED


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--turns", type=int, default=3, choices=range(1, 100), metavar="N", help="3 unless given")
    parser.add_argument("--out", type=Path, help="keep the wheels, records and logs in this folder")
    options = parser.parse_args()
    os.environ.setdefault("MAX_JOBS", str(usable_cores()))
    os.environ["WHEELKILN_TORCH_INDEX"] = "off"
    with Cache.from_environment().workspace() as work:
        builds = Builds(download_torchsort(work), (options.out or work).resolve(), work / "objects")
        builds.run("first", PYTHONS[:1], "first")  # installs what is missing
        return 0 if compare(builds, options.turns) else 1


if __name__ == "__main__":
    sys.exit(main())
