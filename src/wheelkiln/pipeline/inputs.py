"""Everything that goes into a build or a smoke test before it runs. `Usage` adds what it takes as it runs."""

import re
from collections.abc import Iterable
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.axes import Cell, version_key
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.pipeline.results import result_key
from wheelkiln.pipeline.smoke.tree import lies_in_snapshot
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.launcher import can_launch
from wheelkiln.toolchain.rocm import find_host_sdk
from wheelkiln.toolchain.torch import TorchTemplate


def build_result_key(plan: Plan, build: Build, snapshot: Snapshot, cache: Cache) -> str | None:
    """The key of a build's result, or None where some input cannot be followed."""
    settings = build.settings
    torches = _torches([build.target, *one_cell_of_each_torch(build)], cache)
    if torches is None or _names_host_path([*settings.environment.values(), *settings.config_settings.values()]):
        return None
    if find_host_sdk(build.target.backend):  # what was built without it does not count
        return None
    project = plan.config.source.relative_to(snapshot.original).as_posix()
    return result_key(snapshot.files_digest, snapshot.history, project, build.oldest_python, settings, torches)


def smoke_result_key(
    plan: Plan, build: Build, cell: Cell, wheel: tuple[str, str], script: Path | None, snapshot: Snapshot, cache: Cache
) -> str | None:
    """The key of a smoke test's result, or None likewise. `wheel` is its name and its hash."""
    torches = _torches([cell], cache)
    if torches is None or _names_host_path(build.settings.environment.values()):
        return None
    if script and not snapshot.holds(script):
        return None
    files = script and (script.relative_to(snapshot.copy).as_posix(), snapshot.files_digest, snapshot.history)
    own = plan.cells[cell]
    suite = None
    if own.tests:
        if not lies_in_snapshot(plan.config.root, own.tests, snapshot) or _names_host_path(own.tests):
            return None
        folder = plan.config.root.relative_to(snapshot.original).as_posix()
        suite = own.tests, own.tests_timeout, folder, snapshot.files_digest, snapshot.history
    return result_key(wheel, files, suite, build.settings, own.smoke_requires, own.smoke_timeout, torches)


def one_cell_of_each_torch(build: Build) -> list[Cell]:
    oldest_last = sorted(build.cells, key=lambda cell: version_key(cell.python), reverse=True)
    return sorted({cell.torch: cell for cell in oldest_last}.values(), key=lambda cell: version_key(cell.torch))


def _torches(cells: Iterable[Cell], cache: Cache) -> list[object] | None:
    try:
        templates = [TorchTemplate.of(cache, cell) for cell in cells]
    except UnavailableError:
        return None
    for template in templates:  # before a result is looked up
        template.check_for_update()
    return [(each.cell, each.source, can_launch(each.cell.platform)) for each in templates]


def _names_host_path(values: Iterable[str]) -> bool:
    """Whether a value names an absolute path, such as an SDK's folder, whose contents could change."""
    return any(re.search(r"(?:^|[\s=:;,'\"]|-[A-Za-z]+)/[^/\s]", value) for value in values)
