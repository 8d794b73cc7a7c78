"""Measures how fast `wheelkiln explain` reads a log, and in how much memory.

    python benchmarks/explain.py [--megabytes 500] [--only KIND]

Each log is read at a fifth of the size and at the whole, in a process of its own. Times are CPU time, start-up
included. The peer is a plain loop that tries one regular expression on each line. Needs a POSIX system.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.triage.logs import load_rules, mask_secrets
from wheelkiln.triage.logs.lines import clean_line
from wheelkiln.triage.logs.noise import mask_noise

LEAST_MB_PER_SECOND = 25
MOST_MEMORY_MB = 150
CAUSE = "csrc/decode.cpp:41:7: error: 'read_rows' was not declared in this scope"
PEER = """
import re, sys
pattern = re.compile(r"error[: ]|Error|FAILED|fatal|undefined reference|No such file|timed out|Killed")
print(sum(1 for line in open(sys.argv[1], errors="replace") if pattern.search(line)))
"""
STAMP = "2026-01-05T10:11:12.1234567Z "


def names(rng: random.Random) -> Iterator[str]:
    while True:
        yield "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=10))


def build_output(rng: random.Random) -> Iterator[str]:
    for count, name in enumerate(names(rng)):
        yield f"{STAMP}[{count}/999999] Building CXX object csrc/CMakeFiles/ops.dir/{name}.cpp.o\n"
        yield f"{STAMP}g++ -O3 -fPIC -Werror=return-type -Iinclude -isystem /env/torch/include -c csrc/{name}.cpp\n"
        yield f"{STAMP}tests/test_ops.py::test_error_{name} \x1b[32mPASSED\x1b[0m [ {count % 100}%]\n"
        if count % 10 == 0:
            yield f"{STAMP}csrc/{name}.cpp:{count}:9: warning: unused variable '{name}' [-Wunused-variable]\n"


def distinct_errors(rng: random.Random) -> Iterator[str]:
    for count, name in enumerate(names(rng)):
        yield f"{STAMP}/build/csrc/{name}.cpp:{count}:9: error: '{name}' was not declared in this scope\n"


def failed_tests(rng: random.Random) -> Iterator[str]:
    for name in names(rng):
        yield f'Traceback (most recent call last):\n  File "tests/test_ops.py", line 9, in test_{name}\n'
        yield f"    check({name})\nAssertionError: {name} differs\n\nFAILED tests/test_ops.py::test_{name} - assert 0\n"


def one_line(rng: random.Random) -> Iterator[str]:
    for name in names(rng):
        yield f"{name} error: " * 1000


KINDS: dict[str, Callable[[random.Random], Iterator[str]]] = {
    "build-output": build_output,
    "distinct-errors": distinct_errors,
    "failed-tests": failed_tests,
    "one-line": one_line,
}


@dataclass(frozen=True)
class Measurement:
    seconds: float
    memory_mb: float
    output: bytes


def write_log(path: Path, kind: str, megabytes: float) -> None:
    left = megabytes * 1e6
    with path.open("w", encoding="utf-8") as log:
        for text in KINDS[kind](random.Random(0)):
            left -= log.write(text)
            if left <= 0:
                break
        log.write(f"\n{CAUSE}\n##[error]Process completed with exit code 1.\n")


def measure(*arguments: str) -> Measurement:
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return Measurement(
        usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output
    )


def explain(log: Path) -> Measurement:
    return measure("-m", "wheelkiln", "explain", str(log), "--format", "json")


def slowest_hostile_line() -> tuple[float, str]:
    """Each pattern meets long repetitions of single signs, and of every start of its rule's examples."""
    signs = [*"a1 .:/\\_-=(['", "a.", "a:", "1:", "a/", "a ", "://", "1 ", "a=", "0x", "token", "?a", "eyJ-", "_ "]
    runs = [(sign * 1200)[:1200] for sign in signs]
    checks: list[tuple[str, Callable[[str], object], list[str]]] = [
        ("masking", lambda text: mask_noise(mask_secrets(clean_line(text.encode()).text)), runs)
    ]
    for rule in load_rules().all:
        starts = [example[:end] for example in rule.examples for end in range(4, len(example), 6)]
        checks.append((rule.name, rule.matches, [*runs, *((start * 300)[:1200] for start in starts)]))
    timings = []
    for name, check, texts in checks:
        check("")
        for text in texts:
            start = time.process_time()
            check(text)
            timings.append((time.process_time() - start, name))
    return max(timings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--only", choices=KINDS)
    options = parser.parse_args()
    size, all_met = options.megabytes, True
    print("| Log | MB/s | Speed against the peer | Time against a fifth of the log | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.txt")
        for kind in [options.only] if options.only else KINDS:
            write_log(log, kind, size / 5)
            small = explain(log)
            write_log(log, kind, size)
            whole, peer = explain(log), measure("-c", PEER, str(log))
            failures = json.loads(whole.output)["failures"]
            # Among millions of failures, the one that stands for the unlisted ones is enough.
            is_found = failures[0]["text"] == CAUSE or failures[-1]["category"] == "overflow"
            speed, growth = size / whole.seconds, whole.seconds / small.seconds
            is_met = is_found and speed >= LEAST_MB_PER_SECOND and whole.memory_mb < MOST_MEMORY_MB and growth < 6.5
            all_met = all_met and is_met
            row = f"{kind} | {speed:.0f} | {peer.seconds / whole.seconds:.1f}x | {growth:.1f}x | {whole.memory_mb:.0f}"
            print(f"| {row} |{'' if is_met else ' MISSED'}", flush=True)
        log.write_text(f"{CAUSE}\n")
        print(f"\nA log of one line: {min(explain(log).seconds for _ in range(5)) * 1000:.0f} ms")
    seconds, name = slowest_hostile_line()
    print(f"Slowest hostile line: {seconds * 1000:.1f} ms ({name})")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
