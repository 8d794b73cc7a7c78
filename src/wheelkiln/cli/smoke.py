"""`wheelkiln smoke`."""

import argparse
from pathlib import Path

from wheelkiln.cli.outcome import run_and_show
from wheelkiln.cli.selection import add_proving, add_selection, read_selection
from wheelkiln.flows.smoke import smoke_and_judge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheel", type=Path, metavar="WHEEL")
    add_selection(parser)
    add_proving(parser, default_out=Path("wheelhouse", "smoke"))


def run(options: argparse.Namespace) -> int:
    selection = read_selection(options)
    return run_and_show(lambda: smoke_and_judge(options.wheel, selection, options.out), options)
