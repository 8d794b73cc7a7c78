"""Reads a CMake error whole: its heading, its wrapped paragraphs and its call stack."""

import re
from dataclasses import replace

from wheelkiln.triage.logs.lines import Line
from wheelkiln.triage.logs.passages import Passage

_LONGEST_MESSAGE = 10_000  # lines
_CALL_STACK = "Call Stack (most recent call first):"
_MARGIN = "<"  # `build` puts it before what its installer printed
_PROSE_INDENT = 2  # CMake wraps these lines, and leaves deeper ones as they are
_LONGEST_PARAGRAPH = 100  # lines
# The errors whose further lines are not indented.
_FLUSH = re.compile(r"CMake Error: (?:The following variables are used|Error: generator)")
_OWN_MODULE = re.compile(r"[/\\]Modules[/\\]")


class Message:
    """One error. It may go on in the next passage."""

    def __init__(self, heading: Line) -> None:
        self._has_margin = heading.message.startswith(_MARGIN)
        self.heading = self._without_margin(heading)
        self.body: list[tuple[int, Line]] = []  # with each line's place in its passage
        self.is_open = True
        self._is_flush = _FLUSH.match(self.heading.message) is not None
        self._paragraphs = [[self.heading.message]]
        self._stack: list[str] = []
        self._blanks = self._length = self._wrapped_lines = 0

    def read(self, passage: Passage, start: int) -> int:
        """Read from the line at `start` on. Returns the place of the last line that belongs to the message."""
        last = start - 1
        for at in range(start, len(passage.raw)):
            line = self._without_margin(passage[at])
            self._length += 1
            is_status = line.message.startswith("-- ") and line.indent <= self.heading.indent
            if not line.message:
                self._blanks += 1
            elif is_status and self._blanks < 2 and not self._is_flush:
                pass  # standard output, which a runner mixes in line by line
            elif self._take(at, line):
                last, self._blanks = at, 0
            else:
                self.is_open = False
            if not self.is_open or self._length >= _LONGEST_MESSAGE:
                self.is_open = False
                break
        return last

    @property
    def lines(self) -> list[str]:
        """The message with each paragraph on one line, since where CMake wraps depends on the length of paths."""
        return [*map(" ".join, self._paragraphs), *self._stack]

    @property
    def substance(self) -> list[str]:
        frames = [frame for frame in self._stack[1:] if not _OWN_MODULE.search(frame)]
        return [*map(" ".join, self._paragraphs[1:]), *frames]

    def _take(self, at: int, line: Line) -> bool:
        depth = line.indent - self.heading.indent
        if self._stack:
            if self._blanks or depth <= 0:
                return False
            self._stack.append(" " * depth + line.message)
        elif line.message == _CALL_STACK and depth <= 0:
            self._stack.append(line.message)
        elif self._is_past_the_end(line, depth):
            return False
        else:
            self.body.append((at, line))
            if depth == _PROSE_INDENT and not self._blanks and 0 < self._wrapped_lines < _LONGEST_PARAGRAPH:
                self._paragraphs[-1].append(line.message)
                self._wrapped_lines += 1
            else:
                self._paragraphs.append([" " * depth + line.message])
                self._wrapped_lines = int(depth == _PROSE_INDENT)
        return True

    def _is_past_the_end(self, line: Line, depth: int) -> bool:
        if self._is_flush:
            return self._blanks > 0 or depth < 0 or line.message.startswith(("-- ", "CMake "))
        return depth <= 0

    def _without_margin(self, line: Line) -> Line:
        if not (self._has_margin and line.message.startswith(_MARGIN)):
            return line
        rest = line.message.removeprefix(_MARGIN)
        text = rest.lstrip()
        return replace(line, text=text, message=text, indent=line.indent + len(rest) - len(text))
