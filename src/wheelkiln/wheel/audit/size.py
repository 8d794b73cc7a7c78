"""The `size` check: the wheel is within its budget, or else within PyPI's limit."""

from collections.abc import Iterator

from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Expectations, Finding, untruth, warning

PYPI_LIMIT_MIB = 100
_REMEDY = "strip its binaries, build for fewer GPU architectures"


def check_size(wheel: Wheel, expected: Expectations) -> Iterator[Finding]:
    size, budget = wheel.file.stat().st_size / (1 << 20), expected.settings.max_wheel_mib
    if budget is None:
        if size > PYPI_LIMIT_MIB:
            yield warning(
                "size",
                f"the wheel has {size:.1f} MiB, so PyPI will refuse it unless the project's limit was raised from "
                f"{PYPI_LIMIT_MIB}; {_REMEDY}, or give the limit that applies as max-wheel-mib",
            )
    elif size > budget:
        yield untruth(
            "size",
            f"the wheel has {size:.1f} MiB, over the budget of {budget}, so its upload may be refused; "
            f"{_REMEDY}, or raise max-wheel-mib",
        )
