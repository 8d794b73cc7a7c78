"""Where on GitHub this wheelkiln comes from, which a project's workflow has to name."""

import importlib.metadata
import json
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from wheelkiln.errors import InputError
from wheelkiln.git import Checkout

_REPOSITORY = r"([A-Za-z0-9][\w-]*/[\w.-]+?)(?:\.git)?/?"
_GITHUB = r"(?:[a-z+]+://)?(?:[^/@]+@)?(?:www\.)?github\.com[:/]"


@dataclass(frozen=True)
class Origin:
    repository: str
    commit: str


# No commit has this hash and no branch may have it for a name, so GitHub refuses the workflow whoever OWNER is.
PLACEHOLDER = Origin("OWNER/wheelkiln", "0" * 40)


def parse_origin(text: str) -> Origin:
    match = re.fullmatch(rf"(?:{_GITHUB})?{_REPOSITORY}@([0-9a-fA-F]{{40}})", text.strip(), re.ASCII)
    if not match:
        raise InputError(f"--workflows-from: {text!r} is not OWNER/REPOSITORY@COMMIT, with the commit's full hash")
    return Origin(match[1], match[2].lower())


def installed_origin() -> Origin | None:
    try:
        recorded = importlib.metadata.distribution("wheelkiln").read_text("direct_url.json")
    except importlib.metadata.PackageNotFoundError:
        return None
    return origin_of(recorded) if recorded else None


def origin_of(direct_url_json: str) -> Origin | None:
    """The origin of an installation from GitHub, or from a clone whose commit GitHub has."""
    direct_url = json.loads(direct_url_json)
    url, commit = direct_url["url"], direct_url.get("vcs_info", {}).get("commit_id")
    if direct_url.get("subdirectory"):  # GitHub finds workflows at the top of a repository only
        return None
    if url.startswith("file:"):
        folder = Path(url2pathname(urlsplit(url).path)).resolve()
        clone = Checkout.holding(folder) if folder.is_dir() else None
        if clone is None or clone.top != folder:
            return None
        url, commit = clone.ask("remote", "get-url", "origin") or "", clone.commit_of(commit or "HEAD")
        if not (commit and clone.ask("for-each-ref", "--contains", commit, "refs/remotes/origin")):
            return None
    match = re.fullmatch(_GITHUB + _REPOSITORY, url, re.ASCII)
    return Origin(match[1], commit) if match and commit else None
