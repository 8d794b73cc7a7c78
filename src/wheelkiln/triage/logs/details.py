"""Reads the lines around an error that belong to it."""

import re
from itertools import takewhile

from wheelkiln.triage.logs.findings import Finding, finding_at
from wheelkiln.triage.logs.lines import Line
from wheelkiln.triage.logs.noise import gist_of
from wheelkiln.triage.logs.passages import LINES_AHEAD, LINES_BEHIND, Passage
from wheelkiln.triage.logs.places import find_places
from wheelkiln.triage.logs.rules import Detail, Level, Rule, Rules

_LONGEST_PARAGRAPH = 30
_WORDS_IN_A_FRAGMENT = 4
_LONGEST_QUOTE = 8
_NATIVE_FRAMES = 3

_QUOTED_CODE = re.compile(r"\d+ +\|")
_GUTTER = re.compile(r"\|(?: |$)")
_TYPES = re.compile(r"--> |(?:argument|operand|object) types? (?:are|is): |(?:with|and|\[|\])(?:$| \[)|\w+=\S")
_CARET = re.compile(r"[ ~|]*\^[~^ ]*$")
_REQUIRED_AT = re.compile(r": +required from here")
_SCOPE = re.compile(r": (?:In (?P<function>(?:\w+ ){0,3}(?:function|constructor|destructor))|In instantiation|At )")
_PYTHON_FRAME = re.compile(r'File "')
_NATIVE_FRAME = re.compile(r"#\d+ +(?:0x\w+ in )?([^\s(]+)")
_INSTANTIATED_AT = re.compile(r"note: in instantiation of .* requested here$")
_BUILD_PROGRESS = re.compile(r"\[ *\d+[%/]")
_LINK_IN_CHAIN = re.compile(r"Caused by:|cause:|[├╰]─▶|[|`]-> ")
_STACK_FRAME = re.compile(r"at \S|File \"|\d+: |frame #|#\d+ ")
# Where a test runner, a traceback or a build tool begins something else.
_BOUNDARY = re.compile(
    r"[=_-]{10}|=+ .* =+$|_+ .* _+$|-+ Captured |(?:FAILED|ERROR|E ) |\d+ (?:passed|failed)|Ran \d+ test"
    r"|Traceback |During handling|The above exception|##\[|\[wheelkiln\]|\[ *\d+[%/]"
)


def read_finding(passage: Passage, index: int, rule: Rule, rules: Rules) -> tuple[Finding, int]:
    """The finding that starts at `index`, and how many of the following lines it has used up."""
    finding = finding_at(passage[index], rule, passage.around(index))
    if rule.detail is Detail.NONE:
        return finding, 0
    if rule.detail is Detail.SOURCE:
        finding.absorb(_source(passage, index))
        return finding, 0
    if rule.detail is Detail.STACK:
        stack = _stack(passage, index)
        finding.absorb(_innermost_frames(stack))
        finding.places += find_places(stack)
        return finding, 0
    if rule.detail is Detail.MOMENT:
        finding.absorb(_last_activity(passage, index))
        return finding, 0
    if rule.detail is Detail.ABOVE:
        finding.line = next(passage.before(index, 1), finding.line)
        finding.absorb([finding.line.message, *_source(passage, index)])
        return finding, 0
    lines = [] if rule.detail is Detail.PARAGRAPH else _indented(passage, index)
    if not lines and (rule.detail is not Detail.INDENTED or _is_heading(finding)):
        lines = _paragraph(passage, index, finding, rules)
    told = [(at, line) for at, line in enumerate(lines, index + 1) if line.text and not _STACK_FRAME.match(line.text)]
    finding.absorb(line.message for _, line in told)
    _choose_headline(finding, told, passage, rules)
    return finding, len(lines)


def _source(passage: Passage, index: int) -> list[str]:
    """Two errors with the same words in one file differ in their function, their types or the code that they mark."""
    below = [line.body for line in passage.after(index, _LONGEST_QUOTE)]
    told, quoted = _enclosing(passage, index), []
    for text, following in zip(below, [*below[1:], ""], strict=False):
        if _CARET.match(following) and not _GUTTER.match(text):
            quoted = [text]  # the lines around the marked one may be edited freely
            break
        if _QUOTED_CODE.match(text):
            quoted.append(text)
        elif _TYPES.match(text):
            told.append(text)
        elif not _GUTTER.match(text):
            break
    return [*told, *quoted, *(text for text in below[:4] if _INSTANTIATED_AT.search(text))]


def _enclosing(passage: Passage, index: int) -> list[str]:
    """GCC names a function once, above the first of its diagnostics."""
    if required := [line.message for line in passage.before(index, 1) if _REQUIRED_AT.search(line.body)]:
        return required
    file = passage[index].body.partition(":")[0]
    for at in range(index - 1, max(index - LINES_BEHIND, -1), -1):
        if b" In " in passage.raw[at] or b" At " in passage.raw[at]:
            text = passage[at].body
            if scope := _SCOPE.search(text):
                return [text] if scope["function"] and text.startswith(f"{file}: ") else []
    return []


def _last_activity(passage: Passage, index: int) -> list[str]:
    """The failed target, or else the last line printed. In a parallel build that line is a matter of chance."""
    above = [line for line in passage.before(index, 3) if line.text]
    target = [line for line in above if line.text.startswith("FAILED: ")]
    return [gist_of(line.body) for line in (target or above)[:1] if not _BUILD_PROGRESS.match(line.text)]


def _stack(passage: Passage, index: int) -> list[str]:
    """The frames of the thread that crashed, the innermost first."""
    lines = [line.text for line in passage.after(index, 100)]
    start = next((at for at, text in enumerate(lines) if text.startswith("Current thread")), 0)
    for is_frame, near in ((_PYTHON_FRAME.match, start), (_NATIVE_FRAME.match, 0)):
        for at, text in enumerate(lines[near : near + 12], near):
            if is_frame(text):
                return list(takewhile(is_frame, lines[at:]))
    return []


def _innermost_frames(stack: list[str]) -> list[str]:
    native = [frame[1] for text in stack[:_NATIVE_FRAMES] if (frame := _NATIVE_FRAME.match(text))]
    return native or [frame for frame in stack[:11] if "-packages" not in frame][:2] or stack[:2]


def _indented(passage: Passage, index: int) -> list[Line]:
    indent = passage[index].indent
    lines: list[Line] = []
    for line in passage.after(index, LINES_AHEAD):
        if line.text and line.indent <= indent and not _LINK_IN_CHAIN.match(line.text):
            break
        if line.is_annotation or line.text.startswith("Traceback "):
            break
        lines.append(line)
    while lines and not lines[-1].text:
        lines.pop()
    return lines


def _paragraph(passage: Passage, index: int, finding: Finding, rules: Rules) -> list[Line]:
    first, rule = finding.line, finding.rule
    # Assertions set their values apart with a blank line, and so do headings.
    blanks_left = 1 if rule.detail is Detail.BELOW or rule.category == "assertion" or first.text.endswith(":") else 0
    lines: list[Line] = []
    for line in passage.after(index, _LONGEST_PARAGRAPH):
        if not line.text:
            blanks_left -= 1
        if blanks_left < 0 or line.is_annotation or _BOUNDARY.match(line.text):
            break
        if line.text and line.indent <= first.indent:
            other = rules.match(line.body)
            is_diff = rule.category == "assertion" and line.text.startswith("+ ")
            is_error = other is not None and other.level >= Level.ERROR and other.detail is not Detail.MOMENT
            is_message = is_error and _is_heading(finding)
            if line.indent < first.indent or (other and other.level is not Level.CLUE and not (is_diff or is_message)):
                break
        lines.append(line)
    return lines


def _is_heading(finding: Finding) -> bool:
    text = finding.line.message
    return finding.rule.detail is Detail.BELOW or (text.endswith(":") and text.count(" ") <= 1)


def _choose_headline(finding: Finding, told: list[tuple[int, Line]], passage: Passage, rules: Rules) -> None:
    """Show the cause inside a message in place of its heading, as with CMake's errors and uv's chains."""
    if not told:
        return
    rule = finding.rule
    is_heading = _is_heading(finding)
    is_chain = _LINK_IN_CHAIN.match(told[0][1].text) is not None
    causes = []
    if is_heading or is_chain or rule.level <= Level.ERROR:
        matches = ((at, rules.match(line.body)) for at, line in told)
        causes = [(at, inner) for at, inner in matches if inner and inner.level >= Level.CAUSE]
    if causes and rule.category not in ("assertion", "test"):
        at, finding.rule = causes[-1 if is_chain else 0]
        finding.level = max(finding.level, finding.rule.level)
        finding.transient = all(inner.transient for _, inner in causes)
    elif is_heading:
        at = _main_clause(told, rules)
    elif is_chain and rule.level <= Level.ERROR:
        at = max(at for at, line in told if _LINK_IN_CHAIN.match(line.text))
    else:
        return
    finding.line, finding.neighbours = passage[at], passage.around(at)


def _main_clause(told: list[tuple[int, Line]], rules: Rules) -> int:
    """A message that sets names on lines of their own opens with a fragment, such as "The CUDA compiler"."""
    first_at, first = told[0]
    if len(first.message.split()) > _WORDS_IN_A_FRAGMENT or rules.match(first.body) or len(told) == 1:
        return first_at
    matches = [(at, rules.match(line.body)) for at, line in told if not line.message.endswith(":")]
    complaints = [(-rule.level, at) for at, rule in matches if rule and rule.level >= Level.CLUE]
    return min(complaints)[1] if complaints else first_at
