"""Where a cell's torch comes from: PyPI, else PyTorch's index for the backend, else a stand-in."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import httpx

from wheelkiln.errors import InputError, StepError, UnavailableError
from wheelkiln.matrix.axes import Cell

_DEFAULT_INDEX = "https://download.pytorch.org/whl/{backend}"


@dataclass(frozen=True)
class TorchSource:
    backend: str
    index: str | None = None  # None is PyPI


@dataclass(frozen=True)
class InstalledTorch:
    release: str  # 2.10.0
    backend: str

    def __str__(self) -> str:
        return f"{self.release}+{self.backend}"


def read_torch(site_packages: Path) -> InstalledTorch:
    text = (site_packages / "torch" / "version.py").read_text(encoding="utf-8")
    match = re.search(r"^__version__\b.*['\"]([^+'\"]+)\+([\w.]+)", text, re.MULTILINE)
    if match is None:
        raise StepError(f"the torch in {site_packages} does not name its version and backend")
    return InstalledTorch(release=match[1], backend=match[2])


def stand_ins_for(cell: Cell, backend: str) -> tuple[str, ...]:
    """What a record says of a torch with this backend in the cell."""
    if backend == cell.backend:
        return ()
    return (f"the {backend} build of torch {cell.torch} stood in for the {cell.backend} build",)


def choose_source(
    cell: Cell, is_cached: Callable[[TorchSource], bool] = lambda source: False
) -> tuple[TorchSource, str | None]:
    """The source, and why an index that was asked is not it."""
    source, reason = exact_source(cell), None
    if source is not None:
        reason = None if source.index is None or is_cached(source) else why_index_lacks(cell, source.index)
        if reason is None:
            return source, None
    if not cell.backend.facts.accepts_stand_in:
        problem = reason or f"no {cell.backend} build of torch can be had"
        raise UnavailableError(f"{problem}; set WHEELKILN_TORCH_INDEX to reach one")
    return TorchSource(str(cell.pypi_backend)), reason


def index_template() -> str | None:
    template = os.environ.get("WHEELKILN_TORCH_INDEX") or _DEFAULT_INDEX
    if template.lower() == "off":
        return None
    if not re.match(r"https?://", template) or "{backend}" not in template:
        raise InputError("WHEELKILN_TORCH_INDEX must be `off`, or an http or https URL with {backend} in it")
    return template


def exact_source(cell: Cell) -> TorchSource | None:
    """Where the cell's own torch would be, or None when that is an index and indexes are off."""
    if cell.backend == cell.pypi_backend:
        return TorchSource(cell.backend)
    template = index_template()
    return None if template is None else TorchSource(cell.backend, template.replace("{backend}", cell.backend))


def why_index_lacks(cell: Cell, index: str) -> str | None:
    page, cause = _torch_page(index)
    if cause:
        return f"the {cell.backend} index cannot be read ({cause})"
    wheel = rf"torch-{re.escape(cell.torch)}\.\d+(\+[\w.]+)?(-\d+)?-cp\d+-{cell.cpython_tag}-"
    if re.search(f"{wheel}({cell.platform.tag_pattern})", page):
        return None
    return f"the {cell.backend} index has no torch {cell.torch} for Python {cell.python}"


@functools.cache
def _torch_page(index: str) -> tuple[str, str | None]:
    """The page, or why it cannot be read."""
    try:
        response = httpx.get(f"{index.rstrip('/')}/torch/", follow_redirects=True, timeout=15)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return "", str(error) or type(error).__name__
    return unquote(response.text), None if response.is_success else f"HTTP {response.status_code}"
