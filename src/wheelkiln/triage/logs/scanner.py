"""Walks through the failed steps of a log, and collects the lines that may be failures."""

import re
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path

from wheelkiln.triage.logs import runners, tracebacks
from wheelkiln.triage.logs.details import files_on_the_way, read_symptom
from wheelkiln.triage.logs.lines import Line
from wheelkiln.triage.logs.missing import hint_for_missing
from wheelkiln.triage.logs.passages import LINES_BEHIND, Passage, read_passages
from wheelkiln.triage.logs.rules import Detail, Level, Rule, Rules
from wheelkiln.triage.logs.sieve import Sieve
from wheelkiln.triage.logs.steps import find_failed_steps
from wheelkiln.triage.logs.symptoms import Symptom
from wheelkiln.triage.logs.targets import explain_targets, read_output

_KEYWORDS = runners.KEYWORDS | {b"traceback", b"exception", b"wheelkiln", b"error"}
_ANNOTATION = Rule(name="annotation", level=Level.ERROR, category="error", detail=Detail.INDENTED)
_EXCEPTION = Rule(name="raised", level=Level.CAUSE, category="exception", detail=Detail.PARAGRAPH)
_LEVELS_OF_EXCEPTIONS = (Level.WRAPPER, Level.CAUSE, Level.ORIGIN)
_OWN_ERROR = "[wheelkiln] error: "
_OWN_SYMPTOM = Rule(name="own-finding", level=Level.CAUSE, category="wheelkiln", detail=Detail.INDENTED)
_ABORT = re.compile("Abort|SIGABRT")
_REACH = 60  # lines between a failure and one that follows from it
_COMMAND_REACH = 20  # lines between a compiler's command and its first error
_LOOK_BACK = 200  # symptoms that a success or a command can affect


@dataclass
class ScannedStep:
    symptoms: list[Symptom]
    tail: list[Line]  # its last lines


def scan(log: Path, rules: Rules) -> tuple[list[ScannedStep], Sieve]:
    sieve = Sieve(rules.triggers | _KEYWORDS)
    steps = []
    scanner = _StepScanner(rules)
    for step, passage in read_passages(log, find_failed_steps(log)):
        scanner.read_on(passage)
        for index in sieve.select(passage):
            lines_read = passage.lines_read
            found = scanner.examine(passage, index)
            units = 1 + (passage.lines_read - lines_read) // 4 + len(passage.raw[index]) // 400
            units += _cost_of(found) if isinstance(found, Symptom) else 2 * found
            harmless = found.level is Level.CLUE if isinstance(found, Symptom) else not found
            sieve.spend(index, units, harmless=harmless)
        sieve.settle(passage)
        if passage.is_last:
            tail = [line for line in passage.before(len(passage.raw), LINES_BEHIND) if line.text]
            steps.append(ScannedStep(scanner.finish(step.title), tail[::-1]))
            scanner = _StepScanner(rules)
    return steps, sieve


def _cost_of(symptom: Symptom) -> int:
    return 1 + sum(map(len, symptom.substance)) // 60 + sum(map(len, symptom.neighbours)) // 1000


class _StepScanner:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._symptoms: list[Symptom] = []
        self._reports = runners.RunnerReports(self._symptoms, rules)
        self._used_up_to = -1  # the step's lines up to this one belong to a symptom already
        self._link: tracebacks.Link | None = None
        self._last_exception: Symptom | None = None
        self._unfinished: tuple[Symptom, int] | None = None  # a CMake error, and the step's line at which it goes on

    def read_on(self, passage: Passage) -> None:
        """Read the rest of a message that the last passage ended in."""
        if self._unfinished and (message := self._unfinished[0].message):
            symptom, start = self._unfinished[0], self._unfinished[1] - passage.forgotten
            if (last := message.read(passage, start)) >= start:
                self._used_up_to = passage.forgotten + last
            self._finish_message(symptom, passage)

    def _finish_message(self, symptom: Symptom, passage: Passage) -> None:
        assert symptom.message
        if symptom.message.is_open and not passage.is_last:
            self._unfinished = symptom, passage.forgotten + len(passage.raw)
        else:
            self._unfinished = None
            symptom.absorb(symptom.message.substance)

    def finish(self, title: str) -> list[Symptom]:
        self._reports.finish()
        self._symptoms += explain_targets(self._symptoms, self._rules)
        self._symptoms.sort(key=lambda symptom: symptom.line.number)
        for symptom in self._symptoms:
            # Little but its step tells one exit code, signal or time-out from another.
            is_anonymous = symptom.level is Level.WRAPPER and symptom.rule.category not in ("target", "given-up")
            if is_anonymous or symptom.rule.detail is Detail.MOMENT:
                symptom.absorb([title])
        return self._symptoms

    def examine(self, passage: Passage, index: int) -> Symptom | bool:
        """The symptom that starts at this line, or else whether the line is part of one."""
        if passage.forgotten + index <= self._used_up_to:
            return True
        line = passage[index]
        if line.message.startswith(_OWN_ERROR):
            return self._add(self._read(passage, index, self._rule_for_own_error(line)))
        if self._reports.read(passage, index):
            return True
        if link := tracebacks.read_link(line.message):
            self._link = link
            if self._symptoms and line.number - self._symptoms[-1].line.number <= 2:
                self._last_exception = self._symptoms[-1]  # its own traceback may be cut off
            return False
        if line.message.endswith(tracebacks.HEADER):
            return self._read_traceback(passage, index)
        rule = self._rules.match(line.body)
        if line.is_annotation and (rule is None or rule.level in (Level.CLUE, Level.NOISE, Level.COMMAND)):
            rule = _ANNOTATION
        if rule is None:
            return False
        if rule.level is Level.NOISE:
            if rule.detail is Detail.INDENTED:
                self._read(passage, index, rule)  # which uses up the lines of its message
            return False
        if rule.level is Level.COMMAND:
            self._note_command(line)
            return False
        if rule.level is Level.SUCCESS:
            self._overcome(rule)
            return False
        if rule.category in ("exception", "assertion"):
            return self._read_exception(passage, index, rule)
        return self._add(self._read(passage, index, rule))

    def _rule_for_own_error(self, line: Line) -> Rule:
        rule = self._rules.match(line.body.removeprefix(_OWN_ERROR))
        if line.message.startswith(f"{_OWN_ERROR}audit "):
            return replace(_OWN_SYMPTOM, category="audit")
        return replace(rule, detail=Detail.INDENTED, follows=()) if rule and rule.transient else _OWN_SYMPTOM

    def _read(self, passage: Passage, index: int, rule: Rule) -> Symptom:
        symptom, used = read_symptom(passage, index, rule, self._rules)
        if symptom.message and rule.detail is Detail.CMAKE:
            self._finish_message(symptom, passage)
        if symptom.rule.is_packaged or not symptom.rule.hint:
            texts = symptom.message.lines if symptom.message else [symptom.line.body]
            symptom.hint = hint_for_missing(symptom.rule.category, texts, passage.before(index, _COMMAND_REACH))
        if rule.category == "compile":
            symptom.sources += files_on_the_way(passage, index)
        if rule.category == "target":
            symptom.output = read_output(passage, index)
        if used:
            self._used_up_to = passage.forgotten + index + used
        return symptom

    def _read_traceback(self, passage: Passage, header: int) -> Symptom | bool:
        index = tracebacks.find_exception(passage, header)
        if index is None:
            return False
        rule = self._rules.match(passage[index].body)
        if rule is None or (rule.category != "exception" and rule.level not in _LEVELS_OF_EXCEPTIONS):
            rule = _EXCEPTION
        symptom = self._read_exception(passage, index, rule)
        self._used_up_to = max(self._used_up_to, passage.forgotten + index)
        if any(line.text.startswith("Exception ignored") for line in passage.before(header, 1)):
            symptom.level = min(symptom.level, Level.CLUE)
        return symptom

    def _read_exception(self, passage: Passage, index: int, rule: Rule) -> Symptom:
        symptom = self._read(passage, index, rule)
        if rule.category in ("exception", "assertion") or rule.detail is Detail.STACK:
            symptom.absorb(tracebacks.own_frames(passage, index))
        tracebacks.locate(symptom, passage, index)
        earlier, link, self._link = self._last_exception, self._link, None
        if link and earlier and earlier in self._symptoms[-5:]:
            self._symptoms[-5:] = [other for other in self._symptoms[-5:] if other is not earlier]
            symptom = tracebacks.join_chain(earlier, symptom, link)
        self._last_exception = symptom
        return self._add(symptom)

    def _add(self, symptom: Symptom) -> Symptom:
        if symptom.rule.category == "killed" and self._is_under_a_failed_target():
            symptom.rule, symptom.transient = replace(symptom.rule, category="memory"), True
        origin = self._origin_of(symptom) if symptom.rule.follows else None
        if origin is None and (origin := self._reason_for_abort(symptom)):
            origin.rule = symptom.rule
        if origin is None:
            self._symptoms.append(symptom)
        else:
            origin.absorb(symptom.substance)
            origin.add_places_of(symptom)
            origin.message = origin.message or symptom.message
            origin.level = max(origin.level, symptom.level)
            origin.transient = origin.transient and (symptom.transient or symptom.level is not Level.ORIGIN)
        return symptom

    def _reason_for_abort(self, symptom: Symptom) -> Symptom | None:
        """Find the complaint just before an abort. A program aborts on purpose, so that is its reason."""
        if symptom.rule.detail is not Detail.MOMENT or not _ABORT.search(symptom.line.body) or not self._symptoms:
            return None
        last = self._symptoms[-1]
        is_complaint = last.level in (Level.CLUE, Level.ERROR) and not (last.transient or last.outlived)
        return last if is_complaint and last.line.number == symptom.line.number - 1 else None

    def _is_under_a_failed_target(self) -> bool:
        """Whether the last symptom is a failed target. Only want of memory kills a compiler but not its build."""
        return any(other.rule.category == "target" for other in self._symptoms[-1:])

    def _origin_of(self, symptom: Symptom) -> Symptom | None:
        near = takewhile(lambda other: symptom.line.number - other.line.number <= _REACH, reversed(self._symptoms))
        follows = symptom.rule.follows
        for other in islice(near, _REACH):
            is_meant = other.rule.name.lower() in follows or (
                other.rule.category in follows and other.level > Level.CLUE
            )
            if is_meant and not other.outlived:
                return other
        return None

    def _note_command(self, line: Line) -> None:
        self._reports.note_command(line)
        for symptom in islice(reversed(self._symptoms), _LOOK_BACK):
            if symptom.level is Level.WRAPPER or symptom.outlived:
                break
            symptom.outlived = True

    def _overcome(self, success: Rule) -> None:
        for symptom in self._symptoms[-_LOOK_BACK:]:
            if symptom.rule.category in success.overcomes and symptom.test is None:
                symptom.level = min(symptom.level, Level.CLUE)
                symptom.outlived = True
