"""The steps that the cells of one build share. Each can be repeated, and starts clean when it is."""

import shutil
from pathlib import Path

from wheelkiln.errors import StepError, UnavailableError
from wheelkiln.matrix.axes import backend_family
from wheelkiln.matrix.config import Config
from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.compile import compile_wheel
from wheelkiln.pipeline.linux import provision_linux
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.pipeline.trail import Trail
from wheelkiln.pipeline.workshop import Workshop, check_host_can_run
from wheelkiln.toolchain.cache import Cache, remove_tree
from wheelkiln.wheel.archive import Wheel, read_wheel
from wheelkiln.wheel.audit import audit_wheel
from wheelkiln.wheel.audit.model import Promise
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.repair import Repair, repair_wheel


class BuildSteps:
    """Each step leaves what the next one needs."""

    _workshop: Workshop
    _compiled: Path
    _repaired: Path

    def __init__(
        self, build: Build, config: Config, snapshot: Snapshot, cache: Cache, work: Path, trail: Trail
    ) -> None:
        self._build = build
        self._config = config
        self._snapshot = snapshot
        self._cache = cache
        self._work = work
        self._trail = trail

    def run(self) -> Path | None:
        """The repaired wheel, or None if a step did not pass."""
        steps = {"provision": self._provision, "compile": self._compile, "repair": self._repair}
        return self._repaired if all(self._trail.take_step(name, action) for name, action in steps.items()) else None

    def _provision(self) -> None:
        if self._build.settings.engine != "local":
            raise UnavailableError("this version of wheelkiln has only the local engine; pass --engine local")
        check_host_can_run(self._build.target)
        remove_tree(self._work / "env")
        pypi_backend = self._config.compatibility.pypi_backend(self._build.target)
        self._workshop = provision_linux(self._build, pypi_backend, self._cache, self._work, self._trail.log)
        self._trail.add_stand_ins(self._workshop.stand_ins)

    def _compile(self) -> None:
        top = self._emptied("source")
        shutil.copytree(self._snapshot.copy, top, symlinks=True, dirs_exist_ok=True)
        source = top / self._config.source.relative_to(self._snapshot.original)
        settings = self._build.settings
        self._compiled = compile_wheel(source, self._emptied("compiled"), self._workshop, settings, self._trail.log)
        self._trail.proof = "built"

    def _repair(self) -> None:
        settings = self._build.settings
        oldest = self._build.oldest_python.replace(".", "")
        repair = Repair(
            label=label_of(self._build),
            local_version=settings.local_version,
            python_tags={"cpython": None, "abi3": f"cp{oldest}-abi3", "none": "py3-none"}[settings.python_abi],
            family=backend_family(self._build.target.backend),
            platform=self._workshop.platform,
            library_folders=self._workshop.library_folders,
            environment=self._workshop.variables,
        )
        self._repaired = repair_wheel(self._compiled, repair, self._emptied("repair"), self._trail.log)

    def _emptied(self, name: str) -> Path:
        remove_tree(self._work / name)
        (self._work / name).mkdir()
        return self._work / name


def label_of(build: Build) -> Label:
    return Label(build.target.backend, stable=build.settings.torch_abi == "stable", torch=build.target.torch)


def audit_step(file: Path, label: Label, build: Build, trail: Trail) -> Wheel:
    promise = Promise(
        label=label,
        extensions=build.settings.extensions,
        stable_extensions=build.settings.stable_extensions,
        from_build=True,
    )
    wheel = read_wheel(file)
    audit = audit_wheel(wheel, promise)
    for use in audit.libraries:
        trail.log.note(f"{use.path}: torch ABI {use.abi}")
    for finding in audit.findings:
        if finding.severity == "warning":
            trail.log.warning(f"audit {finding.check}: {finding.message}")
    if audit.errors:
        raise StepError("\n".join(f"audit {finding.check}: {finding.message}" for finding in audit.errors))
    trail.proof = "audited"
    return wheel
