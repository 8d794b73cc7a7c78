"""Stands in for `gh release`. A release is a folder under $DOUBLES_STATE, and a draft has a `.draft` file."""

import argparse
import os
import shutil
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
for flag in ("--verify-tag", "--generate-notes"):
    parser.add_argument(flag, action="store_true")
parser.add_argument("--draft", nargs="?", const="true")
parser.add_argument("--pattern")
parser.add_argument("--output", choices=["-"])
group, verb, *rest = sys.argv[1:]
options = parser.parse_args(rest[: rest.index("--")])
tag, *files = rest[rest.index("--") + 1 :]
release = Path(os.environ["DOUBLES_STATE"], f"{group}s", tag)

if verb == "create":
    release.mkdir(parents=True)
    if options.draft == "true":
        (release / ".draft").touch()
elif not release.is_dir():
    sys.exit("release not found")
elif verb == "download":
    sys.stdout.buffer.write((release / options.pattern).read_bytes())
elif verb == "upload":
    for file in map(Path, files):
        if (release / file.name).exists():
            sys.exit(f"asset under the same name already exists: {file.name}")
        shutil.copyfile(file, release / file.name)
elif verb == "edit" and options.draft == "false":
    (release / ".draft").unlink(missing_ok=True)
