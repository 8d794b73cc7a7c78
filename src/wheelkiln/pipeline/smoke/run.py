"""The smoke step: install the wheel in a clean environment, and run it there."""

import contextlib
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from wheelkiln.errors import StepError, UnavailableError
from wheelkiln.matrix.axes import Cell
from wheelkiln.matrix.platforms import BinaryFormat
from wheelkiln.matrix.settings import BuildSettings, CellSettings
from wheelkiln.pipeline.attempts import AttemptLog
from wheelkiln.pipeline.engines.variables import cell_variables, with_prefix
from wheelkiln.pipeline.results import Result
from wheelkiln.pipeline.smoke.contents import Contents, contents_to_try, top_level_names
from wheelkiln.pipeline.smoke.events import Events
from wheelkiln.pipeline.smoke.hip import HipRuntime, provide_hip_runtime
from wheelkiln.pipeline.smoke.mirror import mirror_script
from wheelkiln.pipeline.smoke.outcomes import Outcomes
from wheelkiln.pipeline.smoke.script import Script, read_script
from wheelkiln.pipeline.smoke.suite import SuiteRun
from wheelkiln.pipeline.smoke.sycl import SyclRuntime, provide_sycl_runtime
from wheelkiln.pipeline.smoke.symbols import check_symbols
from wheelkiln.pipeline.smoke.tree import copy_tree
from wheelkiln.pipeline.source import Snapshot
from wheelkiln.process import Log
from wheelkiln.record import Proof
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.cuda import TORCH_CUDA_LIBRARIES
from wheelkiln.toolchain.environment import Environment
from wheelkiln.toolchain.files import remove_tree
from wheelkiln.toolchain.gcc import provide_empty_libraries
from wheelkiln.toolchain.host import gpu_families
from wheelkiln.toolchain.launcher import Interpreter, launcher_for
from wheelkiln.toolchain.libraries import provide_external_libraries, provide_libraries
from wheelkiln.toolchain.torch import InstalledTorch, make_torch_environment, stand_ins_for
from wheelkiln.toolchain.tracing import tracing
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.resolution import is_of_torchs_gpu
from wheelkiln.wheel.requirements import is_torch_requirement, requirements_of

_DRIVER = Path(__file__).with_name("driver.py")
_MOST_WARNINGS = 5
_LONGEST_WARNING = 500


@dataclass(frozen=True, kw_only=True)
class SmokeTest:
    cell: Cell
    wheel: Wheel
    script: Path | None
    build_settings: BuildSettings
    settings: CellSettings
    root: Path  # the config's folder
    snapshot: Snapshot
    may_be_kept: bool

    @cached_property
    def contents(self) -> Contents:
        return contents_to_try(self.wheel, self.build_settings, has_script=self.script is not None)


def run_smoke_test(test: SmokeTest, cache: Cache, work: Path, attempts: AttemptLog) -> Result:
    """Test a cell in the empty workspace `work`."""
    cell, log = test.cell, attempts.log
    launcher = launcher_for(cell.platform)
    launcher_stand_ins = launcher.check()
    _check_driver(test)
    script = read_script(test.script) if test.script else Script()
    environment, torch = make_torch_environment(cache, log, cell, work / "env", with_own_headers=False)
    attempts.add_stand_ins(stand_ins_for(cell, torch.backend))
    is_real = torch.backend == cell.backend
    sycl = provide_sycl_runtime(
        cell, test.build_settings, test.settings, test.wheel, environment, log, is_real_torch=is_real
    )
    hip = HipRuntime() if is_real else provide_hip_runtime(cell.backend, test.wheel, environment, log)
    preload = [] if is_real else _make_up_for_stand_in(test, environment, torch, sycl, hip, log)
    dependencies = [str(each) for each in requirements_of(test.wheel) if not is_torch_requirement(each)]
    requirements = [*dependencies, *test.settings.smoke_requires]
    environment.install([*requirements, *(["pytest"] if script.needs_pytest else [])], log, test.wheel.file)
    events = Events(environment.site_packages, work / "events.jsonl")
    external = provide_external_libraries(cache, log, cell, test.build_settings).prefix
    prefixes = [*filter(None, [external]), *sycl.prefixes, *hip.prefixes]
    with launcher.start(environment.python, cache, work, log, prefixes) as started:
        python = replace(started, variables={**started.variables, **sycl.variables})
        if external and cell.platform.binary_format is BinaryFormat.PE:  # where Python does not search PATH
            line = f"import os; os.add_dll_directory({python.spell(external / 'bin')!a})\n"
            (environment.site_packages / "wheelkiln-external.pth").write_text(line, encoding="utf-8")
        attempts.add_stand_ins([*launcher_stand_ins, *sycl.stand_ins])
        device = cell.backend.facts.device if is_real and not sycl.stand_ins else None
        run = _Driver(test, script, environment, python, events, work, preload, external, device, log)
        try:
            reports = [run.drive(with_pytest=not script.runs_itself)]
            if test.script and events.left_unrun(test.script, reports[0]["has_tests_for"]):
                log.note("the script has tests that it did not give to a test runner, so pytest runs them")
                environment.install([*requirements, "pytest"], log)
                reports.append(run.drive(with_pytest=True))
            tests_passed = events.count_passed()
            for report in reports:
                _check_report(report, cell, torch)
            outcomes = None
            if test.settings.tests:
                environment.install([*requirements, "pytest"], log)
                outcomes = run.run_suite(reports[0]["device"], torch)
        finally:
            environment.check_template()
    errors = list(dict.fromkeys(text[:_LONGEST_WARNING] for report in reports for text in report["load_errors"]))
    warnings = tuple(f"The package caught an error from its extension: {text}" for text in errors[:_MOST_WARNINGS])
    for warning in warnings:
        log.warning(warning)
    used_device = any(report["used_device"] for report in reports) or (outcomes and outcomes.used_device)
    proof = Proof.RAN_ON_DEVICE if used_device else Proof.RAN
    log.note(f"{proof} with Python {reports[0]['python']} and torch {reports[0]['torch']}")
    return Result(proof=proof, warnings=warnings, tests_passed=tests_passed, suite=outcomes.suite if outcomes else None)


def _check_driver(test: SmokeTest) -> None:
    for binary in test.contents.libraries:
        drivers = list(filter(providers.is_driver, binary.needed))
        if drivers and (test.cell.backend.family not in gpu_families() or test.cell.platform.is_emulated):
            raise UnavailableError(
                f"{binary.path} needs {drivers[0]}, which comes with a GPU's driver, and this host has no such GPU; "
                'build on one that has, or keep the wheel with release-proof = "audited" for `wheelkiln smoke` there'
            )


@dataclass(frozen=True)
class _Driver:
    """One attempt's environment, in which the driver can be started."""

    test: SmokeTest
    script: Script
    environment: Environment
    python: Interpreter
    events: Events
    work: Path
    preload: list[Path]
    external: Path | None  # the prefix of `external-libraries`
    device: str | None
    log: Log

    def drive(self, *, with_pytest: bool) -> Any:
        """Run the driver, and give its report."""
        test, spell, contents = self.test, self.python.spell, self.test.contents
        order_file, report_file = self.work / "order.json", self.work / "report.json"
        report_file.unlink(missing_ok=True)
        top, script = self._copy_script() if test.script else (None, None)
        order = {
            "script": script and spell(script),
            "top": top and spell(top),
            "with_pytest": with_pytest,
            "helpers": self.script.helpers,
            "needs_unittest": self.script.needs_unittest,
            "packages": contents.packages,
            "top_level": contents.top_level,
            "extensions": contents.extensions,
            "imports": contents.imports,
            "libraries": {str(binary.path): contents.modules.get(binary.path) for binary in contents.libraries},
            "preload": [spell(library) for library in self.preload],
            "device": self.device,
            "report": spell(report_file),
        }
        order_file.write_text(json.dumps(order), encoding="utf-8")
        driver = shutil.copyfile(_DRIVER, self.environment.site_packages / "_wheelkiln_driver.py")
        with self._variables({"WHEELKILN_EVENTS": spell(self.events.file)}) as variables:
            self.python.run(["-B", spell(driver), spell(order_file)], self.log, variables, test.settings.smoke_timeout)
        if not report_file.exists():
            raise StepError("the smoke test ended the process before it was proven; end it with sys.exit or a return")
        return json.loads(report_file.read_text(encoding="utf-8"))

    def run_suite(self, device: str | None, torch: InstalledTorch) -> Outcomes:
        """Run the project's own suite. `device` is the one that the driver found ready."""
        test, settings = self.test, self.test.settings
        suite = SuiteRun(
            arguments=settings.tests,
            timeout=settings.tests_timeout,
            tree=copy_tree(test.root, settings.tests, test.snapshot, self.work / "source"),
            top_level=top_level_names(test.wheel),
            site_packages=self.environment.site_packages,
            python=self.python,
            work=self.work,
            preload=self.preload,
            device=device,
        )
        with self._variables({"WHEELKILN_DEVICE": device} if device else {}) as variables:
            outcomes = suite.run(variables, self.log)
        if others := outcomes.other_torches:
            raise StepError(f"the suite ran with the torch in {min(others)}, not the cell's torch {torch}")
        return outcomes

    def _variables(self, more: Mapping[str, str]) -> contextlib.AbstractContextManager[Mapping[str, str]]:
        """The variables for the project's tests. What they use within the block is traced, where that can be done."""
        test, cache, external = self.test, self.environment.cache, self.external
        given = with_prefix(test.build_settings.environment, external and self.python.spell(external))
        for name in {"PATH", "LD_LIBRARY_PATH"} & given.keys() & self.python.variables.keys() if external else ():
            given[name] = f"{self.python.variables[name]}{os.pathsep}{given[name]}"  # or the host's would be tested
        own = {**cell_variables(test.cell), **given, **more}
        # The tracer is built with the local engine's compiler, and cannot tell a launcher's own files from the test's.
        is_traced = test.may_be_kept and test.build_settings.engine == "local" and test.cell.platform.is_host
        cache.used.untracked |= not is_traced
        return tracing(cache, self.log, own) if is_traced else contextlib.nullcontext(own)

    def _copy_script(self) -> tuple[Path, Path]:
        """A new copy of the checkout, or of the script's folder, and the script in it."""
        script, snapshot, top = self.test.script, self.test.snapshot, self.work / "source"
        assert script
        (self.work / "pytest.ini").touch()  # ends pytest's search for a config
        if snapshot.holds(script):
            return snapshot.copy_to(top), top / script.relative_to(snapshot.copy)
        remove_tree(top)
        copy = mirror_script(script, top)
        return copy.parent, copy


def _check_report(report: dict[str, Any], cell: Cell, torch: InstalledTorch) -> None:
    if (report["python"], report["torch"]) != (cell.python, str(torch)):
        raise StepError(
            f"the smoke test ran with Python {report['python']} and torch {report['torch']}, "
            f"not the cell's Python {cell.python} and torch {torch}"
        )
    if report["shadowed"]:
        raise StepError(
            f"the smoke test imported {', '.join(report['shadowed'])} from outside the installed wheel; "
            "do not put the source tree on sys.path"
        )


def _make_up_for_stand_in(
    test: SmokeTest, environment: Environment, torch: InstalledTorch, sycl: SyclRuntime, hip: HipRuntime, log: Log
) -> list[Path]:
    """The libraries that the wheel needs, the cell's real torch would have loaded, and the stand-in lacks."""
    family = test.cell.backend.family
    present = {
        file.name for place in ("torch/lib/*", "nvidia/*/lib/*") for file in environment.site_packages.glob(place)
    }
    present |= sycl.libraries | {file.name for file in hip.preload}
    supplied = list(hip.preload)
    if family == "cuda" and test.cell.platform.binary_format is BinaryFormat.ELF and torch.backend == "cpu":
        # Whether or not it names torch's CUDA libraries: --as-needed drops the empty ones that it was linked to.
        check_symbols(test.wheel, environment.site_packages, test.cell.backend, is_of_torchs_gpu)
    for library in sorted({name for binary in test.wheel.binaries for name in binary.needed} - present):
        if providers.gpu_family_of(library) != family:
            continue
        if providers.plain_name(library) == "libcudart":
            folders = provide_libraries(environment.cache, log, test.cell, (), ()).folders
            supplied += [folder / library for folder in folders if (folder / library).exists()][:1]
        elif library in TORCH_CUDA_LIBRARIES:
            empty = provide_empty_libraries(environment.cache, log, TORCH_CUDA_LIBRARIES, test.cell.platform)
            supplied.append(empty / "lib" / library)
        elif providers.is_torch(library) or providers.is_brought_by_torch(library, family):
            raise UnavailableError(
                f"the wheel needs {library}, which the stand-in torch {torch} lacks; "
                f"set WHEELKILN_TORCH_INDEX to reach the {test.cell.backend} build"
            )
    return supplied
