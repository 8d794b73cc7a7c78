"""How the builds of a plan are spread over the jobs of a GitHub Actions workflow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from typing import Any, TypeVar

from wheelkiln.errors import InputError
from wheelkiln.matrix.axes import NIGHTLY
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.matrix.platforms import PLATFORMS, BinaryFormat
from wheelkiln.pipeline.engines import engine_for
from wheelkiln.pipeline.facts import read_facts
from wheelkiln.pipeline.nightly import choose_day
from wheelkiln.toolchain.launcher import UnderWine, launcher_for

T = TypeVar("T")

MOST_JOBS = 256  # in one matrix
_HOSTED_MINUTES, _SELF_HOSTED_MINUTES = 6 * 60, 5 * 24 * 60  # the longest that GitHub lets a job run
_SET_UP_SECONDS = 3600  # for a build's downloads, repair and audit


@dataclass(frozen=True, kw_only=True)
class Machine:
    """What a build asks of the job that runs it."""

    runner: tuple[str, ...]
    gpu_runner: tuple[str, ...]  # empty where no GPU job follows
    engine: str
    container: str | None
    os: str
    family: str
    needs_wine: bool

    @classmethod
    def of(cls, build: Build) -> "Machine":
        settings, cell = build.settings, build.target
        host = engine_for(build).host_for(cell.platform) or cell.platform
        return cls(
            runner=settings.runner or (host.runner,),
            gpu_runner=settings.gpu_runner if cell.backend.facts.device else (),
            engine=settings.engine,
            container=settings.container,
            os=cell.os,
            family=cell.backend.family,
            needs_wine=isinstance(launcher_for(cell.platform, host), UnderWine),
        )


@dataclass(frozen=True)
class WorkflowJob:
    machine: Machine
    builds: tuple[Build, ...]

    @property
    def id(self) -> str:
        """The name of the job, its artifacts and their folders."""
        first, *others = self.builds
        return f"{first.id}-and-{len(others)}-more" if others else first.id


def spread_over_jobs(plan: Plan) -> list[WorkflowJob]:
    """A job for each build, or for several that share device code. Past GitHub's limit, neighbours are joined too."""
    together = {batch[0].id: batch for batch in _sharing_device_code(plan)}
    later = {build.id for batch in together.values() for build in batch[1:]}
    groups: defaultdict[Machine, list[tuple[Build, ...]]] = defaultdict(list)
    for build in plan.builds:
        if build.id not in later:
            groups[Machine.of(build)].append(together.get(build.id, (build,)))
    _check_gpu_runners(groups)
    if len(groups) > MOST_JOBS:
        raise InputError(
            f"the builds need {len(groups)} kinds of machine, and GitHub runs at most {MOST_JOBS} jobs in a matrix; "
            "give more of them the same runner and container"
        )
    parts = _divide(list(groups.values()), MOST_JOBS)
    return [WorkflowJob(Machine.of(part[0][0]), tuple(chain(*part))) for part in parts]


def _sharing_device_code(plan: Plan) -> Iterator[tuple[Build, ...]]:
    """Batches of the builds that differ only in Python, where a kind of runner has more CUDA builds than it can start.

    Otherwise side by side is quicker, since each further Python still compiles its host code.
    """
    pools: defaultdict[tuple[str, ...], list[Build]] = defaultdict(list)
    builds = [build for build in plan.builds if build.target.backend.cuda]
    if any(build.settings.parallel_jobs < len(builds) for build in builds):
        facts = read_facts(plan.config.source)
        for build in builds:
            if "cuda" in facts.under(build.settings).kernels:
                pools[build.settings.runner].append(build)
    for pool in pools.values():
        siblings: defaultdict[object, list[Build]] = defaultdict(list)
        for build in pool:
            cell, settings = build.target, replace(build.settings, python_abi="")
            caches_stages = settings.engine == "local" and cell.platform.binary_format is BinaryFormat.ELF
            siblings[(cell.torch, cell.backend, cell.os, repr(settings)) if caches_stages else build.id].append(build)
        yield from _divide(list(siblings.values()), min(build.settings.parallel_jobs for build in pool))


def _check_gpu_runners(machines: Iterable[Machine]) -> None:
    """Refuse a GPU runner that is given the wheels of two CPUs, since qemu cannot reach a GPU."""
    served = {(machine.gpu_runner, machine.os) for machine in machines if machine.gpu_runner}
    for runner, os in sorted(served):
        if (runner, other := PLATFORMS[os].emulated_on) in served:
            raise InputError(
                f"the gpu-runner {', '.join(runner)} would get the wheels of both {other} and {os}; "
                f'set it in an override for one of them, as with match = {{ os = "{other}" }}'
            )


def plan_as_github_matrix(plan: Plan, nightly: date | None = None) -> dict[str, Any]:
    """One entry for each job. The manual's page on GitHub Actions describes the keys."""
    day = nightly or choose_day(plan)  # here, since the jobs and their re-runs start at other times
    return {"include": [_matrix_entry(job, plan, day) for job in spread_over_jobs(plan)]}


def _matrix_entry(job: WorkflowJob, plan: Plan, nightly: date | None) -> dict[str, Any]:
    machine = job.machine
    # The default engine depends on the host, so the job is told which one was planned.
    select = [f"--engine {machine.engine}", *(f"--build {build.id}" for build in job.builds)]
    if any(cell.torch == NIGHTLY for build in job.builds for cell in build.cells):
        select.append(f"--nightly {nightly}")
    return {
        "id": job.id,
        "select": " ".join(select),
        "os": machine.os,
        "backend": " ".join(dict.fromkeys(build.target.backend for build in job.builds)),
        "engine": machine.engine,
        "runner": list(machine.runner),
        "gpu_runner": list(machine.gpu_runner),
        "container": machine.container or "",
        "wine": machine.needs_wine,
        "toolchain": f"{machine.engine}-{machine.os}-{machine.family}",
        "minutes": _time_limit(job, plan),
    }


def _time_limit(job: WorkflowJob, plan: Plan) -> int:
    """The job's minutes: on a runner of the project's own, enough for each step to reach its own limit twice."""
    if not (job.machine.gpu_runner or job.builds[0].settings.runner):
        return _HOSTED_MINUTES
    seconds = 0
    for build in job.builds:
        seconds += _SET_UP_SECONDS + build.settings.build_timeout * (1 + len(build.settings.before_build))
        for cell in (plan.cells[each] for each in build.cells):
            seconds += cell.smoke_timeout + (cell.tests_timeout if cell.tests else 0)
    return min(max(2 * seconds // 60, _HOSTED_MINUTES), _SELF_HOSTED_MINUTES)


def _divide(groups: list[list[T]], most: int) -> Iterator[tuple[T, ...]]:
    """Cut each group into even parts. They are as small as can be with `most` in all, or else one for each group."""
    shares = [1] * len(groups)
    for _ in range(min(most, MOST_JOBS, sum(map(len, groups))) - len(groups)):
        shares[max(range(len(groups)), key=lambda at: len(groups[at]) / shares[at])] += 1
    for group, parts in zip(groups, shares, strict=True):
        yield from (tuple(group[len(group) * at // parts : len(group) * (at + 1) // parts]) for at in range(parts))
