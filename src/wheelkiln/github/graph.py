"""Links a run's jobs to their declarations, through reusable workflows, and so to the jobs that they need."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from wheelkiln.github.workflow import Declaration, Location, WorkflowFiles

_SEPARATOR = " / "
_DEEPEST_CALL = 10
_WORD = re.compile(r"[\w.]+")


@dataclass
class Node:
    declaration: Declaration | None = None
    needs: list[list[str]] = field(default_factory=list)  # the jobs of each declaration that it needs


@dataclass(frozen=True)
class JobGraph:
    nodes: Mapping[str, Node]

    def all_needs(self, name: str) -> list[str]:
        return [need for group in self.nodes[name].needs for need in group]

    def own_needs(self, name: str) -> list[str]:
        """The needed jobs whose failure can explain this one's. It waits for a whole matrix, but uses only its cell."""
        return [need for group in self.nodes[name].needs for need in counterparts(name, group)]

    def time_limit(self, name: str) -> int | None:
        """A job's time limit in seconds, if the workflow file states it."""
        declaration = self.nodes[name].declaration
        return declaration.minutes * 60 if declaration and declaration.minutes else None

    def collectors(self) -> set[str]:
        return {name for name, node in self.nodes.items() if node.declaration and node.declaration.collects}

    def with_upstream(self, names: Collection[str]) -> set[str]:
        found: set[str] = set()
        fresh = set(names)
        while fresh:
            found |= fresh
            fresh = {need for name in fresh for need in self.all_needs(name)} - found
        return found


def link_jobs(files: WorkflowFiles, names: Collection[str], *, wanted: Collection[str]) -> JobGraph:
    """Link jobs to their needs, fetching only files that hold a `wanted` job. One that fits nowhere needs nothing."""
    nodes = {name: Node() for name in names}

    def link(location: Location, local_names: Mapping[str, str], depth: int) -> None:
        if depth > _DEEPEST_CALL or not any(name in wanted for name in local_names):
            return
        declarations = files.declarations(location)
        members: defaultdict[str, list[str]] = defaultdict(list)
        calls: defaultdict[tuple[Declaration, str], dict[str, str]] = defaultdict(dict)
        for name, local_name in local_names.items():
            if placed := _place(local_name, declarations):
                declaration, own_part, inner_part = placed
                members[declaration.key].append(name)
                if declaration.calls is None:
                    nodes[name].declaration = declaration
                elif inner_part:
                    calls[declaration, own_part][name] = inner_part
        for declaration in declarations:
            for name in members[declaration.key]:
                nodes[name].needs += [members[key] for key in declaration.needs]
        for (caller, _), inner_names in calls.items():
            if caller.calls and (called := files.locate(caller.calls, location)):
                link(called, inner_names, depth + 1)

    link(files.root, {name: name for name in names}, 0)
    return JobGraph(nodes)


def counterparts(name: str, candidates: Sequence[str]) -> list[str]:
    """Pick the jobs of a matrix that have this job's values, as `build-cpu` for `upload-cpu`, or else all of them."""
    words = {candidate: set(_WORD.findall(candidate)) for candidate in candidates}
    shared = set.intersection(*words.values()) if words else set()
    own = set(_WORD.findall(name))
    matching = {candidate: values for candidate in candidates if (values := words[candidate] - shared) <= own}
    most = max(map(len, matching.values()), default=0)
    return [candidate for candidate, values in matching.items() if len(values) == most] or list(candidates)


def _place(name: str, declarations: Sequence[Declaration]) -> tuple[Declaration, str, str] | None:
    """The declaration that fits best, its part of the name, and the rest. A tie is left undecided."""
    fits = [
        (fit, declaration, own_part, inner_part)
        for declaration in declarations
        for own_part, inner_part in (_splits(name) if declaration.calls else [(name, "")])
        if (fit := declaration.name.fit(own_part)) is not None
    ]
    most = max((fit for fit, *_ in fits), default=0)
    best = [(declaration, own_part, inner_part) for fit, declaration, own_part, inner_part in fits if fit == most]
    return best[0] if len({declaration.key for declaration, *_ in best}) == 1 else None


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Yield each way to split a name into a caller's part, which may hold the separator, and an inner one, if any."""
    parts = name.split(_SEPARATOR)
    return ((_SEPARATOR.join(parts[:at]), _SEPARATOR.join(parts[at:])) for at in range(1, len(parts) + 1))
