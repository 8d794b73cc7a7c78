"""The pipeline. A build goes through BUILD_STEPS, and then each of its cells through CELL_STEPS.

With `sdist = true`, one build of the run first goes through SDIST_STEPS, and the builds start from that file.

A step takes the result so far and returns it with its own part added, or raises. runner.py wraps each step in reuse,
scheduling and a retry.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wheelkiln.errors import StepError, UnavailableError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.plan import Build, Plan
from wheelkiln.matrix.platforms import require_host
from wheelkiln.pipeline.attempts import AttemptLog
from wheelkiln.pipeline.build_warnings import read_build_warnings
from wheelkiln.pipeline.engines.engine import OBJECTS_LOG, BuildRequest, Engine, architectures_of
from wheelkiln.pipeline.facts import ProjectFacts
from wheelkiln.pipeline.inputs import one_cell_of_each_torch
from wheelkiln.pipeline.linkage import Linkage, host_files_in
from wheelkiln.pipeline.objects import Meter, Note
from wheelkiln.pipeline.results import Result
from wheelkiln.pipeline.scheduler import Compilers, Scheduler
from wheelkiln.pipeline.sdist import repack, unpack
from wheelkiln.pipeline.smoke.run import SmokeTest, run_smoke_test
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.pipeline.wheelhouse import build_key
from wheelkiln.process import Log
from wheelkiln.record import Proof, Step
from wheelkiln.release.distribution import Distribution
from wheelkiln.release.sdist import Sdist, read_sdist
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.files import link_file, remove_tree
from wheelkiln.toolchain.host import gpu_families
from wheelkiln.toolchain.launcher import host_stand_ins
from wheelkiln.toolchain.libraries import provide_external_libraries
from wheelkiln.toolchain.torch import TorchTemplate
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel, parse_name, read_wheel
from wheelkiln.wheel.audit import audit_wheel
from wheelkiln.wheel.audit.bundled import check_host_files
from wheelkiln.wheel.audit.model import Audit, Expectations, TargetTorch
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.repair import Repair, repair_wheel, with_licences


@dataclass(frozen=True, kw_only=True)
class Task:
    """One build on its way through the steps, or one cell of it."""

    plan: Plan
    build: Build
    label: Label
    engine: Engine | None  # None where the wheel was built elsewhere
    snapshot: Snapshot
    facts: ProjectFacts
    scheduler: Scheduler
    cache: Cache
    reuse: bool
    attempts: AttemptLog
    out: Path  # for the wheel, which must outlast its cells' tests
    work: Path  # is removed after the task's last step
    sdist: Sdist | None = None  # the build's source, once it is made

    @property
    def log(self) -> Log:
        return self.attempts.log

    @property
    def compilers(self) -> Compilers:
        backend, settings = self.build.target.backend, self.build.settings
        with_nvcc = bool(self.facts.kernels) and bool(backend.facts.architectures_variable)
        in_slots = settings.engine == "local" and (bool(backend.cuda) or not (with_nvcc or settings.sycl))
        return self.scheduler.compilers_for(self.facts, with_nvcc=with_nvcc, in_slots=in_slots)

    def emptied(self, name: str) -> Path:
        remove_tree(self.work / name)
        (self.work / name).mkdir()
        return self.work / name

    def read(self, wheel: Path | None) -> Wheel:
        assert wheel
        return self.cache.memo.once(("wheel", wheel), lambda: read_wheel(wheel))


def provision(task: Task, result: Result) -> Result:
    """Copy the checkout or unpack the sdist, and install the compiler, Python, torch and libraries."""
    assert task.engine
    root, source, original = task.plan.config.root, task.plan.config.source, task.snapshot.original
    stand_ins = task.engine.check(task.build, task.snapshot.locate(source), task.facts)
    top = task.emptied("source") if task.sdist else task.snapshot.copy_to(task.work / "source")
    if task.sdist:  # where the project lies in the checkout, so that logs and ccache see the same paths
        unpack(task.sdist, top / source.relative_to(original))
    request = BuildRequest(
        build=task.build,
        cache=task.cache,
        work=task.emptied("engine"),
        top=top,
        root=top / (root if root.is_relative_to(original) else source).relative_to(original),
        source=top / source.relative_to(original),
        facts=task.facts,
        jobs=task.compilers.jobs,
        locks=task.out.with_name("compilers.lock"),
        seconds_lost=task.scheduler.sharing.seconds_lost,
        reuse=task.reuse,
        makes_sdist=task.build.settings.sdist and not task.sdist,
    )
    request.root.mkdir(parents=True, exist_ok=True)
    environment = task.engine.provision(request, task.log)
    task.attempts.add_stand_ins([*host_stand_ins(), *stand_ins, *environment.stand_ins])
    for cell in task.build.cells:
        task.scheduler.fetch_ahead(partial(_fetch_torch, task, cell))
    return replace(result, environment=environment)


def make_sdist(task: Task, result: Result) -> Result:
    """Have the project's build backend make the sdist."""
    assert result.environment
    made = result.environment.compile(task.emptied("compiled"), task.log)
    return replace(result, sdist=read_sdist(repack(made, task.out)).file)


def compile_wheel(task: Task, result: Result) -> Result:
    """Run the project's own build."""
    assert result.environment
    start = task.log.size
    with _metered(task):
        wheel = result.environment.compile(task.emptied("compiled"), task.log)
    if task.sdist and (built := Distribution.of(*parse_name(wheel)[:2])) != task.sdist.distribution:
        raise StepError(
            f"the sdist is {task.sdist.distribution}, but its wheel is {built}; "
            "the version must come from a file in the sdist, where there is no git"
        )
    warnings = read_build_warnings(task.log.path, start, task.work / "source")
    return replace(result, wheel=wheel, proof=Proof.BUILT, warnings=warnings)


def repair(task: Task, result: Result) -> Result:
    """Label the wheel, pin its torch, and bundle the libraries that users lack, with their licences."""
    assert result.environment
    settings, environment = task.build.settings, result.environment
    built, packages = task.read(result.wheel), environment.libraries.packages
    python = f"cp{task.build.oldest_python.replace('.', '').removesuffix('t')}"
    own_python = f"{python}-{task.build.target.cpython_tag}" if settings.pure_python else python
    wanted = Repair(
        label=task.label,
        local_version=task.build.local_version,
        python_tags={"cpython": own_python, "abi3": f"{python}-abi3", "none": "py3-none"}[settings.python_abi],
        family=task.build.target.backend.family,
        pure_python=settings.pure_python,
        bundling=environment.bundling,
        external=packages.shared_libraries_of(settings.external_libraries),
        package_of=lambda library: owner.name if (owner := packages.owner_of(library)) else None,
        environment=environment.variables,
        build_folder=task.work,
    )
    host_files = host_files_in(built, task.cache.used, settings, (task.cache.root, *environment.sdks))
    try:
        repaired = repair_wheel(built, wanted, task.emptied("repair"), task.log)
    except StepError:
        for finding in check_host_files(host_files):  # the likely cause, which the audit will not get to report
            task.log.error(str(finding))
        raise
    return _add_licences(task, replace(result, wheel=repaired, host_files=host_files))


def _add_licences(task: Task, result: Result) -> Result:
    """Finish a repaired wheel, and warn where it differs from the libraries that the config asks for."""
    assert result.environment
    assert result.wheel
    wheel, libraries, compiled = result.wheel, result.environment.libraries, task.cache.used.compiled
    linkage = Linkage(
        wheel=read_wheel(wheel),
        settings=task.build.settings,
        packages=libraries.packages,
        folders=libraries.folders,
        archives=None if compiled is None else {file.name for file in compiled},
    )
    linkage.check_external()
    if licences := linkage.licences:
        wheel = with_licences(wheel, licences, result.environment.variables, task.emptied("licences"), task.log)
    for warning in (warnings := tuple(linkage.warnings())):
        task.log.warning(warning)
    return replace(result, wheel=wheel.rename(task.out / wheel.name), warnings=(*result.warnings, *warnings))


def audit(task: Task, result: Result) -> Result:
    """Check the wheel's binaries against the config, and against each torch that it serves."""
    with contextlib.suppress(OSError):
        remove_tree(task.work / "engine")  # whose links keep a torch on the disk
    torches = []
    for cell in one_cell_of_each_torch(task.build):
        with contextlib.suppress(UnavailableError):  # which that cell's smoke test reports
            torches.append(_libraries_of_torch(task, cell))
    settings = task.build.settings
    external = provide_external_libraries(task.cache, task.log, task.build.target, settings).packages
    expected = Expectations(
        label=task.label,
        settings=settings,
        external=frozenset(map(str.lower, external.shared_libraries_of(settings.external_libraries))),
        host_files=result.host_files,
        torches=tuple(torches),
        kernels=task.facts.kernels,
        from_build=True,
        cross_builder=require_host().cpu if task.build.target.platform.is_emulated else None,
    )
    found = audit_wheel(task.read(result.wheel), expected)
    _log_audit(task, found, torches)
    if found.errors:  # a line for each library, so that a verdict can tell a new one from those of the merge base
        raise StepError("\n".join(f"audit {finding.check}: {finding}" for finding in found.separate_errors))
    # A library that is unlinked, or may not be found, is a feature that users may lack.
    news = [f"audit: {each}" for each in found.findings if each.check == "dependencies" and not each.waived]
    return replace(result, proof=Proof.AUDITED, warnings=(*result.warnings, *news))


def smoke(task: Task, result: Result) -> Result:
    """Install the wheel in a clean environment of the cell, and run it there."""
    (cell,) = task.attempts.cells
    settings = task.plan.cells[cell]
    test = SmokeTest(
        cell=cell,
        wheel=task.read(result.wheel),
        script=task.snapshot.smoke_script(task.plan, cell),
        build_settings=task.build.settings,
        settings=settings,
        root=task.plan.config.root,
        snapshot=task.snapshot,
        may_be_kept=task.engine is not None,
    )
    try:
        with task.cache.workspace() as work:
            passed = run_smoke_test(test, task.cache, work, task.attempts)
            task.scheduler.give_back()  # removing the workspace mostly waits for the disk
        return passed
    except UnavailableError as error:
        if settings.release_proof != Proof.AUDITED or not task.engine:
            raise
        # The config asks for no more than the audit, so the cell ends with that proof, and says why.
        task.log.announce(f"not run: {error}")
        task.cache.used.untracked = True
        return replace(result, reason=str(error))


@dataclass(frozen=True)
class Stage:
    """A step's place in the pipeline."""

    step: Step
    run: Callable[[Task, Result], Result]
    takes: Callable[[Task], contextlib.AbstractContextManager[None]] = lambda task: contextlib.nullcontext()
    reset: Callable[[Task, Result], Result] = lambda task, result: result  # gives a retry the same clean start
    versions_for: str | None = None  # the part of the record that lists what the step installs


def _compilers(task: Task) -> contextlib.AbstractContextManager[None]:
    return task.scheduler.compiling(task.compilers)


def _one_core(task: Task) -> contextlib.AbstractContextManager[None]:
    return task.scheduler.running_python()


def _one_core_and_the_gpu(task: Task) -> contextlib.AbstractContextManager[None]:
    return task.scheduler.running_python(on_gpu=task.build.target.backend.family in gpu_families())


SDIST_STEPS = (
    Stage(Step.PROVISION, provision, versions_for="built"),
    Stage(Step.SDIST, make_sdist, takes=_one_core, reset=provision, versions_for="built"),
)
BUILD_STEPS = (
    Stage(Step.PROVISION, provision, versions_for="built"),
    Stage(Step.COMPILE, compile_wheel, takes=_compilers, reset=provision, versions_for="built"),
    Stage(Step.REPAIR, repair, takes=_one_core),
    Stage(Step.AUDIT, audit),
)
CELL_STEPS = (Stage(Step.SMOKE, smoke, takes=_one_core_and_the_gpu, versions_for="tested"),)


@contextlib.contextmanager
def _metered(task: Task) -> Iterator[None]:
    """Show how far a compile is while it runs, and count its objects however it ends."""
    meter = Meter(
        objects_log=task.work / "engine" / OBJECTS_LOG,
        output=task.log.path,
        last_run=Note(task.cache, build_key(task.plan.config.source, task.build.id)),
        sources=task.facts.source_count,
        jobs=task.compilers.jobs,
    )
    task.log.status, is_complete = meter.status, False
    try:
        yield
        is_complete = True
    finally:
        task.log.status = str
        task.attempts.timing = replace(task.attempts.timing, objects=meter.stop(is_complete=is_complete))


def _fetch_torch(task: Task, cell: Cell) -> None:
    cache = task.cache.watched()
    template = TorchTemplate.of(cache, cell)
    if not template.is_cached and cache.disk.has_room_ahead(template.path):
        with cache.disk.lease(set, task.scheduler.standing_aside), cache.workspace() as work:
            template.provide(Log(work / "log.txt", cell.id))


def _libraries_of_torch(task: Task, cell: Cell) -> TargetTorch:
    """Link torch's own libraries into the task's folder, so that the disk need not hold each whole torch at once."""
    task.cache.disk.release()
    template, torch = TorchTemplate.of(task.cache, cell).provide(task.log)
    folder = task.emptied(f"torch{cell.torch}")
    for file in (template.site_packages / "torch" / "lib").iterdir():
        if providers.is_torch(file.name) and file.is_file():
            link_file(str(file), str(folder / file.name))
    return TargetTorch(str(torch), folder, torch.backend != cell.backend)


def _log_audit(task: Task, found: Audit, torches: list[TargetTorch]) -> None:
    log, build = task.log, task.build
    for use in found.libraries:
        counts = f"{len(use.stable_symbols)} stable and {len(use.unstable_symbols)} unstable symbols"
        log.note(f"{use.path}: torch ABI {use.abi}" + ("" if use.abi == "none" else f", {counts}"))
    for path, architectures in found.gpu_architectures.items():
        log.note(f"{path}: GPU code for {' '.join(architectures) or 'unknown architectures'}")
    present = {name.partition("_")[2].rstrip("af") for names in found.gpu_architectures.values() for name in names}
    default = () if build.settings.gpu_architectures or not present else architectures_of(build, task.facts)
    if lacking := [each for each in default if each.removesuffix("+PTX").replace(".", "") not in present]:
        log.warning(f"the project chose its own GPU architectures, and left out {', '.join(lacking)}")
    for torch in torches:
        log.note(f"looked up the torch symbols in {torch.name}")
    for advice in found.advice:
        log.note(f"advice: {advice}")
    for finding in found.findings:
        if finding.severity == "warning":
            log.warning(f"audit {finding.check}: {finding}")
