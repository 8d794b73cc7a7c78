"""The smoke step: install the wheel in a clean environment, and run it there."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelkiln.errors import StepError, UnavailableError
from wheelkiln.matrix.axes import Cell, backend_family, cuda_version
from wheelkiln.matrix.settings import BuildSettings, CellSettings
from wheelkiln.pipeline.trail import Trail
from wheelkiln.pipeline.workshop import cell_variables, check_host_can_run, torch_stand_ins
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.environment import Environment, make_environment
from wheelkiln.toolchain.host import driver_folders, join_paths, project_environment
from wheelkiln.toolchain.libraries import provide_cuda_runtime
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.extensions import find_declared

_DRIVER = Path(__file__).with_name("smoke_driver.py")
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
    check_host_can_run(cell)
    with cache.workspace() as work:
        environment = make_environment(cache, log, cell, test.pypi_backend, work / "env")
        is_real = environment.torch.backend == cell.backend
        trail.add_stand_ins(torch_stand_ins(cell, environment))
        preload = [] if is_real else _make_up_for_stand_in(test, environment, cache, log)
        environment.install([test.wheel.file, *test.settings.smoke_requires], log)

        report_file = work / "report.json"
        order = {
            "script": test.script and str(test.script),
            "packages": _packages(test.wheel),
            "libraries": _libraries(test),
            "preload": [str(library) for library in preload],
            "device": _TORCH_DEVICES.get(backend_family(cell.backend)) if is_real else None,
            "report": str(report_file),
        }
        (work / "order.json").write_text(json.dumps(order), encoding="utf-8")
        variables = project_environment(work, environment.python.parent) | cell_variables(cell)
        if drivers := driver_folders():
            variables["LD_LIBRARY_PATH"] = join_paths(*drivers)
        (work / "run").mkdir()
        log.run(
            [environment.python, "-I", "-u", _DRIVER, work / "order.json"],
            env={**variables, **test.build_settings.environment},
            cwd=work / "run",
            timeout=test.settings.smoke_timeout,
        )
        if not report_file.exists():
            raise StepError("the smoke test ended the process before it was proven; end it with sys.exit or a return")
        report = json.loads(report_file.read_text(encoding="utf-8"))
    _check_report(report, cell, environment)
    trail.proof = "ran-on-device" if report["used_device"] else "ran"
    log.note(f"{trail.proof} with Python {report['python']} and torch {report['torch']}")


def _check_report(report: dict[str, Any], cell: Cell, environment: Environment) -> None:
    if (report["python"], report["torch"]) != (cell.python, str(environment.torch)):
        raise StepError(
            f"the smoke test ran with Python {report['python']} and torch {report['torch']}, "
            f"not the cell's Python {cell.python} and torch {environment.torch}"
        )
    if report["shadowed"]:
        raise StepError(
            f"the smoke test imported {', '.join(report['shadowed'])} from outside the installed wheel; "
            "do not put the source tree on sys.path"
        )


def _make_up_for_stand_in(test: SmokeTest, environment: Environment, cache: Cache, log: Log) -> list[Path]:
    """The libraries that the wheel needs, the cell's real torch would have loaded, and the stand-in lacks."""
    family = backend_family(test.cell.backend)
    present = {
        file.name
        for file in [*environment.site_packages.glob("torch/lib/*"), *environment.site_packages.glob("nvidia/*/lib/*")]
    }
    supplied = []
    for library in sorted({name for binary in test.wheel.binaries for name in binary.needed} - present):
        cuda = cuda_version(test.cell.backend)
        if cuda and providers.plain_name(library) == "libcudart":
            supplied.append(provide_cuda_runtime(cache, log, cuda) / library)
        elif providers.gpu_family_of(library) == family and (
            providers.is_torch(library) or providers.is_brought_by_torch(library, family)
        ):
            raise UnavailableError(
                f"the wheel needs {library}, which the stand-in torch {environment.torch} lacks; "
                f"set WHEELKILN_TORCH_INDEX to reach the {test.cell.backend} build"
            )
    return supplied


def _packages(wheel: Wheel) -> list[str]:
    """The top-level names that hold the wheel's native code."""
    names = {binary.path.parts[0].partition(".")[0] for binary in wheel.binaries if not _is_grafted(binary.path.parts)}
    return sorted(name for name in names if name.isidentifier())


def _libraries(test: SmokeTest) -> list[str]:
    """What must load: the declared extensions, or with no script to exercise the wheel, every library."""
    settings = test.build_settings
    declared = [*settings.extensions, *settings.stable_extensions]
    binaries = [binary for name in declared for binary in find_declared(test.wheel, name)]
    if test.script is None:
        binaries += [binary for binary in test.wheel.binaries if not _is_grafted(binary.path.parts)]
    return list(dict.fromkeys(str(binary.path) for binary in binaries if binary.is_library))


def _is_grafted(parts: tuple[str, ...]) -> bool:
    return parts[0].endswith((".libs", ".data"))
