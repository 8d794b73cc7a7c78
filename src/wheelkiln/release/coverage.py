"""Which cells of a plan an index serves already."""

from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.release.catalog import Catalog, Entry
from wheelkiln.release.distribution import Distribution
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.serving import serves


def planned_label(build: Build) -> str | None:
    """The local version of the build's wheel."""
    return str(Label.planned(build)) if build.settings.local_version else None


def published_cells(plan: Plan, catalog: Catalog, distribution: Distribution) -> dict[Cell, Entry]:
    """Whole builds only: with fewer cells, a shared wheel would be compiled against another Python or torch."""
    entries = [entry for entry in catalog.entries if Distribution.of(entry.project, entry.version) == distribution]
    published: dict[Cell, Entry] = {}
    for build in plan.builds:
        labelled = [entry for entry in entries if entry.version.local == planned_label(build)]
        served = {cell: entry for cell in build.cells for entry in labelled if serves(entry.outline, cell)}
        if len(served) == len(build.cells):
            published |= served
    return published
