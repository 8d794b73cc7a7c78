"""Where a cell's torch comes from: PyPI, else PyTorch's index for the backend, else a stand-in."""

import functools
import os
import re
from dataclasses import dataclass
from urllib.parse import unquote

import httpx

from wheelkiln.errors import InputError
from wheelkiln.matrix.axes import Cell

_DEFAULT_INDEX = "https://download.pytorch.org/whl/{backend}"


@dataclass(frozen=True)
class TorchSource:
    backend: str
    index: str | None = None  # None is PyPI


def index_template() -> str | None:
    template = os.environ.get("WHEELKILN_TORCH_INDEX") or _DEFAULT_INDEX
    if template.lower() == "off":
        return None
    if not re.match(r"https?://", template) or "{backend}" not in template:
        raise InputError("WHEELKILN_TORCH_INDEX must be `off`, or an http or https URL with {backend} in it")
    return template


def exact_source(cell: Cell, pypi_backend: str) -> TorchSource | None:
    """Where the cell's own torch would be, or None when that is an index and indexes are off."""
    if cell.backend == pypi_backend:
        return TorchSource(cell.backend)
    template = index_template()
    return None if template is None else TorchSource(cell.backend, template.replace("{backend}", cell.backend))


def why_index_lacks(cell: Cell, index: str) -> str | None:
    try:
        page = _torch_page(index)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = f"HTTP {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else error
        return f"the {cell.backend} index cannot be read ({cause})"
    abi = "cp" + cell.python.replace(".", "")
    platform = "win_amd64" if cell.os == "windows" else 'linux[^-"<]*x86_64'
    if re.search(rf"torch-{re.escape(cell.torch)}\.\d+(\+[\w.]+)?(-\d+)?-cp\d+-{abi}-\w*{platform}", page):
        return None
    return f"the {cell.backend} index has no torch {cell.torch} for Python {cell.python}"


@functools.cache
def _torch_page(index: str) -> str:
    return unquote(httpx.get(f"{index.rstrip('/')}/torch/", follow_redirects=True, timeout=15).raise_for_status().text)
