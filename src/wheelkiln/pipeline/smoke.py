"""The smoke step: install the wheel in a clean environment, and run it there."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from wheelkiln.errors import StepError, UnavailableError
from wheelkiln.matrix.axes import Cell, backend_family
from wheelkiln.matrix.settings import BuildSettings, CellSettings
from wheelkiln.pipeline.engines.workshop import cell_variables
from wheelkiln.pipeline.trail import Trail
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.environment import Environment
from wheelkiln.toolchain.host import gpu_families
from wheelkiln.toolchain.launcher import Launcher, check_can_launch, launch
from wheelkiln.toolchain.libraries import provide_libraries
from wheelkiln.toolchain.torch import make_torch_environment
from wheelkiln.toolchain.torch_source import InstalledTorch, stand_ins_for
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.extensions import find_declared
from wheelkiln.wheel.binary import Binary

_DRIVER = Path(__file__).with_name("smoke_driver.py")
# What find_packages() sweeps into wheels by accident.
_STRAY_NAMES = ("benchmark", "benchmarks", "build", "doc", "docs", "example", "examples", "setup", "test", "tests")
_TORCH_DEVICES = {"cuda": "cuda", "rocm": "cuda", "xpu": "xpu"}


@dataclass(frozen=True, kw_only=True)
class SmokeTest:
    cell: Cell
    wheel: Wheel
    script: Path | None
    build_settings: BuildSettings
    settings: CellSettings
    pypi_backend: str


def run_smoke_test(test: SmokeTest, cache: Cache, trail: Trail) -> None:
    cell, log = test.cell, trail.log
    check_can_launch(cell.os)
    _check_driver(test)
    with cache.workspace() as work:
        place = work / "env"
        environment, torch = make_torch_environment(cache, log, cell, test.pypi_backend, place, with_own_headers=False)
        trail.add_stand_ins(stand_ins_for(cell, torch))
        is_real = torch.backend == cell.backend
        preload = [] if is_real else _make_up_for_stand_in(test, environment, torch, log)
        environment.install([*_dependencies(test.wheel), *test.settings.smoke_requires], log, test.wheel.file)
        with launch(environment.python, cell.os, cache, work, log) as python:
            if python.wine:
                trail.add_stand_ins([python.wine.as_stand_in])
            device = _TORCH_DEVICES.get(backend_family(cell.backend)) if is_real else None
            try:
                report = _drive(test, python, work, preload, device, log)
            finally:
                environment.check_template()
    _check_report(report, cell, torch)
    trail.proof = "ran-on-device" if report["used_device"] else "ran"
    log.note(f"{trail.proof} with Python {report['python']} and torch {report['torch']}")


def _check_driver(test: SmokeTest) -> None:
    for binary in test.wheel.binaries:
        drivers = list(filter(providers.is_driver, binary.needed))
        if drivers and str(binary.path) in _libraries(test) and backend_family(test.cell.backend) not in gpu_families():
            raise UnavailableError(
                f"{binary.path} needs {drivers[0]}, which comes with a GPU's driver, and this host has no such GPU; "
                'build on one that has, or set release-proof = "audited" and run `wheelkiln smoke` there'
            )


def _dependencies(wheel: Wheel) -> list[str]:
    """Those that a plain install brings, apart from torch."""
    requirements = map(Requirement, wheel.metadata.get_all("Requires-Dist") or ())
    return [str(each) for each in requirements if each.name != "torch" and "extra" not in str(each.marker)]


def _drive(test: SmokeTest, python: Launcher, work: Path, preload: list[Path], device: str | None, log: Log) -> Any:
    order_file, report_file = work / "order.json", work / "report.json"
    order = {
        "script": test.script and python.spell(test.script),
        "packages": _top_level_names(test.wheel),
        "imports": _imports(test),
        "libraries": _libraries(test),
        "preload": [python.spell(library) for library in preload],
        "device": device,
        "report": python.spell(report_file),
    }
    order_file.write_text(json.dumps(order), encoding="utf-8")
    variables = {**cell_variables(test.cell), **test.build_settings.environment}
    arguments = ["-B", python.spell(_DRIVER), python.spell(order_file)]
    python.run(arguments, log, variables, test.settings.smoke_timeout)
    if not report_file.exists():
        raise StepError("the smoke test ended the process before it was proven; end it with sys.exit or a return")
    return json.loads(report_file.read_text(encoding="utf-8"))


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


def _make_up_for_stand_in(test: SmokeTest, environment: Environment, torch: InstalledTorch, log: Log) -> list[Path]:
    """The libraries that the wheel needs, the cell's real torch would have loaded, and the stand-in lacks."""
    family = backend_family(test.cell.backend)
    present = {
        file.name for place in ("torch/lib/*", "nvidia/*/lib/*") for file in environment.site_packages.glob(place)
    }
    supplied = []
    for library in sorted({name for binary in test.wheel.binaries for name in binary.needed} - present):
        if providers.gpu_family_of(library) != family:
            continue
        if providers.plain_name(library) == "libcudart":
            folders = provide_libraries(environment.cache, log, test.cell, (), ()).folders
            supplied += [folder / library for folder in folders if (folder / library).exists()][:1]
        elif providers.is_torch(library) or providers.is_brought_by_torch(library, family):
            raise UnavailableError(
                f"the wheel needs {library}, which the stand-in torch {torch} lacks; "
                f"set WHEELKILN_TORCH_INDEX to reach the {test.cell.backend} build"
            )
    return supplied


def _top_level_names(wheel: Wheel) -> list[str]:
    names = {file.parts[0].removesuffix(".py") for file in wheel.installed_files if file.suffix == ".py"}
    return sorted(name for name in names if name.isidentifier() and name not in _STRAY_NAMES)


def _imports(test: SmokeTest) -> list[str]:
    """The packages that hold native code. With no script to exercise the wheel, all its packages and modules."""
    own = list(filter(_is_projects_own, test.wheel.binaries))
    holders = {binary.path.parts[0] for binary in own if len(binary.path.parts) > 1}
    names = [name for name in sorted(holders) if name.isidentifier()]
    if test.script is None:
        names += _top_level_names(test.wheel) + [binary.module_name for binary in own if binary.is_python_module]
    return list(dict.fromkeys(names))


def _libraries(test: SmokeTest) -> list[str]:
    """What must load: the declared extensions, or with no script to exercise the wheel, every library."""
    declared = [*test.build_settings.extensions, *test.build_settings.stable_extensions]
    binaries = [binary for name in declared for binary in find_declared(test.wheel, name)]
    if test.script is None:
        binaries += filter(_is_projects_own, test.wheel.binaries)
    return list(dict.fromkeys(str(binary.path) for binary in binaries if binary.is_library))


def _is_projects_own(binary: Binary) -> bool:
    return not binary.path.parts[0].endswith((".libs", ".data"))
