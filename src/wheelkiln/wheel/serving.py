"""Whether a finished wheel is for a cell, by its tags, label and requirements."""

from packaging import tags
from packaging.specifiers import SpecifierSet

from wheelkiln.matrix.axes import Cell
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.torch_abi import allowed_torch_versions
from wheelkiln.wheel.label import Label


def serves(wheel: Wheel, cell: Cell) -> bool:
    version = tuple(map(int, cell.python.removesuffix("t").split(".")))
    abi = f"cp{cell.python.replace('.', '')}"
    system = "win" if cell.os == "windows" else "linux"
    platforms = [tag.platform for tag in wheel.tags if system in tag.platform]
    return bool(
        platforms
        and wheel.tags & {*tags.cpython_tags(version, [abi], platforms), *tags.compatible_tags(version, abi, platforms)}
        and SpecifierSet(wheel.metadata.get("Requires-Python", "")).contains(f"{version[0]}.{version[1]}.99")
        and Label.of(wheel.version).backend in (None, cell.backend)
        and cell.torch in allowed_torch_versions(wheel)
    )
