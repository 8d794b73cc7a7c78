"""What to report where no rule knows the tool: the way a step ended, and what its base did not print."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from wheelkiln.triage.logs import tracebacks
from wheelkiln.triage.logs.findings import Finding, finding_at
from wheelkiln.triage.logs.lines import Line
from wheelkiln.triage.logs.noise import mask_noise
from wheelkiln.triage.logs.rules import Level, Rule, Rules
from wheelkiln.triage.logs.scanner import ScannedStep

_LAST_WORDS = Rule(name="last-words", level=Level.WRAPPER, category="unknown")
_ENDING_LINES = 6
_NEAR_THE_END = 30
_SENTENCE = re.compile(r"(?:^| )[A-Za-z]+:? \S+ \S")
_PROGRESS = re.compile(r"\W*(?:[A-Za-z]{2,}ing|Received|Done|Finished|Successfully|Step|Run)\b|\[ *\d+[%/]|.*\d%")


@dataclass(frozen=True)
class Baseline:
    """What the base's log holds."""

    identities: frozenset[str]
    endings: frozenset[str]

    @classmethod
    def of(cls, steps: list[ScannedStep]) -> "Baseline":
        return cls(
            frozenset(finding.identity for step in steps for finding in step.findings),
            frozenset(_gist(line) for step in steps for line in step.tail),
        )


def guess_from_ending(step: ScannedStep, rules: Rules, base: Baseline | None) -> Finding | None:
    """For a step without a known failure. The guess is vague unless the step's last lines sound like an error."""
    output = _last_output(step, rules)
    ending = output[-_ENDING_LINES:]
    numbers = {line.number for line in output}
    clues = [finding for finding in step.findings if finding.level is Level.CLUE and finding.line.number in numbers]
    if clues:
        last = [clue for clue in clues if clue.line.number >= ending[0].number]
        known = [clue for clue in reversed(clues) if clue.rule.category != "unknown"]
        best = ([clue for clue in known if clue in last] or last or known or clues[::-1])[0]
        level = Level.CLUE if last else Level.WRAPPER
        guess = Finding(best.line, best.rule, level, [], best.neighbours, best.transient and best.line in output[-2:])
    else:
        new = [line for line in output if base and _gist(line) not in base.endings]
        has_failed = any(finding.level is Level.WRAPPER for finding in step.findings)
        line = _last_message(new) or (_last_message(ending) if has_failed else None)
        if line is None:
            return None
        guess = _finding(line, step)
    # A harmless complaint must not make two different endings look alike.
    guess.substance = [guess.line.message, *(line.message for line in ending if not _PROGRESS.match(line.body))]
    return guess


def ending_of(step: ScannedStep, rules: Rules) -> list[str]:
    """The gist of a step's last lines and of the wrappers around them."""
    wrappers = [finding.line for finding in step.findings if finding.level is Level.WRAPPER]
    last_lines = [line for line in _last_output(step, rules)[-_ENDING_LINES:] if not _PROGRESS.match(line.body)]
    return [_gist(line) for line in (*last_lines, *wrappers[-_ENDING_LINES:])]


def new_against(step: ScannedStep, rules: Rules, base: Baseline) -> list[Finding]:
    """Lines that no rule calls a failure, but that may be one and that the base did not print."""
    clues = [finding for finding in step.findings if finding.level is Level.CLUE and not finding.transient]
    new = [finding for finding in (*clues, *_unexplained_targets(step)) if finding.identity not in base.identities]
    output = _last_output(step, rules)
    if output and not new and _gist(output[-1]) not in base.endings and _ends_the_step(output[-1], step):
        new = [_finding(output[-1], step)]
    return [replace(finding, level=Level.CLUE) for finding in new]


def _unexplained_targets(step: ScannedStep) -> list[Finding]:
    """Targets that a build tool gave up on, with no known failure in their output."""
    known = [finding for finding in step.findings if finding.level is not Level.CLUE]
    return [
        finding
        for finding, following in pairwise(known)
        if finding.rule.category == "target" and following.level is Level.WRAPPER
    ]


def _ends_the_step(line: Line, step: ScannedStep) -> bool:
    """Whether something else spoke after the known failures were summed up, and then the step exited."""
    known = [finding for finding in step.findings if finding.level is not Level.CLUE]
    later = [finding for finding in known if finding.line.number >= line.number]
    if line.indent or len(later) != 1 or later[0].level is not Level.WRAPPER or _PROGRESS.match(line.body):
        return False
    return not any(line.message in finding.substance for finding in known[-4:])


def _last_output(step: ScannedStep, rules: Rules) -> list[Line]:
    """The tools' own words at the end of the step, since the last command that printed any."""
    exits = [finding.line.number for finding in step.findings if finding.level is Level.WRAPPER]
    output: list[Line] = []
    for line in reversed(tracebacks.without_frames(step.tail)):
        if (exits and line.number > exits[-1]) or not any(map(str.isalpha, line.text)):
            continue
        rule = rules.match(line.body)
        if len(output) >= _NEAR_THE_END or (rule and rule.level is Level.COMMAND and output):
            break
        if not line.text.startswith("##[") and (rule is None or rule.level >= Level.CLUE):
            output.append(line)
    return output[::-1]


def _last_message(lines: list[Line]) -> Line | None:
    """The last sentence that is no report of progress, from its first line if it hangs over several."""
    sentences = [line for line in lines if _SENTENCE.search(line.body) and not _PROGRESS.match(line.body)]
    message = sentences.pop() if sentences else None
    while message and sentences and sentences[-1].number == message.number - 1:
        if sentences[-1].indent >= message.indent or sentences[-1].text.endswith(":"):
            break
        message = sentences.pop()
    return message


def _finding(line: Line, step: ScannedStep) -> Finding:
    neighbours = [other.text.encode() for other in step.tail if -2 <= other.number - line.number <= 4]
    return finding_at(line, _LAST_WORDS, neighbours[:7])


def _gist(line: Line) -> str:
    return re.sub(r"\d+", "", mask_noise(line.body))
