"""What to report where no rule knows the tool: the way a step ended, and what its base did not print."""

import re
from dataclasses import dataclass

from wheelkiln.triage.logs.findings import Finding, finding_at
from wheelkiln.triage.logs.lines import Line
from wheelkiln.triage.logs.noise import mask_noise
from wheelkiln.triage.logs.rules import Level, Rule, Rules
from wheelkiln.triage.logs.scanner import ScannedStep

_LAST_WORDS = Rule(name="last-words", level=Level.WRAPPER, category="unknown")
_ENDING_LINES = 6
_NEAR_THE_END = 30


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
    output = _output(step, rules)
    if not output:
        return None
    ending = output[-_ENDING_LINES:]
    near = output[-_NEAR_THE_END:][0].number
    clues = [finding for finding in step.findings if finding.level is Level.CLUE and finding.line.number >= near]
    new = [line for line in output[-_NEAR_THE_END:] if base and _gist(line) not in base.endings]
    if clues:
        last = [clue for clue in clues if clue.line.number >= ending[0].number and not clue.outlived]
        known = [clue for clue in clues if clue.rule.category != "unknown"]
        best = next((clue for clue in reversed(known) if clue in last), None) or (last or known or clues[::-1])[0]
        level = Level.CLUE if last else Level.WRAPPER
        guess = Finding(best.line, best.rule, level, [], best.neighbours, best.transient and best in last[-2:])
    elif any(finding.level is Level.WRAPPER for finding in step.findings) or new:
        # A short output is a message, which begins at its top. A long one ends with what went wrong.
        lines = new or output
        guess = _finding(lines[0] if len(lines) <= _ENDING_LINES and len(lines) > 1 else lines[-1], step)
    else:
        return None
    guess.substance = [guess.line.message, *(line.message for line in ending)]
    return guess


def new_against(step: ScannedStep, rules: Rules, base: Baseline) -> list[Finding]:
    """Lines that no rule calls a failure, but that may be one and that the base did not print."""
    clues = [finding for finding in step.findings if finding.level is Level.CLUE and not finding.transient]
    new = [clue for clue in clues if clue.identity not in base.identities]
    output = _output(step, rules)
    if output and not new and _gist(output[-1]) not in base.endings and _ends_the_step(output[-1], step):
        new = [_finding(output[-1], step)]
        new[0].level = Level.CLUE
    return new


def _ends_the_step(line: Line, step: ScannedStep) -> bool:
    """Whether something else spoke after the known failures were summed up, and then the step exited."""
    known = [finding for finding in step.findings if finding.level is not Level.CLUE]
    later = [finding for finding in known if finding.line.number >= line.number]
    earlier = known[: len(known) - len(later)]
    if line.indent or len(later) != 1 or later[0].level is not Level.WRAPPER or not earlier:
        return False
    return not any(line.message in finding.substance for finding in earlier[-3:])


def _output(step: ScannedStep, rules: Rules) -> list[Line]:
    """The tools' own words at the end of the step, since the last command that printed any."""
    exits = [finding.line.number for finding in step.findings if finding.level is Level.WRAPPER]
    output: list[Line] = []
    for line in reversed(step.tail):
        if (exits and line.number > exits[-1]) or not any(character.isalpha() for character in line.text):
            continue
        rule = rules.match(line.body)
        if len(output) >= _NEAR_THE_END or (rule and rule.level is Level.COMMAND and output):
            break
        if not line.text.startswith("##[") and (rule is None or rule.level >= Level.CLUE):
            output.append(line)
    return output[::-1]


def _finding(line: Line, step: ScannedStep) -> Finding:
    neighbours = [other.text.encode() for other in step.tail if -2 <= other.number - line.number <= 4]
    return finding_at(line, _LAST_WORDS, neighbours[:7])


def _gist(line: Line) -> str:
    return re.sub(r"\d+", "", mask_noise(line.body))
