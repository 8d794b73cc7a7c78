"""Runs wheelkiln on histories made from a seed, and counts where it was wrong. docs/mutations.md has the details."""

import argparse
import contextlib
import os
import queue
import shlex
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from e2e.mutations import scoring
from e2e.mutations.cases import make_case
from e2e.mutations.kernel_trial import play_kernel_case
from e2e.mutations.kernels import KernelCase, make_kernel_case
from e2e.mutations.kiln import CheckError, Kiln
from e2e.mutations.oracle import Oracle
from e2e.mutations.torch_double import serving_torch
from e2e.mutations.trial import find_claims, find_truth

OWN_COMMAND = shlex.join([sys.executable, "-m", "wheelkiln"])


def parse(arguments):
    parser = argparse.ArgumentParser(prog="./nox -s mutations --", description=__doc__)
    parser.add_argument("--cases", type=_positive, help="how many (300, or 40 with --cuda)")
    parser.add_argument("--cuda", action="store_true", help="cases of CUDA kernels for two Pythons, and no others")
    parser.add_argument("--seed", type=int, default=1, help="another seed gives other cases (1)")
    parser.add_argument("--case", type=int, action="append", help="only the case of this number; it can repeat")
    jobs = len(os.sched_getaffinity(0)) + 1  # one of them is usually waiting for the package index
    parser.add_argument("--jobs", type=_positive, default=jobs, help=f"cases at once ({jobs})")
    parser.add_argument("--wheelkiln", default=OWN_COMMAND, metavar="COMMAND", help="on PATH, or an absolute path")
    parser.add_argument("--real-torch", action="store_true", help="install the real torch in place of the double")
    parser.add_argument("--keep", action="store_true", help="keep each case's folder")
    options = parser.parse_args(arguments)
    for program in ("gcc", "g++", "ar", "git", *shlex.split(options.wheelkiln)[:1]):
        if not shutil.which(program):
            parser.error(f"{program} is needed, and was not found")
    return options


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


@contextlib.contextmanager
def prepared(folder, command=OWN_COMMAND, jobs=1, real_torch=False):
    """Yields a function that plays a case in a folder, and returns the counters that it adds to."""
    with contextlib.nullcontext("off") if real_torch else serving_torch(folder / "index") as index:
        oracle, idle = Oracle(folder / "oracle"), queue.SimpleQueue()
        for job in range(jobs):
            idle.put(Kiln(shlex.split(command), folder / f"cache{job}", index))

        def play(case, place):
            kiln = idle.get()
            try:
                if isinstance(case, KernelCase):
                    return play_kernel_case(case, kiln, place)
                truth = find_truth(case, oracle)
                claims = find_claims(case, truth, kiln, place)
            except CheckError as error:
                return {scoring.ERROR: str(error)}
            finally:
                idle.put(kiln)
            reuse = scoring.score_reuse(claims.run) if case.warm and not case.no_cache else []
            return scoring.score(truth, claims) | dict.fromkeys(reuse, "")

        yield play


def rerun_command(options, number):
    words = ["./nox", "-s", "mutations", "--", f"--seed={options.seed}", f"--case={number}", "--keep"]
    words += [f"--wheelkiln={options.wheelkiln}"] * (options.wheelkiln != OWN_COMMAND)
    return shlex.join(words + ["--cuda"] * options.cuda + ["--real-torch"] * options.real_torch)


def describe(options, number, case, counters, seconds):
    findings = [name for name in counters if name in scoring.FINDINGS]
    outcome = ", ".join(findings).upper() or next(iter(counters))
    lines = [f"{number:3} {seconds:4.1f} s  {outcome}: {case}"]
    lines += [f"      seed {options.seed}, case {number}, {name}: {counters[name]}" for name in findings]
    return "\n".join(lines + [f"      {rerun_command(options, number)}"] * bool(findings))


def main(arguments=None):
    options, counts, start = parse(arguments), Counter(), time.monotonic()
    numbers = list(dict.fromkeys(options.case or range(1, (options.cases or (40 if options.cuda else 300)) + 1)))
    jobs = min(options.jobs, len(numbers))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mutations-")))
        cases = Path(tempfile.mkdtemp(prefix="mutation-cases-")) if options.keep else folder
        play = stack.enter_context(prepared(folder, options.wheelkiln, jobs, options.real_torch))
        pool = ThreadPoolExecutor(jobs)
        stack.callback(pool.shutdown, cancel_futures=True)

        def run(number):
            case, began = (make_kernel_case if options.cuda else make_case)(options.seed, number), time.monotonic()
            counters = play(case, cases / f"case{number}")
            print(describe(options, number, case, counters, time.monotonic() - began), flush=True)
            return counters

        for counters in pool.map(run, numbers):
            counts.update(counters.keys())
    print(f"\n{len(numbers)} cases of seed {options.seed} in {time.monotonic() - start:.0f} s\n{scoring.table(counts)}")
    if options.keep:
        print(f"The cases are in {cases}")
    missed = scoring.missed_targets(counts)
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
