"""Tells whether a job's name came from a declaration, since the API gives neither its key nor its matrix values."""

import glob
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_WORD = re.compile(r"[\w.]+")
_LONGEST_TEMPLATE = 2000
_CUT_AT = 100  # GitHub cuts a longer name, and ends it with three dots


@dataclass(frozen=True, kw_only=True)
class NamePattern:
    template: str
    literals: tuple[str, ...]  # the text around its expressions
    known_values: frozenset[str]  # of the matrix keys that it uses, where the file spells them out
    gets_suffix: bool  # GitHub appends the matrix values, as in "test (3.12, cpu)"

    @classmethod
    def parse(cls, template: str, *, has_matrix: bool, matrix_values: Mapping[str, Collection[str]]) -> Self:
        parts = _EXPRESSION.split(template[:_LONGEST_TEMPLATE])
        keys = [expression.strip().removeprefix("matrix.") for expression in parts[1::2] if "matrix" in expression]
        return cls(
            template=template,
            literals=tuple(parts[::2]),
            known_values=frozenset(value for key in keys for value in matrix_values.get(key, ())),
            gets_suffix=has_matrix and not keys,
        )

    def fit(self, name: str) -> int | None:
        """How many characters of the name this pattern accounts for, or None if it cannot have made the name."""
        if name == self.template:  # a skipped job keeps its expressions
            return len(name)
        forms = [self.literals]
        if self.gets_suffix:
            forms.insert(0, (*self.literals[:-1], f"{self.literals[-1]} (", ")"))
        is_cut = len(name) >= _CUT_AT and name.endswith("...")
        for literals in forms:
            if is_cut and literals[0][: len(name) - 3] == name[:-3][: len(literals[0])]:
                return min(len(literals[0]), len(name))
            if fnmatchcase(name, "*".join(map(glob.escape, literals))):  # which never backtracks
                known = max((len(value) for value in self.known_values if value in name), default=0)
                return sum(map(len, literals)) + known
        return None


def counterparts(name: str, candidates: Sequence[str]) -> list[str]:
    """Of the jobs of one matrix, those with this job's values: `build-cpu` for `upload-cpu`. Else all of them."""
    words = {candidate: set(_WORD.findall(candidate)) for candidate in candidates}
    shared = set.intersection(*words.values()) if words else set()
    own = set(_WORD.findall(name))
    matching = {candidate: values for candidate in candidates if (values := words[candidate] - shared) <= own}
    most = max(map(len, matching.values()), default=0)
    return [candidate for candidate, values in matching.items() if len(values) == most] or list(candidates)
