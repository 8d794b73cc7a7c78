"""Times torchsort, unmodified, for cu128 and five Pythons, beside a plain loop over the same cells.

    python benchmarks/real_matrix.py [--no-peer] [--no-checks] [--out DIR]

The loop builds, repairs, installs and imports each wheel, with the same gcc, nvcc, architectures and MAX_JOBS. Both
start with the toolchains and the five torch environments in place, and wheelkiln with no object file or result. Last,
it checks that the wheels equal those of --no-cache.
"""

import argparse
import json
import os
import runpy
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

from matrix import repair, seconds_of
from wheelkiln.digest import sha256_of
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.engines.variables import GCC_VARIABLES
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.capacity import usable_cores
from wheelkiln.toolchain.cuda import default_architectures, provide_toolkit
from wheelkiln.toolchain.environment import Environment
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.gcc import provide_build_tools, provide_gcc
from wheelkiln.toolchain.host import project_environment
from wheelkiln.toolchain.torch import make_torch_environment
from wheelkiln.toolchain.uv import run_uv

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
AXES = {"torch": ("2.10",), "backend": ("cu128",), "os": ("linux",)}
FIVE, ONE, AGAIN = "Five Pythons", "One Python", "Five again, after an edit to a .py file"
LEAST_RATIOS = {FIVE: 3, ONE: 1.5, AGAIN: 15}


def download_torchsort(folder: Path) -> Path:
    download_sdist = runpy.run_path(str(ROOT / "tests/e2e/downloads.py"))["download_sdist"]
    return Path(download_sdist("torchsort", "0.1.10", folder))


class PlainBuild:
    """One turn of the loop. Making it prepares its environment, which is not timed."""

    def __init__(self, cell: Cell, source: Path, cache: Cache, log: Log, work: Path) -> None:
        self._cell, self._cache, self._log, self._work = cell, cache, log, work
        self._source = shutil.copytree(source, work / "source")
        self._environment: Environment = make_torch_environment(cache, log, cell, work / "env")[0]
        self._environment.install(["build", "setuptools", "wheel"], log)
        cuda, home = str(cell.backend.cuda), work / "cuda"
        toolkit = provide_toolkit(cache, log, cell.platform, cuda, home, None, self._environment.site_packages)
        write_script(home / "bin" / "nvcc", f'exec "{toolkit.nvcc}" "$@"')
        for link, program in toolkit.front_ends.items():
            link.symlink_to(program)
        tools = [provide_gcc(cache, log) / "path", provide_build_tools(cache, log), home / "bin"]
        self._variables = project_environment(work, self._environment.python.parent, *tools) | GCC_VARIABLES
        self._variables |= {"CUDA_HOME": str(home), "MAX_JOBS": os.environ["MAX_JOBS"]}
        self._variables["TORCH_CUDA_ARCH_LIST"] = ";".join(default_architectures(cuda, cell.platform))
        self._run(self._environment.python, "-c", "import build, torch.utils.cpp_extension")  # leaves .pyc files

    def run(self) -> None:
        python = self._environment.python
        self._run(python, "-m", "build", "--wheel", "--no-isolation", "-o", "built", self._source)
        wheel = repair(self._cell, self._work, self._log, self._variables)
        run_uv(self._cache, self._log, ["pip", "install", "--python", python, "--no-deps", wheel])
        self._run(python, "-c", "import torch, torchsort.isotonic_cpu, torchsort.isotonic_cuda")

    def _run(self, *command: str | Path) -> None:
        self._log.run(command, env=self._variables, cwd=self._work)


class Builds:
    """Runs of wheelkiln. Each leaves its wheels in a folder of its name."""

    def __init__(self, source: Path, out: Path, objects: Path) -> None:
        self._source, self._out, self.objects = source, out, objects

    def run(self, name: str, pythons: Sequence[str], objects: str, *options: str, stop_after: float = 0) -> float:
        """Build with the object caches of the name `objects`, and give the seconds that it took."""
        select = [f"--{axis}={value}" for axis, values in {**AXES, "python": pythons}.items() for value in values]
        command = [sys.executable, "-m", "wheelkiln", "build", "--no-base", f"--out={self._out / name}", *select]
        variables = {**os.environ, "WHEELKILN_OBJECTS": str(self.objects / objects)}
        variables |= {"WHEELKILN_DEADLINE": str(round(time.time() + stop_after))} if stop_after else {}

        def build() -> None:
            done = subprocess.run([*command, *options], cwd=self._source, env=variables, capture_output=True, text=True)
            record = self._out / name / "run.json"
            jobs = json.loads(record.read_bytes())["jobs"] if record.exists() else []
            if {job["conclusion"] for job in jobs} != {"timed_out" if stop_after else "success"}:
                sys.exit(f"the run `{name}` did not end as it should:\n{done.stderr}{done.stdout}")

        return seconds_of(build)

    def compiled(self, name: str) -> int:
        """The files and stages that a run of one cell compiled."""
        objects = json.loads((self._out / name / "run.json").read_bytes())["jobs"][-1]["timing"]["objects"]
        return int(objects["files_compiled"] + objects["stages_compiled"])

    def wheels(self, name: str) -> set[str]:
        return set(map(sha256_of, (self._out / name).glob("*.whl")))

    def libraries(self, name: str) -> set[bytes]:
        wheels = [zipfile.Path(wheel, "torchsort/") for wheel in (self._out / name).glob("*.whl")]
        return {file.read_bytes() for wheel in wheels for file in wheel.iterdir() if file.name.endswith(".so")}


def check_reuse(builds: Builds) -> bool:
    fresh = builds.run("fresh", PYTHONS, "fresh", "--no-cache")
    are_equal = (
        len(builds.wheels("fresh")) == len(PYTHONS)
        and builds.wheels("one") <= builds.wheels("five") == builds.wheels("fresh")
        and builds.libraries("again") == builds.libraries("fresh") != set()
    )
    print(f"--no-cache took {fresh:.1f} s, and its wheels are {'the same' if are_equal else 'DIFFERENT'}")
    return are_equal


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--no-peer", action="store_true", help="leave out the plain loop")
    parser.add_argument("--no-checks", action="store_true", help="leave out the check against --no-cache")
    parser.add_argument("--out", type=Path, help="keep the wheels, records and logs in this folder")
    options = parser.parse_args()
    os.environ.setdefault("MAX_JOBS", str(usable_cores()))
    os.environ["WHEELKILN_TORCH_INDEX"] = "off"
    cache = Cache.from_environment()
    with cache.workspace() as work:
        source, log = download_torchsort(work), Log(cache.root / "benchmark.txt")
        log.path.unlink(missing_ok=True)
        cells = make_plan(Selection(project=source, axes={**AXES, "python": PYTHONS})).cells
        loop = [PlainBuild(cell, source, cache, log, work / cell.id) for cell in cells]
        builds = Builds(source, (options.out or work).resolve(), work / "objects")

        ours = {FIVE: builds.run("five", PYTHONS, "five"), ONE: builds.run("one", PYTHONS[:1], "one")}
        unedited = (module := source / "torchsort" / "ops.py").read_bytes()
        module.write_bytes(unedited + b"\nEDITED = True\n")
        ours[AGAIN] = builds.run("again", PYTHONS, "five")
        module.write_bytes(unedited)
        for name, seconds in ours.items():
            print(f"{name:40} {seconds:7.1f} s", flush=True)

        is_met = True
        if not options.no_peer:
            turns = [seconds_of(turn.run) for turn in loop]
            for name, least in LEAST_RATIOS.items():
                plain = turns[0] if name == ONE else sum(turns)
                ratio = plain / ours[name]
                print(f"{name:40} {plain:7.1f} s in the plain loop: {ratio:.2f} times (target {least})", flush=True)
                is_met &= ratio >= least
        is_met &= options.no_checks or check_reuse(builds)
        log.path.unlink()  # it stays if a program fails
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
