"""`wheelkiln collect`: merge and judge the records of a workflow's jobs."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from wheelkiln.cli.outcome import run_and_show
from wheelkiln.cli.plan import add_skip_published, read_published
from wheelkiln.cli.selection import add_selection, read_selection
from wheelkiln.cli.triage import add_trunk_records
from wheelkiln.flows.collect.places import file_locator
from wheelkiln.flows.collect.run import NOTHING_TO_BUILD, collect_and_judge, record_nothing_to_build
from wheelkiln.flows.judging import Outcome
from wheelkiln.pipeline.planning import plan_project
from wheelkiln.pipeline.wheelhouse import Wheelhouse
from wheelkiln.report.annotations import render_annotations
from wheelkiln.report.json_report import dump_json, nothing_built_as_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the jobs' artifacts, unpacked into one folder")
    add_selection(parser)
    add_skip_published(parser)
    parser.add_argument("--out", type=Path, default=Path("wheelhouse"), metavar="DIR", help="default: wheelhouse")
    add_trunk_records(parser)
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(options: argparse.Namespace) -> int:
    selection, published = read_selection(options), None
    if options.skip_published is not None:
        plan = plan_project(selection)
        published = read_published(plan, options)
        if not published.leave_out(plan).builds:
            record_nothing_to_build(plan, options.out)
            _tell_actions(options.out, lambda: [f"::warning title=Nothing to build::{NOTHING_TO_BUILD}"])
            if options.format == "json":
                print(dump_json(nothing_built_as_json(published.note) | published.as_json()))
            return 0

    def flow() -> Outcome:
        outcome = collect_and_judge(
            options.results,
            selection,
            options.out,
            base_file=options.base,
            history_files=options.history,
            published=published,
        )
        _tell_actions(options.out, lambda: render_annotations(outcome.judgement, file_locator(selection.project)))
        return outcome

    return run_and_show(flow, options, published.as_json() if published else None)


def _tell_actions(out: Path, annotations: Callable[[], list[str]]) -> None:
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(step_summary).open("ab") as file:
            file.write(Wheelhouse(out).summary.read_bytes())
    if os.environ.get("GITHUB_ACTIONS") == "true":  # the runner reads both streams
        for command in annotations():
            print(command, file=sys.stderr)
