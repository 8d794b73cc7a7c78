"""How far each cell of a plan can get on this host, found with the checks that the steps make, and no download."""

from dataclasses import dataclass, replace

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Plan
from wheelkiln.matrix.platforms import host_system
from wheelkiln.pipeline.engines import check_can_build
from wheelkiln.pipeline.survey import survey_project
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.host import gpu_families
from wheelkiln.toolchain.launcher import check_can_launch
from wheelkiln.toolchain.torch import TorchTemplate
from wheelkiln.toolchain.torch_source import InstalledTorch, stand_ins_for
from wheelkiln.toolchain.wine import find_wine


@dataclass(frozen=True)
class Prospect:
    cell: Cell
    proof: str | None  # the most that it can reach
    reason: str | None = None  # why it cannot be built, or cannot be run
    torch_stand_ins: tuple[str, ...] = ()
    other_stand_ins: tuple[str, ...] = ()

    @property
    def stand_ins(self) -> tuple[str, ...]:
        return *self.other_stand_ins, *self.torch_stand_ins


def find_prospects(plan: Plan, cache: Cache) -> list[Prospect]:
    survey = survey_project(plan.config.source)
    found: dict[Cell, Prospect] = {}
    for build in plan.builds:
        try:
            of_compiler = check_can_build(build, plan.config.source, survey)
            of_torch = _torch_stand_ins(plan, build.target, cache)
        except UnavailableError as error:
            found |= {cell: Prospect(cell, None, str(error)) for cell in build.cells}
        else:
            for cell in build.cells:
                found[cell] = _prospect_of_run(plan, Prospect(cell, "audited", None, of_torch, of_compiler), cache)
    return [found[cell] for cell in plan.cells]


def _prospect_of_run(plan: Plan, built: Prospect, cache: Cache) -> Prospect:
    cell = built.cell
    try:
        check_can_launch(cell.os)
        of_torch = _torch_stand_ins(plan, cell, cache)
    except UnavailableError as error:
        return replace(built, reason=str(error))
    wine = find_wine() if cell.os != host_system() else None
    can_use_device = plan.cells[cell].smoke and not of_torch and not wine  # only a script computes anything
    return replace(
        built,
        proof="ran-on-device" if can_use_device and cell.backend.family in gpu_families() else "ran",
        torch_stand_ins=tuple(dict.fromkeys([*built.torch_stand_ins, *of_torch])),
        other_stand_ins=(*built.other_stand_ins, *([wine.as_stand_in] if wine else [])),
    )


def _torch_stand_ins(plan: Plan, cell: Cell, cache: Cache) -> tuple[str, ...]:
    source = TorchTemplate.of(cache, cell, plan.config.compatibility.pypi_backend(cell)).source
    return stand_ins_for(cell, InstalledTorch(cell.torch, source.backend))
