"""Finds in the repository the files that logs name. Builds run in copies, so the paths differ at the front."""

import re
from pathlib import Path

from wheelkiln.git import Checkout
from wheelkiln.report.annotations import Locate

# The copy of the checkout: `source` in a workspace of the cache (relative under ccache), or `/project` in a container.
_COPY = re.compile(r"(?:.*/work/tmp\w+/source|(?:\.\./)+source|/project)/(.+)")


def file_locator(project: Path) -> Locate:
    checkout = Checkout.holding(project)
    files = {file.relative_to(checkout.top).as_posix() for file in checkout.files()} if checkout else set()

    def locate(logged: str) -> str | None:
        path = logged.replace("\\", "/")
        if (copied := _COPY.fullmatch(path)) and copied[1] in files:
            return copied[1]
        # A relative path starts in a folder that the log does not name, so it must fit one file alone.
        ending = "/" + re.sub(r"^(?:\.\.?/)+", "", path)
        matches = [file for file in files if f"/{file}".endswith(ending)]
        return matches[0] if len(matches) == 1 else None

    return locate
