"""`wheelkiln collect`."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

from wheelkiln.cli.outcome import run_and_show
from wheelkiln.cli.plan import add_skip_published, read_published
from wheelkiln.cli.selection import add_selection, read_selection
from wheelkiln.flows.collect import collect_and_judge
from wheelkiln.flows.collect_places import file_locator
from wheelkiln.flows.judging import Outcome
from wheelkiln.pipeline.wheelhouse import Wheelhouse
from wheelkiln.report.annotations import render_annotations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the jobs' artifacts, unpacked into one folder")
    add_selection(parser)
    add_skip_published(parser)
    parser.add_argument("--out", type=Path, default=Path("wheelhouse"), metavar="DIR", help="default: wheelhouse")
    parser.add_argument("--base", type=Path, metavar="RUN.json", help="the run of the merge base; default: GitHub's")
    parser.add_argument(
        "--history",
        type=Path,
        metavar="RUN.json",
        action="append",
        default=[],
        help="a run on trunk; repeat it, oldest first",
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(options: argparse.Namespace) -> int:
    selection = read_selection(options)

    def flow() -> Outcome:
        outcome = collect_and_judge(
            options.results,
            selection,
            options.out,
            base_file=options.base,
            history_files=options.history,
            find_published=None if options.skip_published is None else partial(read_published, options=options),
        )
        if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(step_summary).open("ab") as file:
                file.write(Wheelhouse(options.out).summary.read_bytes())
        if os.environ.get("GITHUB_ACTIONS") == "true":  # the runner reads both streams
            for command in render_annotations(outcome.judgement, file_locator(selection.project)):
                print(command, file=sys.stderr)
        return outcome

    return run_and_show(flow, options)
