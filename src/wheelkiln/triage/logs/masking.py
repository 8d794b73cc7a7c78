"""Hides credentials before any text of a log is shown or stored."""

import re

_MASK = "***"
_NAME = r"(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key)"

# Each pattern keeps its first group and hides the rest.
_SECRETS = tuple(
    re.compile(pattern)
    for pattern in (
        r"(://)[^\s/]{1,2000}(?=@)",
        r"(://)[^\s/:@]{1,200}:(?!\d+/)[^\s@]{1,200}(?=@)",
        r"(?i)([?&;](?:[\w-]{0,30}(?:token|secret|signature|credential|password|key)|sig|auth|jwt|code)=)[^\s&'\")]+",
        r"(://[^\s/]{1,200}/t/)[\w-]{16,}",
        r"(?i)(authorization['\"]?[:=] ?['\"]?(?:bearer |basic |token )?)[^\s'\"]+",
        r"(?i)(\bbearer )[\w.~+/=-]{16,}",
        rf"(?i)({_NAME}=['\"]?)(?!=)[^\s&'\"]+",
        rf"(?i)({_NAME}['\"]: ?['\"])[^'\"]+",
        rf"(?i)(--{_NAME} )(?!-)\S+",
        r"()\b(?:gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-Ag|xox[abprs]-)[\w-]{20,}",
        r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]+",
    )
)


def mask_secrets(text: str) -> str:
    """Replace passwords and tokens in URLs, headers and assignments, and well-known kinds of token anywhere."""
    for pattern in _SECRETS:
        text = pattern.sub(rf"\g<1>{_MASK}", text)
    return text
