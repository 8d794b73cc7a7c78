"""How far each cell of a plan can get on this host, found with the checks that the steps make, and no download."""

from dataclasses import dataclass

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell, backend_family, host_os
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.pipeline.engines import check_can_build
from wheelkiln.pipeline.survey import Survey, survey_project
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
    stand_ins: tuple[str, ...] = ()


def find_prospects(plan: Plan, cache: Cache) -> list[Prospect]:
    survey = survey_project(plan.config.source)
    found: dict[Cell, Prospect] = {}
    for build in plan.builds:
        try:
            stand_ins = _check_build(plan, build, survey, cache)
        except UnavailableError as error:
            found |= {cell: Prospect(cell, None, str(error)) for cell in build.cells}
        else:
            found |= {cell: _prospect_of_run(plan, cell, stand_ins, cache) for cell in build.cells}
    return [found[cell] for cell in plan.cells]


def _check_build(plan: Plan, build: Build, survey: Survey, cache: Cache) -> tuple[str, ...]:
    return *check_can_build(build, plan.config.source, survey), *_torch_stand_ins(plan, build.target, cache)


def _prospect_of_run(plan: Plan, cell: Cell, of_build: tuple[str, ...], cache: Cache) -> Prospect:
    try:
        check_can_launch(cell.os)
        of_torch = _torch_stand_ins(plan, cell, cache)
    except UnavailableError as error:
        return Prospect(cell, "audited", str(error), of_build)
    wine = find_wine() if cell.os != host_os() else None
    can_use_device = plan.cells[cell].smoke and not of_torch and not wine  # only a script computes anything
    on_device = can_use_device and backend_family(cell.backend) in gpu_families()
    stand_ins = dict.fromkeys([*of_build, *of_torch, *([wine.as_stand_in] if wine else [])])
    return Prospect(cell, "ran-on-device" if on_device else "ran", stand_ins=tuple(stand_ins))


def _torch_stand_ins(plan: Plan, cell: Cell, cache: Cache) -> tuple[str, ...]:
    source = TorchTemplate.of(cache, cell, plan.config.compatibility.pypi_backend(cell)).source
    return stand_ins_for(cell, InstalledTorch(cell.torch, source.backend))
