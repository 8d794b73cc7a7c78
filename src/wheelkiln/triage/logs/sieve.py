"""Chooses the lines that are worth examining, and bounds the work that any log can cause."""

import hashlib
from itertools import compress, islice
from operator import not_

from wheelkiln.triage.logs.passages import Passage

# One unit of work is about one harmless line tried against the rules.
_FIRST_ALLOWANCE = 40_000
_BYTES_PER_UNIT = 8000
_LAST_LINES = 500  # the end of a step is examined whatever came before
_MOST_SHAPES = 100_000
_FLOOD = 20_000  # lines passed over, beyond which a log of errors has nothing more to tell
_MANY_ERRORS = 1000


class Sieve:
    """Chooses the lines to examine, within an allowance of work.

    While that lasts, every line with a keyword is examined. After that only lines of a new shape are,
    and in a flood of errors only the end of each step.

    A line that is passed over, unless its shape has proved harmless, goes into a digest. So nothing is lost
    silently: two logs have the same digest only if those lines are the same.
    """

    def __init__(self, keywords: frozenset[bytes]) -> None:
        self._keywords = keywords
        self._allowance = _FIRST_ALLOWANCE
        self._last_lines_left = 10 * _LAST_LINES
        self._errors = 0
        self._shapes: list[bytes] = []  # of the last passage, from its line at `_start`
        self._start = 0
        self._passed_over: list[tuple[int, bytes]] = []
        self._seen: set[int] = set()  # hashes, since a shape can be long
        self._harmless: set[int] = set()
        self._digest = hashlib.blake2b()
        self._skipped = 0
        self.first_skipped_line = 0

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    def select(self, passage: Passage) -> list[int]:
        if self._skipped > _FLOOD and self._errors > _MANY_ERRORS and not passage.is_last:
            self._skip(passage, [])
            return []
        self._allowance += passage.new_bytes // _BYTES_PER_UNIT
        shapes = self._shapes = passage.own_shapes()
        self._start = passage.own.start
        distinct = list(set(shapes))
        has_no_keyword = map(self._keywords.isdisjoint, map(bytes.split, distinct))
        marked_shapes = set(compress(distinct, map(not_, has_no_keyword)))
        marked = list(compress(passage.own, map(marked_shapes.__contains__, shapes))) if marked_shapes else []
        if len(marked) <= self._allowance // 2:
            return marked
        last = marked[max(len(marked) - min(_LAST_LINES, self._last_lines_left), 0) :] if passage.is_last else []
        self._last_lines_left -= len(last)
        doubtful = {shape for shape in marked_shapes if hash(shape) not in self._harmless}
        suspects = list(compress(enumerate(shapes, passage.own.start), map(doubtful.__contains__, shapes)))
        chosen = {*last, *self._first_of_new_shapes(suspects)}
        self._passed_over = [(index, shape) for index, shape in suspects if index not in chosen]
        return sorted(chosen)

    def spend(self, index: int, units: int, *, harmless: bool) -> None:
        """Report what examining a selected line cost, and what came of it."""
        self._allowance -= units
        self._errors += not harmless
        if len(self._seen) < _MOST_SHAPES:
            key = hash(self._shapes[index - self._start])
            if not harmless:
                self._harmless.discard(key)
            elif key not in self._seen:
                self._harmless.add(key)
            self._seen.add(key)

    def settle(self, passage: Passage) -> None:
        """Account for the lines that were not selected, now that more shapes are known to be harmless."""
        if skipped := [index for index, shape in self._passed_over if hash(shape) not in self._harmless]:
            self._skip(passage, skipped)
        self._passed_over = []

    def _first_of_new_shapes(self, lines: list[tuple[int, bytes]]) -> list[int]:
        """Choose one line of each new shape, as many as the allowance pays for, those that name an error first."""
        first = {shape: index for index, shape in reversed(lines) if hash(shape) not in self._seen}
        errors = sorted(index for shape, index in first.items() if b" error " in shape)
        return list(islice((*errors, *first.values()), max(self._allowance // 4, 2)))

    def _skip(self, passage: Passage, indexes: list[int]) -> None:
        self._skipped += len(indexes)
        self.first_skipped_line = self.first_skipped_line or passage.numbers[indexes[0]]
        # All of the passage, since what tells one error from another may be on the lines around it.
        self._digest.update(b"\n".join(passage.raw[passage.own.start : passage.own.stop]))
