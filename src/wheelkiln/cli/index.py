"""`wheelkiln index` adds a folder's wheels to a static package index."""

import argparse
from pathlib import Path

from wheelkiln.errors import InputError
from wheelkiln.release.catalog import parse_url
from wheelkiln.release.index import Hosting, publish
from wheelkiln.report.release import publication_as_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", type=Path, metavar="WHEEL_DIR", help="every labelled wheel in it is published")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the index: new, or an earlier run's")
    parser.add_argument("--index-url", metavar="PUBLIC_URL", help="where DIR is served, for the install commands")
    parser.add_argument("--asset-url", metavar="URL_PREFIX", help="link to the wheels there instead of copying them")
    parser.add_argument(
        "--asset-metadata",
        type=Path,
        metavar="DIR",
        help="write each wheel's metadata file here, for you to upload beside the wheel, and announce it",
    )


def run(options: argparse.Namespace) -> int:
    if options.asset_metadata and options.asset_url is None:
        raise InputError("--asset-metadata needs --asset-url; without it the index holds the metadata itself")
    if options.asset_metadata and options.asset_metadata.is_file():
        raise InputError(f"--asset-metadata: {options.asset_metadata} is a file; give a folder")
    hosting = Hosting(
        index_url=_read_url(options.index_url, "--index-url"),
        asset_url=_read_url(options.asset_url, "--asset-url"),
        asset_metadata=options.asset_metadata,
    )
    print(publication_as_text(publish(options.wheels, options.out, hosting), options.out))
    return 0


def _read_url(text: str | None, option: str) -> str | None:
    try:
        return None if text is None else parse_url(text).rstrip("/")
    except ValueError as error:
        raise InputError(f"{option}: {error}") from error
