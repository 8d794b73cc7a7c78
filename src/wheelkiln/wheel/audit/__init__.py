"""Checks a wheel against its promises. `docs/audit.md` lists the checks."""

from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.backend import check_backend
from wheelkiln.wheel.audit.extensions import check_extensions
from wheelkiln.wheel.audit.linking import check_bundled, check_dependencies, check_glibc, check_search_paths
from wheelkiln.wheel.audit.model import Audit, Promise
from wheelkiln.wheel.audit.python_abi import check_python_abi
from wheelkiln.wheel.audit.tags import check_tags
from wheelkiln.wheel.audit.torch_abi import check_torch_abi, check_torch_pin, torch_use
from wheelkiln.wheel.label import Label


def audit_wheel(wheel: Wheel, promise: Promise | None = None) -> Audit:
    promise = promise or Promise(label=Label.of(wheel.version))
    uses = tuple(map(torch_use, wheel.binaries))
    findings = (
        *check_extensions(wheel, promise),
        *check_torch_abi(wheel, promise, uses),
        *check_torch_pin(wheel, promise, uses),
        *check_python_abi(wheel),
        *check_dependencies(wheel, promise),
        *check_search_paths(wheel),
        *check_bundled(wheel, promise),
        *check_backend(wheel, promise),
        *check_glibc(wheel),
        *check_tags(wheel),
    )
    return Audit(wheel.file, uses, tuple(dict.fromkeys(findings)))
