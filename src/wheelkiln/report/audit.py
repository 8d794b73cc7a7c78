"""Audits as text and as JSON."""

from collections.abc import Sequence
from typing import Any

from wheelkiln.report.text import inert_for_terminal
from wheelkiln.wheel.audit.model import Audit


def audits_as_json(audits: Sequence[Audit]) -> dict[str, Any]:
    return {
        "wheels": [
            {
                "file": audit.file.name,
                "libraries": [
                    {"path": use.path, "torch_abi": use.abi, "min_torch": use.min_torch} for use in audit.libraries
                ],
                "findings": [
                    {"check": finding.check, "severity": finding.severity, "message": finding.message}
                    for finding in audit.findings
                ],
            }
            for audit in audits
        ]
    }


def audit_as_text(audit: Audit) -> str:
    result = "FAILED" if audit.errors else "passed" if audit.libraries else "no binary was checked"
    lines = [f"{audit.file.name}: {result}"]
    if audit.libraries:
        lines.append("  torch ABI  stable  unstable  min torch  library")
    for use in audit.libraries:
        counts = f"{len(use.stable_symbols):>6}  {len(use.unstable_symbols):>8}"
        lines.append(f"  {use.abi:<9}  {counts}  {use.min_torch or '-':<9}  {use.path}")
    lines += [f"  {finding.severity} [{finding.check}] {finding.message}" for finding in audit.findings]
    return "\n".join(map(inert_for_terminal, lines))
