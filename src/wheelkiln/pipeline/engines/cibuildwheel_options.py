"""What a project's own `[tool.cibuildwheel]` says about a cell."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cibuildwheel.selector import selector_matches

from wheelkiln.errors import StepError, UnavailableError
from wheelkiln.fields import read_text
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.pipeline.facts import ProjectFacts

_PYPA_IMAGE = re.compile(r"(quay\.io/pypa/)?manylinux[^/]*")  # which has no toolkit


@dataclass(frozen=True)
class OwnOptions:
    all: Mapping[str, Any]
    cell: Cell

    @classmethod
    def read(cls, source: Path, cell: Cell) -> "OwnOptions":
        file = source / "pyproject.toml"
        try:
            document = tomllib.loads(read_text(file)) if file.exists() else {}
        except tomllib.TOMLDecodeError as error:
            raise StepError(f"pyproject.toml is not valid TOML: {error}") from error
        options = document.get("tool", {}).get("cibuildwheel", {})
        if not isinstance(options.get("overrides", []), list):
            raise UnavailableError("pyproject.toml: write [[tool.cibuildwheel.overrides]], with two brackets")
        return cls(options, cell)

    def get(self, option: str) -> Any:
        return next((table[option] for table in reversed(self._tables) if option in table), None)

    @property
    def image(self) -> str | None:
        option = self.cell.platform.container_option
        image: str | None = self.get(option) if option else None
        return image

    @property
    def has_special_image(self) -> bool:
        """Whether the project names an image that may hold a GPU's toolkit."""
        return bool(self.image and not _PYPA_IMAGE.fullmatch(self.image))

    @property
    def variables(self) -> set[str]:
        """The variables that the project sets, in a table or as a shell's assignments."""
        names: set[str] = set()
        for table in (table for table in self._tables if "environment" in table):
            if table.get("inherit", {}).get("environment", "none") == "none":
                names.clear()
            given = table["environment"]
            names.update(re.findall(r"(?:^|\s)(\w+)=", given) if isinstance(given, str) else given)
        return names

    def has_toolkit(self, settings: BuildSettings, facts: ProjectFacts) -> bool:
        """Whether the project or the config brings the CUDA toolkit, so that ours must not take its place."""
        of_config = (name for name, value in settings.environment.items() if "WHEELKILN_PREFIX" not in value)
        if {"CUDA_HOME", "CUDA_PATH"} & {*self.variables, *of_config}:
            return True
        if not self.cell.platform.container_option:
            return False
        if settings.container or self.has_special_image:
            return True
        return facts.needs_nvcc and bool(self.get("before-all") or self.get("before-build"))

    @property
    def _tables(self) -> list[Mapping[str, Any]]:
        """The tables that apply to the cell, from the most general on."""

        def selects(override: Mapping[str, Any]) -> bool:
            patterns = override.get("select", "")
            return selector_matches(patterns if isinstance(patterns, str) else " ".join(patterns), identifier)

        identifier = identifier_of(self.cell)
        return [self.all, self.all.get(self.cell.platform.system, {}), *filter(selects, self.all.get("overrides", []))]


def identifier_of(cell: Cell) -> str:
    return f"{cell.cpython_tag}-{cell.platform.cibuildwheel}"


def image_of(template: str, cell: Cell) -> str:
    """An image's name with the cell's values. PyTorch's tags are cpu, cuda12.8, rocm7.1 and xpu."""
    backend = cell.backend
    if "{cuda}" in template and not backend.cuda:
        raise StepError(
            f"`container` has {{cuda}}, which a {backend} cell lacks; use {{backend_tag}}, "
            'or set it in an override with match = { backend = "cuda" }'
        )
    tag = backend.family + backend.version
    return template.format(backend=backend, backend_tag=tag, cuda=backend.cuda, torch=cell.torch)
