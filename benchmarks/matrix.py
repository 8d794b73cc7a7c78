"""Times the decoders' 25 Linux cells of torch 2.10 without ROCm, beside a plain loop over the same cells.

    python benchmarks/matrix.py [--no-peer]

The loop builds, repairs, installs and smoke-tests each cell afresh, as cibuildwheel does, with the same
compiler, on every core, and with uv as its installer. Both start with every download made and the compiler, the
Pythons and the codecs installed, as in a pulled image. wheelkiln starts with no torch environment, no compiler cache
and no result. A virtual machine's speed drifts, so wheelkiln runs before, amid and after the loop, and its mean counts.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Plan, make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.engines.variables import cell_variables, library_variables
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.capacity import usable_cores
from wheelkiln.toolchain.environment import installer_python
from wheelkiln.toolchain.gcc import provide_build_tools, provide_gcc
from wheelkiln.toolchain.host import project_environment
from wheelkiln.toolchain.libraries import Libraries, provide_libraries
from wheelkiln.toolchain.sharing import is_torch_environment
from wheelkiln.toolchain.uv import run_uv
from wheelkiln.wheel.providers import never_bundled

ROOT = Path(__file__).resolve().parent.parent
AXES = {"torch": ("2.10",), "backend": ("cpu", "cu126", "cu128", "cu130", "xpu"), "os": ("linux",)}
LEAST_RATIO, MOST_RERUN_SECONDS, MOST_PLAN_SECONDS = 5, 3, 0.3


def repair(cell: Cell, work: Path, log: Log, variables: Mapping[str, str], *options: str) -> Path:
    """Run auditwheel on the wheel in `built/`, as a plain loop does."""
    excluded = [f"--exclude={each}" for each in never_bundled(cell.backend.family, cell.platform.binary_format)]
    command = [sys.executable, "-m", "auditwheel", "repair", f"--plat={cell.platform.wheel_tag}", *excluded, *options]
    log.run([*command, "-w", "repaired", *work.glob("built/*.whl")], env=variables, cwd=work)
    return next(work.glob("repaired/*.whl"))


class PlainLoop:
    def __init__(self, plan: Plan, cache: Cache, log: Log) -> None:
        self._plan, self._cache, self._log = plan, cache, log
        self._settings = {cell: build.settings for build in plan.builds for cell in build.cells}
        project = tomllib.loads((plan.config.source / "pyproject.toml").read_text(encoding="utf-8"))
        self._build_requires = ["build", *project["build-system"]["requires"]]
        self._tools = [provide_gcc(cache, log) / "path", provide_build_tools(cache, log)]

    def download(self) -> None:
        for cell in self._plan.cells:
            self._libraries(cell)
        for cell in {cell.python: cell for cell in self._plan.cells}.values():
            with self._cache.workspace() as work:
                self._environment(cell, work / "env", *self._build_requires, *self._plan.cells[cell].smoke_requires)

    def run(self, cells: Sequence[Cell]) -> None:
        for cell in cells:
            with self._cache.workspace() as work:
                self._test(cell, self._build(cell, work), work)

    def _build(self, cell: Cell, work: Path) -> Path:
        python = self._environment(cell, work / "build-env", *self._build_requires)
        libraries = self._libraries(cell)
        variables = project_environment(work, python.parent, *self._tools)
        variables |= library_variables([libraries.prefix] if libraries.prefix else [])
        variables |= {"CC": "gcc", "CXX": "g++", "CUDA_HOME": str(libraries.cuda_home or "")}
        variables["CMAKE_BUILD_PARALLEL_LEVEL"] = str(usable_cores())
        settings = [f"-C{name}={value}" for name, value in self._settings[cell].config_settings.items()]
        build = [python, "-m", "build", "--wheel", "--no-isolation", *settings, "-o", "built", self._plan.config.source]
        self._log.run(build, env=variables, cwd=work)
        return repair(cell, work, self._log, variables, f"--ldpaths={':'.join(map(str, libraries.folders))}")

    def _test(self, cell: Cell, wheel: Path, work: Path) -> None:
        settings = self._plan.cells[cell]
        python = self._environment(cell, work / "test-env", str(wheel), *settings.smoke_requires)
        variables = project_environment(work) | cell_variables(cell)
        self._log.run([python, self._plan.config.root / str(settings.smoke)], env=variables, cwd=work)

    def _libraries(self, cell: Cell) -> Libraries:
        settings = self._settings[cell]
        return provide_libraries(self._cache, self._log, cell, settings.native_libraries, settings.cuda_libraries)

    def _environment(self, cell: Cell, path: Path, *packages: str) -> Path:
        base = installer_python(self._cache, self._log, cell.python)
        run_uv(self._cache, self._log, ["venv", "--no-project", "--python", base, path])
        run_uv(self._cache, self._log, ["pip", "install", "--python", path, f"torch=={cell.torch}.*", *packages])
        return path / "bin" / "python"


def seconds_of(task: Callable[[], object], times: int = 1) -> float:
    def once() -> float:
        os.sync()  # so that neither side waits for what was written before it
        start = time.monotonic()
        task()
        return time.monotonic() - start

    return statistics.median(once() for _ in range(times))


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--no-peer", action="store_true", help="time wheelkiln alone")
    with_peer = not parser.parse_args().no_peer
    shared = Cache.from_environment()
    with shared.workspace() as work:
        clone = work / "clone"
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        os.environ.update(WHEELKILN_CACHE=str(work / "cache"), WHEELKILN_TORCH_INDEX="off")
        cache = Cache.from_environment()
        for downloads in ("conda", "uv"):
            (shared.root / downloads).mkdir(exist_ok=True)
            (cache.root / downloads).symlink_to(shared.root / downloads)
        plan = make_plan(Selection(project=clone, axes=AXES))
        log = Log(shared.root / "benchmark.txt")
        log.path.unlink(missing_ok=True)
        loop = PlainLoop(plan, cache, log)
        loop.download()

        def wheelkiln(*arguments: str) -> None:
            log.run([sys.executable, "-m", "wheelkiln", *arguments], env=os.environ, cwd=clone)

        select = [f"--{axis}={value}" for axis, values in AXES.items() for value in values]
        build = partial(wheelkiln, "build", "--no-base", *select)

        def build_afresh() -> float:
            for entry in filter(is_torch_environment, cache.store.entries()):
                cache.store.remove(entry)
            os.environ["WHEELKILN_OBJECTS"] = tempfile.mkdtemp(dir=work)
            seconds = seconds_of(build)
            timings = [job["timing"] for job in json.loads((clone / "wheelhouse" / "run.json").read_bytes())["jobs"]]
            if any(timing.get("reused") for timing in timings):
                sys.exit("wheelkiln reused a result, so it did not start afresh")
            compiled = sum({each["build"]: each["objects"]["files_compiled"] for each in timings}.values())
            print(f"wheelkiln, {len(timings)} cells, {compiled} files     {seconds:7.1f} s", flush=True)
            return seconds

        ours = [build_afresh()]
        rerun, planning = seconds_of(build, times=5), seconds_of(lambda: wheelkiln("plan"), times=11)
        print(f"An unchanged rerun               {rerun:7.1f} s  (target {MOST_RERUN_SECONDS} s)")
        print(f"plan, all cells                  {planning:7.2f} s  (target {MOST_PLAN_SECONDS} s)", flush=True)
        is_met = rerun < MOST_RERUN_SECONDS and planning < MOST_PLAN_SECONDS
        if with_peer:
            plain = 0.0
            for half in (list(plan.cells)[::2], list(plan.cells)[1::2]):
                plain += (seconds := seconds_of(partial(loop.run, half)))
                print(f"The plain loop, {len(half)} cells         {seconds:7.1f} s", flush=True)
                ours.append(build_afresh())
            mean = statistics.mean(ours)
            print(f"{plain:.1f} s against {mean:.1f} s: {plain / mean:.2f} times (target {LEAST_RATIO})")
            is_met &= plain / mean >= LEAST_RATIO
        log.path.unlink()  # it stays if a program fails
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
