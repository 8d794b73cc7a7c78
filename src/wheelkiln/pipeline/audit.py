"""The audit step: hold the repaired wheel to what its build promised."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.engines.workshop import architectures_of
from wheelkiln.pipeline.survey import Survey
from wheelkiln.pipeline.trail import Trail
from wheelkiln.wheel.archive import Wheel, read_wheel
from wheelkiln.wheel.audit import audit_wheel
from wheelkiln.wheel.audit.model import Expectations, TargetTorch
from wheelkiln.wheel.label import Label


def audit_step(
    file: Path,
    label: Label,
    build: Build,
    trail: Trail,
    torches: Sequence[TargetTorch],
    survey: Survey,
) -> Wheel:
    expected = replace(
        Expectations.configured(label, build.settings),
        torches=tuple(torches),
        has_cuda_sources=survey.has_cuda_sources,
        from_build=True,
    )
    wheel = read_wheel(file)
    audit = audit_wheel(wheel, expected)
    for use in audit.libraries:
        counts = f"{len(use.stable_symbols)} stable and {len(use.unstable_symbols)} unstable symbols"
        trail.log.note(f"{use.path}: torch ABI {use.abi}" + ("" if use.abi == "none" else f", {counts}"))
    for path, architectures in audit.gpu_architectures.items():
        trail.log.note(f"{path}: GPU code for {' '.join(architectures) or 'unknown architectures'}")
    found = {name.partition("_")[2].rstrip("af") for names in audit.gpu_architectures.values() for name in names}
    default = () if build.settings.gpu_architectures or not found else architectures_of(build, survey)
    if lacking := [each for each in default if each.removesuffix("+PTX").replace(".", "") not in found]:
        trail.log.warning(f"the project chose its own GPU architectures, and left out {', '.join(lacking)}")
    for torch in torches:
        trail.log.note(f"looked up the torch symbols in {torch.name}")
    for advice in audit.advice:
        trail.log.note(f"advice: {advice}")
    for finding in audit.findings:
        if finding.severity == "warning":
            trail.log.warning(f"audit {finding.check}: {finding}")
    if audit.errors:
        raise StepError("\n".join(f"audit {finding.check}: {finding}" for finding in audit.errors))
    trail.proof = "audited"
    return wheel
