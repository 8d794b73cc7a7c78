"""Runs nvcc for the config's architectures alone, where a project lists its own: gencode.py 80,90 NVCC ARGUMENT..."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence

_OPTIONS = ("-gencode", "--generate-code")
_TARGET = re.compile(r"""code=["'\\\[]*((?:(?:sm|compute|lto)_\d+[af]?,?)+)""")


def only_for(wanted: Collection[str], arguments: Sequence[str]) -> list[str]:
    """The arguments without the other architectures. They stay as they are unless they have every wanted one."""
    options = list(_with_targets(arguments))
    if not set(wanted) <= {number for _, numbers in options for number in numbers}:
        return list(arguments)
    return [word for words, numbers in options if not numbers or numbers & set(wanted) for word in words]


def _with_targets(arguments: Sequence[str]) -> Iterator[tuple[list[str], set[str]]]:
    """Each option with its value, and the numbers of the architectures that it asks for."""
    rest = iter(arguments)
    for word in rest:
        words = [word, next(rest, "")] if word in _OPTIONS else [word]
        target = _TARGET.search(words[-1]) if word.partition("=")[0] in _OPTIONS else None
        yield words, set(re.findall(r"\d+", target[1] if target else ""))


if __name__ == "__main__":
    os.execv(sys.argv[2], [sys.argv[2], *only_for(sys.argv[1].split(","), sys.argv[3:])])
