"""Finds the failures in a log."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.triage.failure import Failure
from wheelkiln.triage.logs.masking import mask_secrets

__all__ = ["Rules", "find_failures", "load_rules", "mask_secrets"]


@dataclass(frozen=True)
class Rules:
    patterns: tuple[tuple[str, re.Pattern[str]], ...]


def load_rules(project_rules: Path | None = None) -> Rules:
    patterns = {
        "network": r"timed out\.|Connection (reset|refused)|No space left|shutdown signal",
        "exit": r"exit (code|status) \d+|ninja: build stopped",
        "compile": r":\d+:\d+: (fatal )?error: ",
        "error": r"\w*Error: |error: |##\[error\]|killed by signal|timed out after",
    }
    return Rules(tuple((category, re.compile(pattern)) for category, pattern in patterns.items()))


def find_failures(log: Path, rules: Rules, *, base_log: Path | None = None) -> tuple[Failure, ...]:
    found: dict[str, Failure] = {}
    with log.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            category = next((category for category, pattern in rules.patterns if pattern.search(line)), None)
            if category:
                text = mask_secrets(re.sub(r"^\d{4}-\S+Z ", "", line).strip())
                identity = re.sub(r"\S*[/\\]|:\d+|line \d+", "", text)
                transient, vague = category == "network", category == "exit"
                failure = Failure(
                    text=text, line=number, category=category, identity=identity, transient=transient, vague=vague
                )
                found.setdefault(identity, failure)
    return tuple(sorted(found.values(), key=lambda failure: failure.vague))
