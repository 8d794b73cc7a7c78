"""`wheelkiln audit`."""

import argparse
import json
from pathlib import Path

from wheelkiln.report.audit import audit_as_text, audits_as_json
from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.audit import audit_wheel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL")
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(options: argparse.Namespace) -> int:
    audits = [audit_wheel(read_wheel(file)) for file in options.wheels]
    if options.format == "json":
        print(json.dumps(audits_as_json(audits), indent=1))
    else:
        print("\n\n".join(map(audit_as_text, audits)))
    return 1 if any(audit.errors for audit in audits) else 0
