"""Chooses the lines that are worth examining, and bounds the work that any log can cause."""

import hashlib
from itertools import compress, filterfalse

from wheelkiln.triage.logs.passages import Passage

# One unit of work is about one line tried against the rules.
FIRST_ALLOWANCE = 40_000
_BYTES_PER_UNIT = 8000
_LAST_LINES = 500  # the end of a step is examined whatever came before
_MOST_SHAPES = 50_000


class Sieve:
    """While the allowance lasts, every line with a keyword is examined. After that only lines of a new shape are.

    A line that is passed over, unless its shape has proved harmless, goes into a digest. So nothing is lost
    silently: two logs have the same digest only if those lines are the same.
    """

    def __init__(self, keywords: frozenset[bytes]) -> None:
        self._keywords = keywords
        self._allowance = FIRST_ALLOWANCE
        self._last_lines_left = 10 * _LAST_LINES
        self._seen: set[int] = set()  # hashes, since a shape can be long
        self._harmless: set[int] = set()
        self._digest = hashlib.sha256()
        self.skipped = 0
        self.first_skipped_line = 0

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    def select(self, passage: Passage) -> list[int]:
        own = slice(passage.own.start, passage.own.stop)
        shapes = passage.shapes[own]
        self._allowance += sum(map(len, passage.raw[own])) // _BYTES_PER_UNIT
        is_plain = self._keywords.isdisjoint
        marked_shapes = {shape for shape in set(shapes) if not is_plain(shape.split())}
        marked = list(compress(passage.own, map(marked_shapes.__contains__, shapes))) if marked_shapes else []
        if len(marked) <= self._allowance:
            return marked
        last = marked[max(len(marked) - min(_LAST_LINES, self._last_lines_left), 0) :] if passage.is_last else []
        self._last_lines_left -= len(last)
        chosen = {*last, *self._first_of_new_shapes(passage, marked_shapes, marked)}
        self._skip(passage, list(filterfalse(chosen.__contains__, marked)))
        return sorted(chosen)

    def spend(self, shape: bytes, units: int, *, harmless: bool) -> None:
        self._allowance -= units
        if len(self._seen) < _MOST_SHAPES:
            key = hash(shape)
            if not harmless:
                self._harmless.discard(key)
            elif key not in self._seen:
                self._harmless.add(key)
            self._seen.add(key)

    def _first_of_new_shapes(self, passage: Passage, shapes: set[bytes], marked: list[int]) -> list[int]:
        new = [shape for shape in shapes if hash(shape) not in self._seen]
        if not new:
            return []
        first = dict(zip(map(passage.shapes.__getitem__, reversed(marked)), reversed(marked), strict=True))
        errors = sorted(first[shape] for shape in new if b" error " in shape)
        others = sorted(first[shape] for shape in new if b" error " not in shape)
        return [*errors, *others][: max(self._allowance // 4, 2)]

    def _skip(self, passage: Passage, indexes: list[int]) -> None:
        indexes = [index for index in indexes if hash(passage.shapes[index]) not in self._harmless]
        if indexes:
            self.skipped += len(indexes)
            self.first_skipped_line = self.first_skipped_line or passage.numbers[indexes[0]]
            # All of the passage, since what tells one error from another may be on the lines around it.
            self._digest.update(b"\n".join(passage.raw[passage.own.start : passage.own.stop]))
