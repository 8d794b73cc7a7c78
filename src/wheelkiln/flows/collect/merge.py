"""Joins what the build job and the GPU job said of one build, over every attempt of the workflow run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.flows.collect.results import Entries, JobOutput
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.wheelhouse import WITHHELD
from wheelkiln.record import CPU_FOR_INTEL_GPU, GPU_JOB, Conclusion, Job, Proof, Step, Timing

_NO_GPU_RECORD = "Passed where it was built, but its GPU job left no record of this wheel."
_NO_DEVICE = (
    "The smoke test used no device on the GPU runner; check the runner's driver, "
    "and that the smoke script or the suite puts a tensor on the device that WHEELKILN_DEVICE names"
)


@dataclass(frozen=True)
class MergedBuild:
    jobs: tuple[Job, ...]  # a cell without any is missing
    wheel: Path | None


def merge_build(build: Build, built: Sequence[JobOutput], proven: Sequence[JobOutput] | None) -> MergedBuild:
    """Merge one build's outputs, which come oldest first. `proven` holds its GPU job's, or is None without one."""
    # A job that was stopped before it reached this build says nothing about it.
    built = [output for output in built if output.problem or any(output.attempts_at(cell.id) for cell in build.cells)]
    histories = {cell: list(_history(cell, built, proven)) for cell in build.cells}
    wheel = _proven_wheel(build, built, histories)
    jobs = []
    for history in histories.values():
        for number, attempt in enumerate(history, 1):
            for job in attempt:
                passed = number == len(history) and job.passed
                if not (passed and wheel):
                    reason = (job.reason or WITHHELD) if passed else job.reason
                    job = replace(job, wheel=None, wheel_sha256=None, reason=reason)
                jobs.append(replace(job, attempt=number))
    return MergedBuild(tuple(jobs), wheel)


def _history(cell: Cell, built: Sequence[JobOutput], proven: Sequence[JobOutput] | None) -> Iterator[Entries]:
    for output, following in zip(built, [*built[1:], None], strict=False):
        attempts = output.attempts_at(cell.id)
        if not attempts:
            problem = output.problem or "it lacks this cell"
            reason = f"The record of attempt {output.attempt} of its job cannot be used: {problem}."
            yield [Job(name=cell.id, conclusion=Conclusion.STALE, axes=cell.axes, reason=reason)]
        elif proven is None or not (worst := attempts[-1][-1]).passed or not worst.wheel:
            yield from attempts
        else:
            # The GPU's result takes the place of the pass. Beside it, one would look like a rerun of the other.
            end = following.attempt if following else math.inf
            yield from attempts[:-1]
            yield from _on_gpu(worst, [each for each in proven if output.attempt <= each.attempt < end])


def _on_gpu(passed: Job, outputs: Sequence[JobOutput]) -> list[Entries]:
    results = []
    for output in outputs:
        attempts = output.attempts_at(passed.name)
        problem = output.problem or ("it is of another wheel" if _other_wheel(passed, attempts) else None)
        if problem:
            reason = f"The record of attempt {output.attempt} of its GPU job cannot be used: {problem}."
            results.append([replace(passed, conclusion=Conclusion.STALE, reason=reason, timing=None)])
        else:
            results += [[_with_gpu_result(passed, job) for job in attempt] for attempt in attempts]
    if not results:
        return [[replace(passed, conclusion=Conclusion.CANCELLED, reason=_NO_GPU_RECORD)]]
    return [[_with_build_time(passed, job) for job in results[0]], *results[1:]]


def _with_build_time(passed: Job, job: Job) -> Job:
    """Add the build's timing to the first result on the GPU. Its progress says nothing about the GPU job's deadline."""
    if not passed.timing:
        return job
    seconds = {**passed.timing.seconds, **(job.timing.seconds if job.timing else {})}
    return replace(job, timing=replace(passed.timing, seconds=seconds, progress=None))


def _other_wheel(passed: Job, attempts: Sequence[Entries]) -> bool:
    jobs = [passed, *(job for attempt in attempts for job in attempt)]
    return len({job.wheel for job in jobs} - {None}) > 1 or len({job.wheel_sha256 for job in jobs} - {None}) > 1


def _with_gpu_result(passed: Job, result: Job) -> Job:
    inherited = (each for each in passed.stand_ins if each != CPU_FOR_INTEL_GPU)
    job = replace(passed, log=result.log, stand_ins=tuple(dict.fromkeys((*inherited, *result.stand_ins))))
    job = replace(job, tested=result.tested or passed.tested, warnings=result.warnings or passed.warnings)
    build, seconds = (passed.timing or Timing()).build, result.timing and result.timing.seconds
    job = replace(job, timing=Timing(build=build, seconds={GPU_JOB: sum(seconds.values())}) if seconds else None)
    if result.passed and result.proof == Proof.RAN_ON_DEVICE:
        return replace(job, proof=result.proof)
    if result.passed:
        return replace(job, conclusion=Conclusion.UNAVAILABLE, step=Step.SMOKE, reason=_NO_DEVICE)
    return replace(job, conclusion=result.conclusion, proof=result.proof, step=result.step, reason=result.reason)


def _proven_wheel(build: Build, built: Sequence[JobOutput], histories: dict[Cell, list[Entries]]) -> Path | None:
    """The last attempt's wheel, if each cell passed with it or was allowed to be unavailable."""
    if not built:
        return None
    endings = [job for cell in build.cells for job in histories[cell][-1]]
    binding = [job for job in endings if not job.is_optional_and_unavailable]
    names = {job.wheel if job.passed else None for job in binding}
    name = names.pop() if len(names) == 1 else None
    return built[-1].folder / name if name else None
