"""Proves a finished wheel on this machine, such as one with a GPU."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from wheelkiln.digest import sha256_of
from wheelkiln.errors import InputError
from wheelkiln.flows.judging import Judge, Outcome
from wheelkiln.flows.release import ask_release_gate
from wheelkiln.flows.reproduce import reproduce_command
from wheelkiln.matrix.axes import NIGHTLY
from wheelkiln.matrix.platforms import BinaryFormat
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.nightly import with_nightlies
from wheelkiln.pipeline.planning import covers_release, plan_project
from wheelkiln.pipeline.runner import FinishedWheel, Runner, check_before_running
from wheelkiln.pipeline.source import Snapshot, describe_checkout, take_snapshot
from wheelkiln.pipeline.wheelhouse import Wheelhouse
from wheelkiln.record import Job, read_record
from wheelkiln.toolchain.cache import Cache
from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.binary import closest_platform
from wheelkiln.wheel.requirements import nightly_of, serves


def smoke_and_judge(file: Path, selection: Selection, out: Path) -> Outcome:
    wheel = read_wheel(file.resolve())
    label = wheel.label
    # What the wheel says of itself needs no option.
    pythons = {f"3.{tag.abi[3:]}" for tag in wheel.tags if re.fullmatch(r"cp3\d+t?", tag.abi)}
    named = {"backend": label.backend, "torch": label.torch, "python": min(pythons, default=None)}
    platform = closest_platform(BinaryFormat.ELF, *wheel.platform_tags)
    named["os"] = platform.name if platform.is_emulated else None
    said = {axis: (value,) for axis, value in named.items() if value}
    plan = plan_project(selection if selection.builds else replace(selection, axes={**said, **selection.axes}))
    if nightly := nightly_of(wheel):
        plan = plan.pinned({cell: nightly for cell in plan.cells if cell.torch == NIGHTLY})
    else:
        plan = with_nightlies(plan, selection.nightly)
    cells = [cell for cell in plan.cells if serves(wheel, cell)]
    if not cells:
        raise InputError(
            f"{file.name} is for none of the selected cells, such as {next(iter(plan.cells)).id}; "
            "select one that it is for with --python, --torch, --backend and --os"
        )
    plan = plan.narrowed_to(cells)
    check_before_running(plan)
    judge = Judge(plan.config.root)
    cache = Cache.from_environment()
    wheelhouse = Wheelhouse(out.resolve())
    root = plan.config.root

    origin = _find_origin(wheel.file)  # before `out` is emptied, which may hold that record

    with cache.locks.holding(str(wheelhouse.path), what=str(out)), cache.workspace() as work:
        leave_out = [wheelhouse.path, *cache.folders]
        snapshot = Snapshot(root, root, *describe_checkout(root, leave_out))
        if any(settings.tests or (settings.smoke and snapshot.commit) for settings in plan.cells.values()):
            snapshot = take_snapshot(replace(plan.config, source=root), work / "source", leave_out)
        runner = Runner(
            plan=plan,
            partial=not covers_release(selection, plan),
            snapshot=snapshot,
            cache=cache,
            wheelhouse=wheelhouse,
            worth_retrying=judge.worth_retrying,
            reproduce=partial(reproduce_command, selection, wheel=file),
            finished=FinishedWheel(wheel.file, label, origin),
        )
        record = ask_release_gate(runner.run(), selection, wheelhouse)
        return judge.conclude(record, wheelhouse, base_branch=plan.config.base_branch or "main")


def _find_origin(wheel: Path) -> list[Job]:
    """The jobs that vouch for a wheel, by its hash, in the record beside it."""
    try:
        jobs = read_record(Wheelhouse(wheel.parent).record, with_logs=False).jobs
    except InputError:  # a wheel needs no record to be tested
        return []
    sha256 = sha256_of(wheel)
    return [job for job in jobs if job.built and job.wheel_sha256 == sha256]
