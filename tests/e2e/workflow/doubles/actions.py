"""Stands in for the actions that the workflows use. Each keeps its state under $DOUBLES_STATE."""

import glob
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, unquote

STATE = Path(os.environ["DOUBLES_STATE"])
ARTIFACTS = STATE / "artifacts" / os.environ["GITHUB_RUN_ID"]
CACHE = STATE / "cache"
INPUTS = json.loads(os.environ["INPUTS"])


def checkout():
    folder = Path(INPUTS["path"] or ".")
    # act leaves `job.workflow_repository` empty, so the folder tells the two repositories apart.
    if folder.name == "wheelkiln":
        shutil.copytree(STATE / "wheelkiln", folder)
        return
    print(f"The run is of {os.environ['GITHUB_SHA']}")
    folder.mkdir(exist_ok=True)
    depth = [] if INPUTS["fetch-depth"] == "0" else [f"--depth={INPUTS['fetch-depth'] or 1}"]
    for arguments in (
        ["init"],
        ["fetch", *depth, (STATE / "origin").as_uri(), INPUTS["ref"] or os.environ["GITHUB_SHA"]],
        ["checkout", "FETCH_HEAD"],
    ):
        subprocess.run(["git", arguments[0], "--quiet", *arguments[1:]], cwd=folder, check=True)
    subprocess.run(["git", "remote", "add", "origin", (STATE / "origin").as_uri()], cwd=folder, check=True)
    if not depth:  # the whole history comes with every branch
        subprocess.run(["git", "fetch", "--quiet", "--no-tags", "origin"], cwd=folder, check=True)


def setup_uv():
    append("GITHUB_PATH", STATE / "bin")


def upload_artifact():
    name = INPUTS["name"]
    if re.search(r'[":<>|*?\\/\r\n]', name) or (ARTIFACTS / name).exists():
        sys.exit(f"the artifact name {name} is not valid, or is taken")
    root, *patterns = INPUTS["path"].splitlines()
    if Path(root).is_file():
        (ARTIFACTS / name).mkdir(parents=True)
        shutil.copyfile(root, ARTIFACTS / name / Path(root).name)
        return
    left_out = matching(pattern.removeprefix("!") for pattern in patterns)
    for file in matching([f"{root}/**"]) - left_out:  # glob passes over hidden files, as the real one does
        if file.is_file():
            (ARTIFACTS / name / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, ARTIFACTS / name / file.relative_to(root))


def download_artifact():
    found = [ARTIFACTS / INPUTS["name"]] if INPUTS["name"] else list(ARTIFACTS.glob(INPUTS["pattern"]))
    for artifact in found:
        merged = len(found) == 1 or INPUTS["merge-multiple"] == "true"
        shutil.copytree(artifact, Path(INPUTS["path"], "" if merged else artifact.name), dirs_exist_ok=True)


def cache_restore():
    """The newest entry under the first key that starts any. Unlike GitHub's, all branches and tags see each other's."""
    entries = sorted(CACHE.glob("*"), key=lambda entry: -entry.stat().st_mtime)
    keys = [INPUTS["key"], *INPUTS["restore-keys"].split()]
    found = next((entry for key in keys for entry in entries if unquote(entry.name).startswith(key)), None)
    append("GITHUB_OUTPUT", f"cache-primary-key={INPUTS['key']}")
    append("GITHUB_OUTPUT", f"cache-hit={str(bool(found) and unquote(found.name) == INPUTS['key']).lower()}")
    if found and "*" not in INPUTS["path"]:
        Path(INPUTS["path"]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(found, INPUTS["path"])


def cache_save():
    """Saves one file. Of patterns, it only notes what would be saved."""
    entry = CACHE / quote(INPUTS["key"], safe="")
    CACHE.mkdir(exist_ok=True)
    if "*" not in INPUTS["path"]:
        shutil.copyfile(INPUTS["path"], entry)
        return
    patterns = INPUTS["path"].splitlines()
    paths = matching(each for each in patterns if each[0] != "!")
    paths -= matching(each[1:] for each in patterns if each[0] == "!")
    entry.write_text("\n".join(sorted(path.name for path in paths)))


def pypi_publish():
    """The real action's two commands, with the twine of package_index.py. It has no default address."""
    assert INPUTS["repository-url"].startswith("http://127.0.0.1:")
    files, twine = sorted(Path("dist").iterdir()), STATE / "pypi" / "tools" / "bin" / "twine"
    options = [f"--repository-url={INPUTS['repository-url']}", f"-u{INPUTS['user']}", f"-p{INPUTS['password']}"]
    subprocess.run([twine, "check", *files], check=True)
    subprocess.run([twine, "upload", "--non-interactive", *options, *files], check=True)


def matching(patterns):
    return {Path(path) for pattern in patterns for path in glob.glob(pattern, recursive=True)}  # noqa: PTH207


def append(variable, line):
    with Path(os.environ[variable]).open("a") as file:
        print(line, file=file)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
