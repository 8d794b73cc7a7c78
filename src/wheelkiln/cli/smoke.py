"""`wheelkiln smoke`."""

import argparse
from pathlib import Path

from wheelkiln.cli.outcome import run_and_show
from wheelkiln.cli.selection import add_proving, add_selection, read_selection
from wheelkiln.cli.wildcards import expand_wildcards
from wheelkiln.errors import InputError
from wheelkiln.flows.smoke import smoke_and_judge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheel", type=Path, metavar="WHEEL")
    add_selection(parser)
    add_proving(parser, default_out=Path("wheelhouse", "smoke"))


def run(options: argparse.Namespace) -> int:
    selection = read_selection(options)
    wheel, *others = expand_wildcards([options.wheel])
    if others:
        raise InputError(f"{options.wheel} matches {len(others) + 1} files; name one wheel")
    return run_and_show(lambda: smoke_and_judge(wheel, selection, options.out), options)
