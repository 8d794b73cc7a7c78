"""The audit step: hold the repaired wheel to what its build promised."""

from collections.abc import Sequence
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.trail import Trail
from wheelkiln.wheel.archive import Wheel, read_wheel
from wheelkiln.wheel.audit import audit_wheel
from wheelkiln.wheel.audit.model import Promise, TargetTorch
from wheelkiln.wheel.label import Label


def audit_step(
    file: Path,
    label: Label,
    build: Build,
    trail: Trail,
    torches: Sequence[TargetTorch] = (),
    *,
    has_cuda_sources: bool = False,
) -> Wheel:
    promise = Promise(
        label=label,
        extensions=build.settings.extensions,
        stable_extensions=build.settings.stable_extensions,
        torches=tuple(torches),
        has_cuda_sources=has_cuda_sources,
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
