"""Lays the jobs out as a grid of the matrix."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wheelkiln.record import PROOFS, Conclusion, Proof
from wheelkiln.report.wording import STOPPED, state
from wheelkiln.triage.axes import AXES, label, natural_order
from wheelkiln.triage.judgement import JobResult

_COLUMN_CHOICES = (("backend",), ("torch", "python"), ("python",), ("torch",), ())

_PROOF_MEANINGS = {
    Proof.BUILT: "it compiled",
    Proof.AUDITED: "its wheel passed the audit",
    Proof.RAN: "its wheel was installed in a clean environment and passed the smoke test",
    Proof.RAN_ON_DEVICE: "its wheel passed the smoke test on the accelerator",
}

Position = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Square:
    result: JobResult  # the one that most needs attention
    jobs: int

    @property
    def text(self) -> str:
        """The words in the square, such as "ran", "new (built)" or "new +2". A star marks a stand-in."""
        job, word = self.result.job, state(self.result)
        if job.conclusion == Conclusion.TIMED_OUT and word != STOPPED:
            word += ", timed out"
        proof = f"{job.proof}{'*' if job.stand_ins else ''}" if job.proof else ""
        text = word if not proof else proof if word == "passed" else f"{word} ({proof})"
        return f"{text} +{self.jobs - 1}" if self.jobs > 1 else text


@dataclass(frozen=True, kw_only=True)
class Grid:
    corner: str  # what all squares have in common
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Square | None]]]
    unplaced: int  # jobs that name no axis

    @property
    def legend(self) -> list[str]:
        """What the words and marks in this grid mean."""
        squares = [square for _, row in self.rows for square in row if square]
        results = [square.result for square in squares]
        proofs = {result.job.proof for result in results}
        notes = [f"{proof}: {meaning}." for proof, meaning in _PROOF_MEANINGS.items() if proof in proofs]
        if any(result.job.proof == Proof.RAN and result.axes.get("backend", "cpu") != "cpu" for result in results):
            notes.append("A GPU cell that only ran is not proven on its device.")
        if any(result.job.stand_ins and result.job.proof for result in results):
            notes.append("A star marks a stand-in.")
        if any(square.jobs > 1 for square in squares):
            notes.append("A square with several jobs shows the worst, and counts the rest.")
        if self.unplaced:
            notes.append(f"Jobs outside the matrix: {self.unplaced:,}.")
        return notes


def lay_out(results: Sequence[JobResult], most_columns: int) -> Grid | None:
    """Lay the jobs out in the fewest rows. None if no job names an axis."""
    placed = [result for result in results if any(axis in result.axes for axis in AXES)]
    if not placed:
        return None
    varying = [axis for axis in AXES if len(_positions(placed, [axis])) > 1]

    def split(choice: Sequence[str]) -> tuple[list[str], list[str]]:
        return [axis for axis in varying if axis not in choice], [axis for axis in choice if axis in varying]

    fitting = [split(each) for each in _COLUMN_CHOICES if len(_positions(placed, each)) <= most_columns]
    down, across = min(fitting, key=lambda axes: len(_positions(placed, axes[0])))
    members: defaultdict[tuple[Position, Position], list[JobResult]] = defaultdict(list)
    for result in placed:
        members[_position(result, down), _position(result, across)].append(result)

    columns = _positions(placed, across)
    common = [axis for axis in AXES if axis not in varying]
    corner = _name(common, _position(placed[0], common))
    return Grid(
        corner=corner if down else "cell",
        columns=[_name(across, column) or ("other" if across else "result") for column in columns],
        rows=[
            (
                _name(down, row) or ("other" if down else corner),
                [_square(members.get((row, column), [])) for column in columns],
            )
            for row in _positions(placed, down)
        ],
        unplaced=len(results) - len(placed),
    )


def _square(results: Sequence[JobResult]) -> Square | None:
    def worst_first(result: JobResult) -> tuple[tuple[int, int], bool, int]:
        proof = PROOFS.index(result.job.proof) if result.job.proof else -1
        return result.urgency, result.job.passed, proof

    return Square(result=min(results, key=worst_first), jobs=len(results)) if results else None


def _position(result: JobResult, axes: Sequence[str]) -> Position:
    return tuple(result.axes.get(axis, "") for axis in axes)


def _positions(results: Sequence[JobResult], axes: Sequence[str]) -> list[Position]:
    positions = {_position(result, axes) for result in results}
    return sorted(positions, key=lambda position: [natural_order(value) for value in position])


def _name(axes: Sequence[str], position: Position) -> str:
    return ", ".join(label(axis, value) for axis, value in zip(axes, position, strict=True) if value)
