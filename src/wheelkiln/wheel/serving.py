"""Whether a finished wheel is for a cell, by its tags, label and requirements."""

import re

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelkiln.matrix.axes import Cell
from wheelkiln.wheel.archive import Outline
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.requirements import allowed_torch_versions


def serves(wheel: Outline, cell: Cell) -> bool:
    label = Label.of(wheel.version)
    return (
        _has_tags_for(wheel, cell)
        and _allows_python(wheel, cell)
        and label.backend in (None, cell.backend)
        and label.torch in (None, cell.torch)
        and cell.torch in allowed_torch_versions(wheel)
    )


def _has_tags_for(wheel: Outline, cell: Cell) -> bool:
    version = tuple(map(int, cell.python.removesuffix("t").split(".")))
    abi = cell.cpython_tag
    platforms = [tag for tag in wheel.platform_tags if re.fullmatch(cell.platform.tag_pattern, tag)]
    if not platforms:  # `packaging` would take the host's
        return False
    accepted = {*tags.cpython_tags(version, [abi], platforms), *tags.compatible_tags(version, abi, platforms)}
    return bool(wheel.tags & accepted)


def _allows_python(wheel: Outline, cell: Cell) -> bool:
    try:
        allowed = SpecifierSet(wheel.requires_python)
    except InvalidSpecifier:
        return False
    return allowed.contains(f"{cell.python.removesuffix('t')}.99")
