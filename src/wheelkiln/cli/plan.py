"""`wheelkiln plan`."""

import argparse
import json

from wheelkiln.cli.selection import add_selection, read_selection
from wheelkiln.matrix.plan import make_plan
from wheelkiln.report.plan import plan_as_github_matrix, plan_as_json, plan_as_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--format", choices=("table", "json", "github"), default="table")


def run(options: argparse.Namespace) -> int:
    plan = make_plan(read_selection(options))
    if options.format == "json":
        print(json.dumps(plan_as_json(plan), indent=1))
    elif options.format == "github":
        print(json.dumps(plan_as_github_matrix(plan)))
    else:
        print(plan_as_text(plan))
    return 0
