"""A plan as text, as JSON and as a GitHub Actions matrix."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Plan
from wheelkiln.report.text import align, inert_for_terminal


def plan_as_json(plan: Plan) -> dict[str, Any]:
    return {
        "cells": [{"id": cell.id, **cell.axes} for cell in plan.cells],
        "builds": [
            {"id": build.id, "cells": [cell.id for cell in build.cells], "engine": build.settings.engine}
            for build in plan.builds
        ],
        "dropped": [{"id": cell.id, "reason": reason} for cell, reason in plan.dropped.items()],
    }


def plan_as_text(plan: Plan) -> str:
    rows = [("build", "engine", "torch", "python")]
    for build in plan.builds:
        torches, pythons = (" ".join(_values(build.cells, axis)) for axis in ("torch", "python"))
        rows.append((build.id, build.settings.engine, torches, pythons))
    lines = [f"Cells: {len(plan.cells)}. Builds: {len(plan.builds)}. Dropped: {len(plan.dropped)}.", "", *align(rows)]

    cells_by_reason = defaultdict(list)
    for cell, reason in plan.dropped.items():
        cells_by_reason[reason].append(cell)
    for reason, cells in cells_by_reason.items():
        lines += ["", inert_for_terminal(f"Dropped: {reason}"), *(f"  {cell.id}" for cell in cells)]
    return "\n".join(lines)


def _values(cells: Iterable[Cell], axis: str) -> list[str]:
    return list(dict.fromkeys(cell.axes[axis] for cell in cells))
