"""Builds a selection, builds its failed cells on the merge base, and judges the two."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from wheelkiln.errors import InputError, StepError
from wheelkiln.flows.base.build import build_base
from wheelkiln.flows.base.change import read_change
from wheelkiln.flows.base.merge_base import MergeBase, find_merge_base
from wheelkiln.flows.judging import Judge, Outcome
from wheelkiln.flows.last_passes import keep_last_passes
from wheelkiln.flows.release import ask_release_gate
from wheelkiln.flows.reproduce import reproduce_command
from wheelkiln.git import Checkout
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline.nightly import with_nightlies
from wheelkiln.pipeline.planning import covers_release, plan_project
from wheelkiln.pipeline.runner import Runner, check_before_running
from wheelkiln.pipeline.source import check_project, take_snapshot
from wheelkiln.pipeline.wheelhouse import Wheelhouse
from wheelkiln.record import FAILED, RunRecord
from wheelkiln.toolchain.cache import Cache


def build_and_judge(
    selection: Selection,
    out: Path,
    *,
    base_ref: str | None,
    use_base: bool,
    reuse: bool = True,
    narrow: Callable[[Plan], Plan] | None = None,
) -> Outcome:
    plan = with_nightlies(plan_project(selection), selection.nightly)
    notes = plan.lost_pythons
    if narrow is not None:
        plan = narrow(plan)
    check_project(plan.config)
    check_before_running(plan)
    judge = Judge(plan.config.root)
    cache = Cache.from_environment()
    wheelhouse = Wheelhouse(out.resolve())

    with cache.locks.holding(str(wheelhouse.path), what=str(out)), cache.workspace() as work:
        snapshot = take_snapshot(plan.config, work / "source", leave_out=[wheelhouse.path, *cache.folders])
        checkout = Checkout(snapshot.original) if snapshot.commit else None
        merge_base = MergeBase(plan.config.base_branch or "main", why_none="--no-base was given")
        if use_base:
            merge_base = find_merge_base(checkout, base_ref, plan.config.base_branch)
        runner = Runner(
            plan=plan,
            partial=not covers_release(selection, plan),
            snapshot=snapshot,
            cache=cache,
            wheelhouse=wheelhouse,
            worth_retrying=judge.worth_retrying,
            reproduce=partial(reproduce_command, selection),
            reuse=reuse,
            publish=True,
        )
        earlier = keep_last_passes(wheelhouse)
        head = ask_release_gate(runner.run(), selection, wheelhouse)

        failed = _failed_cells(plan, head, judge)

        def compare_with(target: MergeBase) -> Outcome:
            base = change = None
            if failed and checkout and target.commit:
                try:
                    base = build_base(runner, selection, failed, checkout, target.commit)
                    change = read_change(Checkout(snapshot.copy), target.commit)
                except (InputError, StepError) as error:
                    notes.append(f"The merge base {target.commit[:7]} could not be built: {error}")
            elif failed:
                notes.append(f"No merge base was built: {target.why_none}.")
            return judge.conclude(
                head, wheelhouse, base=base, earlier=earlier, change=change, base_branch=target.ref, notes=notes
            )

        outcome = compare_with(merge_base)
        if failed and outcome.judgement.gate == "pass" and (local := merge_base.unpushed):
            notes.append(
                f"`{merge_base.ref}` has these failures. `{local.ref}` is ahead of it, and must have them too."
            )
            outcome = compare_with(local)
        return outcome


def _failed_cells(plan: Plan, record: RunRecord, judge: Judge) -> list[Cell]:
    """The failed cells for which the merge base can say something."""
    last = {job.name: job for job in record.jobs}
    failed = [cell for cell in plan.cells if last[cell.id].conclusion in FAILED and not last[cell.id].is_out_of_time]
    return [cell for cell in failed if not judge.machine_failed(last[cell.id])]
