"""`wheelkiln build`."""

import argparse
from pathlib import Path

from wheelkiln.cli.outcome import run_and_show
from wheelkiln.cli.plan import add_skip_published, read_published
from wheelkiln.cli.selection import add_proving, add_selection, read_selection
from wheelkiln.flows.build import build_and_judge
from wheelkiln.pipeline.planning import plan_project
from wheelkiln.report.json_report import dump_json, nothing_built_as_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add_proving(parser, default_out=Path("wheelhouse"))
    add_skip_published(parser)
    parser.add_argument("--no-cache", action="store_true", help="build and test again even if nothing has changed")
    base = parser.add_mutually_exclusive_group()
    base.add_argument("--base", metavar="REF", help="the branch that the change targets; default: the main branch")
    base.add_argument("--no-base", action="store_true", help="do not build failed cells on the merge base")


def run(options: argparse.Namespace) -> int:
    selection, published = read_selection(options), None
    if options.skip_published is not None:
        plan = plan_project(selection)
        published = read_published(plan, options)
        if not published.leave_out(plan).builds:
            if options.format == "json":
                print(dump_json(nothing_built_as_json(published.note) | published.as_json()))
            return 0
    return run_and_show(
        lambda: build_and_judge(
            selection,
            options.out,
            base_ref=options.base,
            use_base=not options.no_base,
            reuse=not options.no_cache,
            narrow=published.leave_out if published else None,
        ),
        options,
        published.as_json() if published else None,
    )
