"""`wheelkiln audit` checks finished wheels, and lists what is wrong with them."""

import argparse
import json
from pathlib import Path

from wheelkiln.cli.wildcards import expand_wildcards
from wheelkiln.flows.audit import audit_files
from wheelkiln.matrix.config import load_config
from wheelkiln.report.audit import audit_as_text, audits_as_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL")
    parser.add_argument("--format", choices=("table", "json"), default="table")
    parser.add_argument("--symbols", action="store_true", help="list each library's torch symbols in the table")
    group = parser.add_argument_group("config", "With any of these, the config's declarations and waivers apply.")
    group.add_argument("--project", type=Path, metavar="DIR")
    group.add_argument("--config", type=Path, metavar="FILE")
    group.add_argument("--profile", metavar="NAME")


def run(options: argparse.Namespace) -> int:
    is_configured = options.project or options.config or options.profile
    config = load_config(options.project or Path(), options.config, options.profile) if is_configured else None
    audits = audit_files(expand_wildcards(options.wheels), config)
    if options.format == "json":
        print(json.dumps(audits_as_json(audits), indent=1))
    else:
        print("\n\n".join(audit_as_text(audit, with_symbols=options.symbols) for audit in audits))
    return 1 if any(audit.errors for audit in audits) else 0
