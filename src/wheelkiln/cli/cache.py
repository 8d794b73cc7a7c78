"""`wheelkiln cache`."""

import argparse
import json
from dataclasses import asdict

from wheelkiln.errors import InputError
from wheelkiln.report.text import align, inert_for_terminal
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.upkeep import measure, prune

_DEFAULT_DAYS = 14


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    age = parser.add_mutually_exclusive_group()
    age.add_argument(
        "--days", type=int, metavar="N", help=f"prune what was unused for so long; default: {_DEFAULT_DAYS}"
    )
    age.add_argument("--all", action="store_const", const=0, dest="days", help="prune everything")
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(options: argparse.Namespace) -> int:
    if options.days is not None and (options.action != "prune" or options.days < 0):
        raise InputError("--days, with a number from 0 up, and --all go with `wheelkiln cache prune`")
    cache = Cache.from_environment()
    parts = measure(cache)
    before = sum(part.size for part in parts)
    if options.action == "prune":
        prune(cache, _DEFAULT_DAYS if options.days is None else options.days)
        parts = measure(cache)
    size = sum(part.size for part in parts)

    if options.format == "json":
        whole = {"path": str(cache.root), "size": size, "freed": before - size}
        print(json.dumps({**whole, "parts": [asdict(part) for part in parts]}, indent=1))
        return 0
    rows = [
        (part.name, _megabytes(part.size), "" if part.idle_days is None else f"{part.idle_days} days", part.holds)
        for part in parts
    ]
    freed = f" Pruning freed {_megabytes(before - size).strip()}." if options.action == "prune" else ""
    total = f"{cache.root} holds {_megabytes(size).strip()}.{freed}"
    print(*map(inert_for_terminal, [*align([("part", "size", "unused for", "holds"), *rows]), "", total]), sep="\n")
    return 0


def _megabytes(size: int) -> str:
    return f"{size / 1e6:6,.0f} MB"
