"""`wheelkiln build`."""

import argparse
from pathlib import Path

from wheelkiln.cli.outcome import run_and_show
from wheelkiln.cli.selection import add_proving, add_selection, read_selection
from wheelkiln.flows.build import build_and_judge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add_proving(parser, default_out=Path("wheelhouse"))
    base = parser.add_mutually_exclusive_group()
    base.add_argument("--base", metavar="REF", help="the branch that the change targets; default: the main branch")
    base.add_argument("--no-base", action="store_true", help="do not build failed cells on the merge base")


def run(options: argparse.Namespace) -> int:
    selection = read_selection(options)
    return run_and_show(
        lambda: build_and_judge(selection, options.out, base_ref=options.base, use_base=not options.no_base), options
    )
