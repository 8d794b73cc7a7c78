"""The ways to compile a build. Every later step is the same for all of them."""

from pathlib import Path

from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.engines.cibuildwheel import check_cibuildwheel, provision_cibuildwheel
from wheelkiln.pipeline.engines.linux import provision_linux
from wheelkiln.pipeline.engines.mingw import check_mingw, provision_mingw
from wheelkiln.pipeline.engines.workshop import Order, Workshop
from wheelkiln.pipeline.survey import Survey
from wheelkiln.process import Log
from wheelkiln.toolchain.host import require_linux_host
from wheelkiln.toolchain.libraries import find_rocm


def check_can_build(build: Build, source: Path, survey: Survey) -> tuple[str, ...]:
    """Raises UnavailableError, or gives what stands in for the cell's compiler. It downloads nothing."""
    if build.settings.engine == "cibuildwheel":
        check_cibuildwheel(build, source, survey)
        return ()
    require_linux_host("the local engine runs on x86-64 Linux; use such a machine, or `--engine cibuildwheel`")
    if build.target.os == "windows":
        check_mingw(build, source, survey)
        return ("MinGW stood in for MSVC, in a cross-build on Linux",)
    if build.target.backend.family == "rocm":
        find_rocm(build.target.backend)
    return ()


def provision(order: Order, log: Log) -> Workshop:
    if order.build.settings.engine == "cibuildwheel":
        return provision_cibuildwheel(order, log)
    return provision_mingw(order, log) if order.build.target.os == "windows" else provision_linux(order, log)
