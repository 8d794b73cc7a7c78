"""Measures how much work torchsort's build repeats if the deadline stops it halfway, and another attempt resumes it.

    python benchmarks/resume.py [--turns N] [--out DIR]

Work is CPU time. A shared machine's speed varies, so two lanes run at once. In each turn, one builds whole and then in
halves, and the other the other way round. First two whole builds run so, which shows the error of this method. The
second half gets nothing but the archive that the workflow would upload. Toolchains and torch are in place.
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
from typing import NamedTuple

from real_matrix import PYTHONS, ROOT, Builds, download_torchsort

from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.capacity import usable_cores

MOST_REPEATED = 0.1
PR_SET_CHILD_SUBREAPER = 36


class Trial(NamedTuple):
    """The names of three builds."""

    stopped: str
    resumed: str
    whole: str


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


def in_halves(builds: Builds, first: str, second: str, stop_after: float) -> dict[str, float]:
    def carry(name: str, *arguments: str) -> None:
        command = [ROOT / "ci" / "objects.sh", builds.objects / f"{first}-archives", *arguments]
        subprocess.run(command, env={**os.environ, "WHEELKILN_OBJECTS": str(builds.objects / name)}, check=True)

    carry(first, "unpack")
    stopped = cpu_seconds_of(builds, first, stop_after=stop_after)
    carry(first, "for-attempt", "1")
    carry(second, "unpack")
    return {first: stopped, second: cpu_seconds_of(builds, second)}


def run_lane(builds: Builds, trials: list[Trial], is_whole_first: bool, stop_after: float) -> dict[str, float]:
    """The CPU seconds of each build, by its name."""
    seconds: dict[str, float] = {}
    for stopped, resumed, whole in trials:
        if is_whole_first:
            seconds[whole] = cpu_seconds_of(builds, whole)
        seconds |= in_halves(builds, stopped, resumed, stop_after)
        if not is_whole_first:
            seconds[whole] = cpu_seconds_of(builds, whole)
    return seconds


def compare(builds: Builds, turns: int) -> bool:
    trials = [Trial(f"stopped{number}", f"resumed{number}", f"whole{number}") for number in range(1, 2 * turns + 1)]
    with ProcessPoolExecutor(2) as pair:
        start = time.monotonic()
        one, other = pair.map(cpu_seconds_of, [builds] * 2, ["one", "other"])
        halfway = (time.monotonic() - start) / 2
        print(f"Two whole builds took {one:.0f} and {other:.0f} s of CPU: {other / one - 1:+.1%}", flush=True)
        lanes = [pair.submit(run_lane, builds, trials[lane::2], lane == 0, halfway) for lane in range(2)]
        seconds = lanes[0].result() | lanes[1].result()
    for trial in trials:
        stopped, resumed, whole = (seconds[name] for name in trial)
        first, second, needed = map(builds.compiled, trial)
        print(f"{stopped:.0f} + {resumed:.0f} s against {whole:.0f} s; {first} + {second} of {needed} files and stages")
    in_two = sum(seconds[trial.stopped] + seconds[trial.resumed] for trial in trials)
    repeated = in_two / sum(seconds[trial.whole] for trial in trials) - 1
    is_same = all(builds.wheels(trial.resumed) == builds.wheels(trial.whole) != set() for trial in trials)
    print(f"Repeated: {repeated:.1%} (target under {MOST_REPEATED:.0%})")
    print(f"The resumed wheels are {'the same' if is_same else 'DIFFERENT'}")
    return is_same and repeated < MOST_REPEATED


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--turns", type=int, default=2, choices=range(1, 100), metavar="N", help="2 unless given")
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
