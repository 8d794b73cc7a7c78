"""Turns a log's findings into its distinct failures, the most telling first."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from wheelkiln.triage.failure import Failure
from wheelkiln.triage.logs.findings import Finding, digest
from wheelkiln.triage.logs.guesses import Baseline, ending_of, guess_from_ending, new_against, new_exit_status
from wheelkiln.triage.logs.paths import whole_path
from wheelkiln.triage.logs.places import find_places
from wheelkiln.triage.logs.ranking import rank
from wheelkiln.triage.logs.rules import Level, Rules
from wheelkiln.triage.logs.scanner import ScannedStep, scan
from wheelkiln.triage.logs.sieve import Sieve

MOST_FAILURES = 1000
_LINE_NUMBER = re.compile(r"\.\w+(?::| ?\()(\d+)")


def find_failures(log: Path, rules: Rules, *, base_log: Path | None = None) -> tuple[Failure, ...]:
    """Every distinct failure, the most telling first. Vague ones are given only where there is nothing better.

    With `base_log`, lines that only may be errors are reported too, if the base did not print them.
    """
    base = Baseline.of(scan(base_log, rules)[0]) if base_log else None
    steps, sieve = scan(log, rules)
    by_step = [_findings_of(step, rules, base) for step in steps]
    telling = [finding for findings in by_step for finding in findings if finding.level is not Level.WRAPPER]
    if base and telling and all(finding.identity in base.identities for finding in telling):
        telling += new_exit_status(steps, base)
    _tell_apart(telling, "file", whole_path)
    _tell_apart(telling, "line", _line_in_source)
    silent = [findings for findings in by_step if findings and findings[0].level is Level.WRAPPER]
    distinct = _distinct(telling or [finding for findings in silent for finding in findings])
    failures = [finding.to_failure() for finding in distinct[:MOST_FAILURES]]
    if telling:
        failures += _silent_steps(silent, base)
    return (*failures, *_overflow(distinct[MOST_FAILURES:], sieve))


def _findings_of(step: ScannedStep, rules: Rules, base: Baseline | None) -> list[Finding]:
    known = rank(step.findings, step.tail[-1].number if step.tail else 0)
    # An error that the script outlived does not explain why the script failed later.
    is_explained = any(not finding.outlived for finding in known)
    if known and not is_explained:
        known[0].absorb(ending_of(step, rules))
    guess = None if is_explained else guess_from_ending(step, rules, base)
    is_known = guess is not None and any(finding.line.number == guess.line.number for finding in known)
    if guess and known and all(finding.transient and finding.line.number < guess.line.number for finding in known):
        guess.level = Level.CLUE  # or trouble that the script outlived would excuse what ended it
    guessed = [guess] if guess and guess.level is Level.CLUE and not is_known else []
    if found := [*known, *guessed]:
        lines = {finding.line.number for finding in found}
        new = new_against(step, rules, base) if base else []
        return [*found, *(finding for finding in new if finding.line.number not in lines)]
    wrappers = [finding for finding in step.findings if finding.level is Level.WRAPPER]
    wrappers.sort(key=lambda wrapper: -wrapper.line.indent)  # the innermost says most
    return [guess, *wrappers] if guess else wrappers


def _tell_apart(findings: list[Finding], kind: str, place_of: Callable[[str], str | None]) -> None:
    """Roots and line numbers are noise between two logs. Within one, they show that like errors are several."""
    places: dict[str, dict[str, int]] = {}
    for finding in findings:
        if finding.rule.category in ("compile", "lint") and (place := place_of(finding.substance[0])):
            seen = places.setdefault(finding.identity, {})
            if number := seen.setdefault(place, len(seen)):
                finding.absorb([f"another {kind}: {number}"])


def _line_in_source(text: str) -> str | None:
    match = _LINE_NUMBER.search(text[:1000])
    return match[1] if match else None


def _distinct(findings: list[Finding]) -> list[Finding]:
    first: dict[str, Finding] = {}
    for finding in findings:
        kept = first.setdefault(finding.identity, finding)
        kept.transient = kept.transient and finding.transient
        if kept is not finding:  # the same words, maybe at another line
            kept.outlived = kept.outlived and finding.outlived
            kept.add_places_of(finding).places += find_places(set(finding.substance) - set(kept.substance))
    return list(first.values())


def _silent_steps(silent: list[list[Finding]], base: Baseline | None) -> list[Failure]:
    """A step that failed without saying why is news if it did not end so on the base, whatever other steps said."""
    news: list[Finding] = []
    exits: list[Finding] = []
    for first, last in ((findings[0], findings[-1]) for findings in silent):
        if base and first.rule.category == "unknown" and not base.ended_with(first.line):
            news.append(first)
        elif last.rule.level is Level.WRAPPER:
            (news if base and last.identity not in base.identities else exits).append(last)
    return [
        *(replace(finding.to_failure(), vague=False) for finding in _distinct(news)),
        *(finding.to_failure() for finding in _distinct(exits)),
    ]


def _overflow(cut: list[Finding], sieve: Sieve) -> list[Failure]:
    """Stand-ins for what was left out. Their identities cover all of it, so that nothing new can hide there."""
    failures = []
    if cut:
        failures.append(
            Failure(
                text=f"{len(cut)} more failures are not listed",
                line=cut[0].line.number,
                category="overflow",
                identity=digest(sorted(finding.identity for finding in cut)),
                vague=cut[0].level is Level.WRAPPER,
            )
        )
    if sieve.first_skipped_line:
        failures.append(
            Failure(
                text="too many lines may be errors: not all of those from here on were examined",
                line=sieve.first_skipped_line,
                category="overflow",
                identity=digest([sieve.digest]),
            )
        )
    return failures
