"""Turns a log's symptoms into its distinct failures, the most telling first."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from wheelkiln.triage.failure import Failure
from wheelkiln.triage.logs.guesses import Baseline, ending_of, guess_from_ending, new_against, new_exit_status
from wheelkiln.triage.logs.paths import find_places, whole_path
from wheelkiln.triage.logs.rules import Level, Rules
from wheelkiln.triage.logs.scanner import ScannedStep, scan
from wheelkiln.triage.logs.sieve import Sieve
from wheelkiln.triage.logs.symptoms import Symptom, digest

MOST_FAILURES = 1000
_LINE_NUMBER = re.compile(r"\.\w+(?::| ?\()(\d+)")
_LONGEST_SILENCE = 150  # lines between an error and the next sign that the step is failing; a traceback fits
_UNDER_A_WRAPPER = 5
_LACKING = re.compile(r"(?i)no such file|no module named|no matching dist|not found|(?:cannot|could not) (?:find|open)")


def find_failures(log: Path, rules: Rules, *, base_log: Path | None = None) -> tuple[Failure, ...]:
    """Find every distinct failure, the most telling first. Vague ones are given only where there is nothing better.

    With `base_log`, lines that only may be errors are reported too, if the base did not print them.
    """
    base = Baseline.of(scan(base_log, rules)[0]) if base_log else None
    steps, sieve = scan(log, rules)
    by_step = [_symptoms_of(step, rules, base) for step in steps]
    telling = [symptom for symptoms in by_step for symptom in symptoms if symptom.level is not Level.WRAPPER]
    if base and telling and all(symptom.identity in base.identities for symptom in telling):
        telling += new_exit_status(steps, base)
    _tell_apart(telling, "file", whole_path)
    _tell_apart(telling, "line", _line_in_source)
    silent = [symptoms for symptoms in by_step if symptoms and symptoms[0].level is Level.WRAPPER]
    distinct = _distinct(telling or [symptom for symptoms in silent for symptom in symptoms])
    failures = [symptom.to_failure() for symptom in distinct[:MOST_FAILURES]]
    if telling:
        failures += _silent_steps(silent, base)
    return (*failures, *_overflow(distinct[MOST_FAILURES:], sieve))


def _symptoms_of(step: ScannedStep, rules: Rules, base: Baseline | None) -> list[Symptom]:
    known = rank(step.symptoms, step.tail[-1].number if step.tail else 0)
    # An error that the script outlived does not explain why the script failed later.
    is_explained = any(not symptom.outlived for symptom in known)
    if known and not is_explained:
        known[0].absorb(ending_of(step, rules))
    guess = None if is_explained else guess_from_ending(step, rules, base)
    is_known = guess is not None and any(symptom.line.number == guess.line.number for symptom in known)
    if guess and known and all(symptom.transient and symptom.line.number < guess.line.number for symptom in known):
        guess.level = Level.CLUE  # or trouble that the script outlived would excuse what ended it
    guessed = [guess] if guess and guess.level is Level.CLUE and not is_known else []
    if found := [*known, *guessed]:
        lines = {symptom.line.number for symptom in found}
        new = new_against(step, rules, base) if base else []
        return [*found, *(symptom for symptom in new if symptom.line.number not in lines)]
    wrappers = [symptom for symptom in step.symptoms if symptom.level is Level.WRAPPER]
    wrappers.sort(key=lambda wrapper: -wrapper.line.indent)  # the innermost says most
    return [guess, *wrappers] if guess else wrappers


def _tell_apart(symptoms: list[Symptom], kind: str, place_of: Callable[[str], str | None]) -> None:
    """Give like errors at several places in one log their own identities. Between two logs, places are noise."""
    places: dict[str, dict[str, int]] = {}
    for symptom in symptoms:
        if symptom.rule.category in ("compile", "lint") and (place := place_of(symptom.substance[0])):
            seen = places.setdefault(symptom.identity, {})
            if number := seen.setdefault(place, len(seen)):
                symptom.absorb([f"another {kind}: {number}"])


def _line_in_source(text: str) -> str | None:
    match = _LINE_NUMBER.search(text[:1000])
    return match[1] if match else None


def _distinct(symptoms: list[Symptom]) -> list[Symptom]:
    first: dict[str, Symptom] = {}
    for symptom in symptoms:
        kept = first.setdefault(symptom.identity, symptom)
        kept.transient = kept.transient and symptom.transient
        if kept is not symptom:  # the same words, maybe at another line
            kept.outlived = kept.outlived and symptom.outlived
            kept.add_places_of(symptom).places += find_places(set(symptom.substance) - set(kept.substance))
    return list(first.values())


def _silent_steps(silent: list[list[Symptom]], base: Baseline | None) -> list[Failure]:
    """Report the steps that failed without saying why. One that did not end so on the base is not vague."""
    news: list[Symptom] = []
    exits: list[Symptom] = []
    for first, last in ((symptoms[0], symptoms[-1]) for symptoms in silent):
        if base and first.rule.category == "unknown" and not base.ended_with(first.line):
            news.append(first)
        elif last.rule.level is Level.WRAPPER:
            (news if base and last.identity not in base.identities else exits).append(last)
    return [
        *(replace(symptom.to_failure(), vague=False) for symptom in _distinct(news)),
        *(symptom.to_failure() for symptom in _distinct(exits)),
    ]


def _overflow(cut: list[Symptom], sieve: Sieve) -> Iterator[Failure]:
    """Yield a failure for what was left out. Its identity covers all of that, so that nothing new can hide there."""
    if cut:
        text, identity = f"{len(cut)} more failures are not listed", digest(sorted(each.identity for each in cut))
        vague = cut[0].level is Level.WRAPPER
        yield Failure(text=text, line=cut[0].line.number, category="overflow", identity=identity, vague=vague)
    if sieve.first_skipped_line:
        text = "too many lines may be errors: not all of those from here on were examined"
        yield Failure(text=text, line=sieve.first_skipped_line, category="overflow", identity=digest([sieve.digest]))


def lacks_something(text: str) -> bool:
    """Whether a failure may be the want of what an earlier download or write did not bring."""
    return _LACKING.search(text) is not None


def rank(symptoms: list[Symptom], last_line: int) -> list[Symptom]:
    """Order the failures among one step's symptoms, the most telling first. Network trouble it got over is none."""
    stray = _stray(symptoms, last_line)
    causes = (f for f in symptoms if f.level >= Level.CAUSE and not f.transient and not lacks_something(f.line.body))
    last_cause = max((symptom.line.number for symptom in causes), default=0)
    for symptom in symptoms:
        is_past = symptom in stray or (symptom.outlived and symptom.line.number < last_cause)
        if is_past and symptom.rule.category == "network" and symptom.test is None:
            symptom.level, symptom.outlived = Level.CLUE, True
        elif symptom in stray and symptom.level < Level.ORIGIN:
            symptom.outlived = True

    def key(symptom: Symptom) -> tuple[bool, int, bool, int]:
        return symptom in stray and symptom.level < Level.ORIGIN, -symptom.level, symptom.outlived, symptom.line.number

    return sorted((symptom for symptom in symptoms if symptom.level >= Level.ERROR), key=key)


def _stray(symptoms: list[Symptom], last_line: int) -> set[Symptom]:
    """Errors after which the step went on for long as if nothing had happened."""
    in_order = sorted((f for f in symptoms if f.level is not Level.CLUE), key=lambda symptom: symptom.line.number)
    stray = set()
    next_sign = last_line
    for symptom in reversed(in_order):
        if symptom.level is Level.WRAPPER or next_sign - symptom.line.number <= _LONGEST_SILENCE:
            next_sign = symptom.line.number
        else:
            stray.add(symptom)
    last_wrapper = -_UNDER_A_WRAPPER
    for symptom in in_order:
        if symptom.level is Level.WRAPPER:
            last_wrapper = symptom.line.number
        elif symptom.line.number - last_wrapper < _UNDER_A_WRAPPER:  # ninja names the failed target first
            stray.discard(symptom)
    return stray
