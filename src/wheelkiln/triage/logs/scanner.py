"""Walks through the failed steps of a log, and collects the lines that may be failures."""

import re
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path

from wheelkiln.triage.logs import runners, tracebacks
from wheelkiln.triage.logs.details import read_finding
from wheelkiln.triage.logs.findings import Finding
from wheelkiln.triage.logs.inclusions import files_on_the_way
from wheelkiln.triage.logs.lines import Line
from wheelkiln.triage.logs.passages import LINES_BEHIND, Passage, read_passages
from wheelkiln.triage.logs.rules import Detail, Level, Rule, Rules
from wheelkiln.triage.logs.sieve import Sieve
from wheelkiln.triage.logs.steps import find_failed_steps
from wheelkiln.triage.logs.targets import explain_targets, read_output

_KEYWORDS = runners.KEYWORDS | {b"traceback", b"exception", b"wheelkiln", b"error"}
_ANNOTATION = Rule(name="annotation", level=Level.ERROR, category="error", detail=Detail.INDENTED)
_EXCEPTION = Rule(name="raised", level=Level.CAUSE, category="exception", detail=Detail.PARAGRAPH)
_LEVELS_OF_EXCEPTIONS = (Level.WRAPPER, Level.CAUSE, Level.ORIGIN)
_OWN_ERROR = "[wheelkiln] error: "
_OWN_FINDING = Rule(name="own-finding", level=Level.CAUSE, category="wheelkiln", detail=Detail.INDENTED)
_ABORT = re.compile("Abort|SIGABRT")
_REACH = 60  # lines between a failure and one that follows from it
_LOOK_BACK = 200  # findings that a success or a command can affect


@dataclass
class ScannedStep:
    findings: list[Finding]
    tail: list[Line]  # its last lines


def scan(log: Path, rules: Rules) -> tuple[list[ScannedStep], Sieve]:
    sieve = Sieve(rules.triggers | _KEYWORDS)
    steps = []
    scanner = _StepScanner(rules)
    for step, passage in read_passages(log, find_failed_steps(log)):
        for index in sieve.select(passage):
            lines_read = passage.lines_read
            found = scanner.examine(passage, index)
            units = 1 + (passage.lines_read - lines_read) // 4 + len(passage.raw[index]) // 400
            units += _cost_of(found) if isinstance(found, Finding) else 2 * found
            harmless = found.level is Level.CLUE if isinstance(found, Finding) else not found
            sieve.spend(index, units, harmless=harmless)
        sieve.settle(passage)
        if passage.is_last:
            tail = [line for line in passage.before(len(passage.raw), LINES_BEHIND) if line.text]
            steps.append(ScannedStep(scanner.finish(step.title), tail[::-1]))
            scanner = _StepScanner(rules)
    return steps, sieve


def _cost_of(finding: Finding) -> int:
    return 1 + sum(map(len, finding.substance)) // 60 + sum(map(len, finding.neighbours)) // 1000


class _StepScanner:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._findings: list[Finding] = []
        self._reports = runners.RunnerReports(self._findings, rules)
        self._used_up_to = -1  # the step's lines up to this one belong to a finding already
        self._link: tracebacks.Link | None = None
        self._last_exception: Finding | None = None

    def finish(self, title: str) -> list[Finding]:
        self._reports.finish()
        self._findings += explain_targets(self._findings, self._rules)
        self._findings.sort(key=lambda finding: finding.line.number)
        for finding in self._findings:
            # Little but its step tells one exit code, signal or time-out from another.
            is_anonymous = finding.level is Level.WRAPPER and finding.rule.category not in ("target", "given-up")
            if is_anonymous or finding.rule.detail is Detail.MOMENT:
                finding.absorb([title])
        return self._findings

    def examine(self, passage: Passage, index: int) -> Finding | bool:
        """The finding that starts at this line, or else whether the line is part of one."""
        if passage.forgotten + index <= self._used_up_to:
            return True
        line = passage[index]
        if line.message.startswith(_OWN_ERROR):
            return self._add(self._read(passage, index, self._rule_for_own_error(line)))
        if self._reports.read(passage, index):
            return True
        if link := tracebacks.read_link(line.message):
            self._link = link
            if self._findings and line.number - self._findings[-1].line.number <= 2:
                self._last_exception = self._findings[-1]  # its own traceback may be cut off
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
            return replace(_OWN_FINDING, category="audit")
        return replace(rule, detail=Detail.INDENTED, follows=()) if rule and rule.transient else _OWN_FINDING

    def _read(self, passage: Passage, index: int, rule: Rule) -> Finding:
        finding, used = read_finding(passage, index, rule, self._rules)
        if rule.category == "compile":
            finding.sources += files_on_the_way(passage, index)
        if rule.category == "target":
            finding.output = read_output(passage, index)
        if used:
            self._used_up_to = passage.forgotten + index + used
        return finding

    def _read_traceback(self, passage: Passage, header: int) -> Finding | bool:
        index = tracebacks.find_exception(passage, header)
        if index is None:
            return False
        rule = self._rules.match(passage[index].body)
        if rule is None or (rule.category != "exception" and rule.level not in _LEVELS_OF_EXCEPTIONS):
            rule = _EXCEPTION
        finding = self._read_exception(passage, index, rule)
        self._used_up_to = max(self._used_up_to, passage.forgotten + index)
        if any(line.text.startswith("Exception ignored") for line in passage.before(header, 1)):
            finding.level = min(finding.level, Level.CLUE)
        return finding

    def _read_exception(self, passage: Passage, index: int, rule: Rule) -> Finding:
        finding = self._read(passage, index, rule)
        if rule.category in ("exception", "assertion") or rule.detail is Detail.STACK:
            finding.absorb(tracebacks.own_frames(passage, index))
        tracebacks.locate(finding, passage, index)
        earlier, link, self._link = self._last_exception, self._link, None
        if link and earlier and earlier in self._findings[-5:]:
            self._findings[-5:] = [other for other in self._findings[-5:] if other is not earlier]
            finding = tracebacks.join_chain(earlier, finding, link)
        self._last_exception = finding
        return self._add(finding)

    def _add(self, finding: Finding) -> Finding:
        if finding.rule.category == "killed" and self._is_under_a_failed_target():
            finding.rule, finding.transient = replace(finding.rule, category="memory"), True
        origin = self._origin_of(finding) if finding.rule.follows else None
        if origin is None and (origin := self._reason_for_abort(finding)):
            origin.rule = finding.rule
        if origin is None:
            self._findings.append(finding)
        else:
            origin.absorb(finding.substance)
            origin.add_places_of(finding)
            origin.level = max(origin.level, finding.level)
            origin.transient = origin.transient and (finding.transient or finding.level is not Level.ORIGIN)
        return finding

    def _reason_for_abort(self, finding: Finding) -> Finding | None:
        """A program aborts on purpose, so a complaint just before that is its reason."""
        if finding.rule.detail is not Detail.MOMENT or not _ABORT.search(finding.line.body) or not self._findings:
            return None
        last = self._findings[-1]
        is_complaint = last.level in (Level.CLUE, Level.ERROR) and not (last.transient or last.outlived)
        return last if is_complaint and last.line.number == finding.line.number - 1 else None

    def _is_under_a_failed_target(self) -> bool:
        """Nothing but the kernel, short of memory, kills one compiler of a build and spares the build tool."""
        return any(other.rule.category == "target" for other in self._findings[-1:])

    def _origin_of(self, finding: Finding) -> Finding | None:
        near = takewhile(lambda other: finding.line.number - other.line.number <= _REACH, reversed(self._findings))
        follows = finding.rule.follows
        for other in islice(near, _REACH):
            is_meant = other.rule.name.lower() in follows or (
                other.rule.category in follows and other.level > Level.CLUE
            )
            if is_meant and not other.outlived:
                return other
        return None

    def _note_command(self, line: Line) -> None:
        self._reports.note_command(line)
        for finding in islice(reversed(self._findings), _LOOK_BACK):
            if finding.level is Level.WRAPPER or finding.outlived:
                break
            finding.outlived = True

    def _overcome(self, success: Rule) -> None:
        for finding in self._findings[-_LOOK_BACK:]:
            if finding.rule.category in success.overcomes and finding.test is None:
                finding.level = min(finding.level, Level.CLUE)
                finding.outlived = True
