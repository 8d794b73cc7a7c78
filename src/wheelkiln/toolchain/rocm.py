"""Finds AMD's ROCm SDK."""

import os
import re
from pathlib import Path

from wheelkiln.matrix.backends import Backend


def find_host_sdk(backend: Backend) -> Path | None:
    """The host's SDK of the backend's version."""
    named = [Path(os.environ["ROCM_PATH"])] if os.environ.get("ROCM_PATH") else []
    for folder in (*named, *sorted(Path("/opt").glob("rocm*"))):
        file = folder / ".info" / "version"
        if file.is_file() and re.match(rf"{re.escape(backend.version)}\b", file.read_text(encoding="utf-8")):
            return folder
    return None
