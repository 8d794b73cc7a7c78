"""The options by which `triage` and `collect` take trunk's records."""

import argparse
from pathlib import Path


def add_trunk_records(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", type=Path, metavar="RUN.json", help="the run of the merge base")
    parser.add_argument(
        "--history",
        type=Path,
        metavar="RUN.json",
        action="append",
        default=[],
        help="a run on trunk; repeat it, oldest first",
    )
