"""Applies a config's waivers. A waived finding stays in the report, as a warning with its reason."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wheelkiln.matrix.settings import Waiver
from wheelkiln.wheel.audit.model import Finding, warning


def apply_waivers(findings: Sequence[Finding], waivers: Sequence[Waiver]) -> Iterator[Finding]:
    for finding in findings:
        waiver = next((waiver for waiver in waivers if finding.can_be_waived and _fits(waiver, finding)), None)
        yield replace(finding, severity="warning", waived=waiver.reason) if waiver else finding
    for waiver in waivers:
        fitting = [finding for finding in findings if _fits(waiver, finding)]
        if not fitting:
            yield warning(
                waiver.check,
                f"the waiver about {waiver.about!r} matches nothing in this wheel, and could hide a later fault; "
                "remove it, or move it to an [[override]] for the cells that need it",
            )
        elif not any(finding.can_be_waived for finding in fitting):
            yield warning(
                waiver.check,
                f"the waiver about {waiver.about!r} has no effect, since the wheel would still not be what its name "
                "or the config says; remove it, and correct one or the other",
            )


def _fits(waiver: Waiver, finding: Finding) -> bool:
    return waiver.check == finding.check and waiver.about in finding.message
