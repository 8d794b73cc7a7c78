"""What stands between a run and a release. Verdicts excuse nothing here."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from wheelkiln.record import PROOFS, Job
from wheelkiln.triage.judgement import JobResult

NOT_GREEN = "not green"
NOT_RUN = "not run"
NO_WHEEL = "no wheel"
STAND_IN = "stand-in"
NO_PROOF = "no proof"

_ENOUGH = PROOFS[PROOFS.index("ran") :]


def find_release_obstacles(results: Sequence[JobResult], planned: Collection[str]) -> dict[str, tuple[str, ...]]:
    cells = set(planned) or {result.name for result in results if result.job.proof or result.job.wheel}
    obstacles: defaultdict[str, list[str]] = defaultdict(list)
    for result in results:
        for obstacle in _obstacles(result, is_cell=result.name in cells):
            obstacles[obstacle].append(result.name)
    if not any(_is_proven(result.job) for result in results) and not obstacles:
        obstacles[NO_PROOF] = []
    return {obstacle: tuple(names) for obstacle, names in obstacles.items()}


def _obstacles(result: JobResult, *, is_cell: bool) -> list[str]:
    job = result.job
    left_out = (job.conclusion == "unavailable" and job.optional) or (
        job.conclusion in ("skipped", "neutral") and not is_cell
    )
    if left_out and result.verdict is None:
        return []
    found = []
    if job.conclusion != "success":
        found.append(NOT_GREEN)
    elif is_cell and job.proof not in _ENOUGH:
        found.append(NOT_RUN)
    elif is_cell and not job.wheel:
        found.append(NO_WHEEL)
    if job.stand_ins:
        found.append(STAND_IN)
    return found


def _is_proven(job: Job) -> bool:
    return job.conclusion == "success" and job.proof in _ENOUGH and bool(job.wheel)
