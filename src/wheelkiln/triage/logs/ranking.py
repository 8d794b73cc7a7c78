"""Orders the findings of one step, the most telling first."""

import re

from wheelkiln.triage.logs.findings import Finding
from wheelkiln.triage.logs.rules import Level

_LONGEST_SILENCE = 150  # lines between an error and the next sign that the step is failing; a traceback fits
_UNDER_A_WRAPPER = 5
_LACKING = re.compile(r"(?i)no such file|no module named|no matching dist|not found|(?:cannot|could not) (?:find|open)")


def lacks_something(text: str) -> bool:
    """Whether a failure may be the want of what an earlier download or write did not bring."""
    return _LACKING.search(text) is not None


def rank(findings: list[Finding], last_line: int) -> list[Finding]:
    """The failures among the findings. Network trouble that the step got over is not one."""
    stray = _stray(findings, last_line)
    causes = (f for f in findings if f.level >= Level.CAUSE and not f.transient and not lacks_something(f.line.body))
    last_cause = max((finding.line.number for finding in causes), default=0)
    for finding in findings:
        is_past = finding in stray or (finding.outlived and finding.line.number < last_cause)
        if is_past and finding.rule.category == "network" and finding.test is None:
            finding.level, finding.outlived = Level.CLUE, True
        elif finding in stray and finding.level < Level.ORIGIN:
            finding.outlived = True

    def key(finding: Finding) -> tuple[bool, int, bool, int]:
        return finding in stray and finding.level < Level.ORIGIN, -finding.level, finding.outlived, finding.line.number

    return sorted((finding for finding in findings if finding.level >= Level.ERROR), key=key)


def _stray(findings: list[Finding], last_line: int) -> set[Finding]:
    """Errors after which the step went on for long as if nothing had happened."""
    in_order = sorted((f for f in findings if f.level is not Level.CLUE), key=lambda finding: finding.line.number)
    stray = set()
    next_sign = last_line
    for finding in reversed(in_order):
        if finding.level is Level.WRAPPER or next_sign - finding.line.number <= _LONGEST_SILENCE:
            next_sign = finding.line.number
        else:
            stray.add(finding)
    last_wrapper = -_UNDER_A_WRAPPER
    for finding in in_order:
        if finding.level is Level.WRAPPER:
            last_wrapper = finding.line.number
        elif finding.line.number - last_wrapper < _UNDER_A_WRAPPER:  # ninja names the failed target first
            stray.discard(finding)
    return stray
