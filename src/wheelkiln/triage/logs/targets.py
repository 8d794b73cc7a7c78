"""Finds the targets and packages that a build tool gave up on, though no rule knows why."""

import re
from itertools import takewhile

from wheelkiln.triage.logs.lines import Line
from wheelkiln.triage.logs.passages import Passage
from wheelkiln.triage.logs.rules import Level, Rule, Rules
from wheelkiln.triage.logs.symptoms import Symptom

_LONGEST_OUTPUT = 60
_ENDING_LINES = 6
_OUTPUT = Rule(name="target-output", level=Level.ERROR, category="unknown")
_END_OF_OUTPUT = re.compile(r"\[ *\d+[%/]|ninja: |FAILED: |##\[|\[wheelkiln\]")


def explain_targets(symptoms: list[Symptom], rules: Rules) -> list[Symptom]:
    """Make a symptom of what each unexplained target printed, in whatever words."""
    found = []
    for target, clues in _unexplained(symptoms, "target"):
        output = target.output[-_ENDING_LINES:]
        if clues:
            line, neighbours = clues[0].line, clues[0].neighbours
        elif output and not any(rules.match(line.body) for line in output):
            line, neighbours = output[-1], target.neighbours
        else:
            continue
        substance = [each.message for each in (target.line, line, *output)]
        found.append(Symptom(line, _OUTPUT, Level.ERROR, substance, neighbours))
    return found


def unexplained_summaries(symptoms: list[Symptom]) -> list[Symptom]:
    """The lines that name a failed target or package, where no failure in its output accounts for that."""
    return [summary for category in ("target", "given-up") for summary, _ in _unexplained(symptoms, category)]


def _unexplained(symptoms: list[Symptom], category: str) -> list[tuple[Symptom, list[Symptom]]]:
    """Find the unexplained targets or packages, with their clues. Only ninja names one before its output."""
    is_named_first = category == "target"
    unexplained: list[tuple[Symptom, list[Symptom]]] = []
    is_open = False
    for symptom in symptoms if is_named_first else reversed(symptoms):
        if symptom.rule.category == category:
            unexplained.append((symptom, []))
            is_open = True
        elif is_open and (symptom.level >= Level.ERROR or symptom.transient):
            unexplained.pop()
            is_open = False
        elif symptom.line.text.startswith("ninja: "):
            is_open = is_open and not is_named_first
        elif is_open and symptom.level is Level.CLUE:
            unexplained[-1][1].append(symptom)
    return unexplained


def read_output(passage: Passage, target: int) -> list[Line]:
    """The lines that come after the target's name and its command."""
    printed = list(takewhile(lambda line: not _END_OF_OUTPUT.match(line.text), passage.after(target, _LONGEST_OUTPUT)))
    return [line for line in printed[1:] if line.text]
