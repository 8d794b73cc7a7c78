"""Draws a case from a seed: a project, what is wrong on its trunk, a change, and how wheelkiln is run on them."""

import contextlib
import random
from dataclasses import dataclass, replace

from e2e.mutations.attempts import ATTEMPTS
from e2e.mutations.catalog import FAULTS, HARMLESS, Mutation
from e2e.mutations.deadlines import STOPS, TURNSTILE
from e2e.mutations.features import FEATURES
from e2e.mutations.project import OUTSIDE, STYLES, SUBMODULE, UNITS, ConflictError, Project


@dataclass(frozen=True)
class Draw:
    unit: str
    amount: int
    place: int

    @property
    def macro(self):
        return self.unit.upper()


@dataclass(frozen=True)
class Edit:
    mutation: Mutation
    draw: Draw

    def __str__(self):
        return f"{self.mutation.name}({self.draw.unit}, {self.draw.amount}, {self.draw.place})"


@dataclass(frozen=True, kw_only=True)
class Case:
    system: str = "setuptools"
    style: str = "script"
    has_cpp: bool = False
    features: tuple[tuple[str, Draw], ...] = ()
    trunk_fault: Edit | None = None
    fixes_trunk: bool = False
    fault: Edit | None = None
    harmless: tuple[Edit, ...] = ()
    commits: str = "all"  # of the change: "all", "nothing" or "all but the submodule"
    stale_fork: bool = False  # trunk once had the change's fault, and the remote `origin` still has
    warm: str | None = None  # what was built before: the "first" commit, "trunk" or "head"
    no_cache: bool = False
    attempt: str | None = None
    spoilt_twin: bool = False  # another torch in the cache has a file in common with the cell's, and it is overwritten
    carried: bool = False  # the warm objects come through the workflow's archive, and without the results
    other_cell: bool = False  # the caches are warmed by a build for another torch
    stops: str | None = None  # how the deadline stops further attempts

    def files(self, *edits):
        project = Project(self.system, self.style, self.has_cpp)
        for name, draw in self.features:
            FEATURES[name](project, draw)
        for edit in filter(None, edits):
            edit.mutation.apply(project, edit.draw)
        return project.render()

    @property
    def first(self):
        return self.files(self.fault if self.stale_fork else None)

    @property
    def base(self):
        return inside(self.files(self.trunk_fault)) | outside(self.head)

    @property
    def head(self):
        return self.files(None if self.fixes_trunk else self.trunk_fault, self.fault, *self.harmless)

    @property
    def head_with_turnstile(self):
        return self.files(*self.harmless, Edit(TURNSTILE, None))

    @property
    def change_alone(self):
        return self.files(self.fault, *self.harmless)

    @property
    def edited(self):
        base, head = self.base, self.head
        return {name for name in base | head if base.get(name) != head.get(name)}

    @property
    def keeps_trunk_fault(self):
        return self.trunk_fault is not None and not self.fixes_trunk

    def __str__(self):
        change = ["fixes trunk"] * self.fixes_trunk + [f"FAULT {self.fault}"] * bool(self.fault)
        parts = [
            "/".join([self.system, self.style, *["c++"] * self.has_cpp, *(name for name, _ in self.features)]),
            f"trunk: {self.trunk_fault or 'good'}",
            f"change: {', '.join([*change, *map(str, self.harmless)])}",
            f"commits {self.commits}",
            f"warm from {self.warm}" if self.warm else "cold",
            *["stale fork"] * self.stale_fork,
            *["spoilt twin"] * self.spoilt_twin,
            *["carried objects"] * self.carried,
            *["other cell"] * self.other_cell,
            *["--no-cache"] * self.no_cache,
            *[f"release: {self.attempt}"] * bool(self.attempt),
            *[f"deadline: {self.stops}"] * bool(self.stops),
        ]
        return "; ".join(parts)


def inside(files):
    return {name: text for name, text in files.items() if not name.startswith(OUTSIDE)}


def outside(files):
    return {name: text for name, text in files.items() if name.startswith(OUTSIDE)}


def make_case(seed, number):
    rng = random.Random(f"{seed}/{number}")
    shape = _pick(rng, _SHAPES)
    # One fault of each case is dealt from a deck, so that none is left out by chance.
    deck = [each for each in FAULTS.values() for _ in range(each.weight)]
    random.Random(seed).shuffle(deck)
    for _ in range(1000):
        with contextlib.suppress(ConflictError):
            return _with_circumstances(rng, _draw_history(rng, deck[number % len(deck)], *shape))
    raise ConflictError(f"{deck[number % len(deck)].name} fits no project")


# Whether trunk has a fault, the change fixes it, and the change adds one.
_SHAPES = {
    (False, False, False): 22,
    (False, False, True): 22,
    (True, False, False): 24,
    (True, False, True): 22,
    (True, True, False): 3,
    (True, True, True): 7,
}


def _pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def _draw_history(rng, dealt, is_broken, fixes_trunk, adds_fault):
    def draw():
        return Draw(rng.choice(UNITS), rng.randrange(2, 98), rng.randrange(6))

    def edit(mutations):
        mutation = _pick(rng, {each: each.weight for each in mutations})
        if mutation.needs is None:
            return Edit(mutation, draw())
        return Edit(mutation, replace(draw(), unit=features.setdefault(mutation.needs, draw()).unit))

    features = {name: draw() for name in FEATURES if rng.random() < 0.06}
    trunk_fault = fault = None
    if dealt.trunk_only and (is_broken or adds_fault):
        trunk_fault, fixes_trunk = edit([dealt]), False
        fault = edit(each for each in FAULTS.values() if not each.trunk_only) if is_broken and adds_fault else None
    elif not adds_fault:
        trunk_fault = edit([dealt]) if is_broken else None
    else:
        fault = edit([dealt])
        if is_broken:  # often with a near twin, which is the hardest to tell from the change's
            trunk_fault = edit([dealt] if rng.random() < 0.45 else FAULTS.values())
            if not trunk_fault.mutation.needs and rng.random() < 0.4:
                trunk_fault = replace(trunk_fault, draw=replace(trunk_fault.draw, unit=fault.draw.unit))
    harmless = tuple(edit(HARMLESS.values()) for _ in range(rng.choice((0, 0, 1) if fault else (1, 1, 2))))
    case = Case(
        system=_pick(rng, {"setuptools": 7, "cmake": 3}),
        style=_pick(rng, dict(zip(STYLES, (9, 4, 2, 4, 1, 3), strict=True))),
        has_cpp=rng.random() < 0.4,
        features=tuple(sorted(features.items())),
        trunk_fault=trunk_fault,
        fixes_trunk=fixes_trunk,
        fault=fault,
        harmless=harmless,
    )
    _ = case.change_alone  # it must fit a good trunk too
    if fixes_trunk and outside(case.files(trunk_fault)) != outside(case.files()):
        raise ConflictError("no commit mends a file outside the checkout")
    if fault and case.files(trunk_fault) == case.files(None if fixes_trunk else trunk_fault, fault):
        raise ConflictError("the fault is trunk's own")
    return case


def _with_circumstances(rng, case):
    drifts = outside(case.head) != outside(case.files())
    edits_submodule = any(name.startswith(SUBMODULE) for name in case.edited)
    commits = _pick(rng, {"all": 8, "nothing": 2, "all but the submodule": 8 * edits_submodule})
    is_good = not case.fault and not case.keeps_trunk_fault
    case = replace(
        case,
        commits=commits if case.edited else "all",
        stale_fork=bool(case.fault and not case.trunk_fault) and rng.random() < 0.15,
        warm=_pick(rng, {None: 1, "trunk": 3, "head": 8} if drifts else {None: 9, "first": 2, "trunk": 7, "head": 1}),
        no_cache=rng.random() < 0.12,
        attempt=rng.choice(list(ATTEMPTS)) if is_good and rng.random() < 0.8 else None,
        spoilt_twin=is_good and rng.random() < 0.15,
        carried=rng.random() < 0.2,
        stops=rng.choice(list(STOPS)) if is_good and rng.random() < 0.25 else None,
    )
    return replace(case, other_cell=bool(case.warm) and not case.spoilt_twin and rng.random() < 0.2)
