"""The ways to compile a build. Every later step is the same for all of them."""

from wheelkiln.pipeline.engines.cibuildwheel import provision_cibuildwheel
from wheelkiln.pipeline.engines.linux import provision_linux
from wheelkiln.pipeline.engines.mingw import provision_mingw
from wheelkiln.pipeline.engines.workshop import Order, Workshop
from wheelkiln.process import Log
from wheelkiln.toolchain.host import require_linux_host


def provision(order: Order, log: Log) -> Workshop:
    if order.build.settings.engine == "cibuildwheel":
        return provision_cibuildwheel(order, log)
    require_linux_host("the local engine runs on x86-64 Linux; use such a machine, or --engine cibuildwheel")
    return provision_mingw(order, log) if order.build.target.os == "windows" else provision_linux(order, log)
