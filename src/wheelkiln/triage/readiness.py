"""What stands between a run and a release. Verdicts excuse nothing here."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from wheelkiln.record import PROOFS, Job
from wheelkiln.triage.judgement import JobResult

NOT_GREEN = "not green"
NOT_AUDITED = "not audited"
NOT_RUN = "not run"
NOT_ON_DEVICE = "not on device"
NO_WHEEL = "no wheel"
STAND_IN = "stand-in"
NO_PROOF = "no proof"

_SHORT_OF = {"audited": NOT_AUDITED, "ran": NOT_RUN, "ran-on-device": NOT_ON_DEVICE}


def find_release_obstacles(results: Sequence[JobResult], planned: Collection[str]) -> dict[str, tuple[str, ...]]:
    cells = set(planned) or {result.name for result in results if result.job.proof or result.job.wheel}
    counted = [each for each in results if each.verdict or not is_left_out(each.job, is_cell=each.name in cells)]
    obstacles: defaultdict[str, list[str]] = defaultdict(list)
    for result in counted:
        for obstacle in job_obstacles(result.job, is_cell=result.name in cells):
            obstacles[obstacle].append(result.name)
    if not obstacles and not any(result.name in cells for result in counted):
        obstacles[NO_PROOF] = []
    return {obstacle: tuple(names) for obstacle, names in obstacles.items()}


def is_left_out(job: Job, *, is_cell: bool) -> bool:
    """Whether a release can go ahead without the job."""
    if job.conclusion == "unavailable":
        return job.optional
    return job.conclusion in ("skipped", "neutral") and not is_cell


def job_obstacles(job: Job, *, is_cell: bool) -> list[str]:
    """The rule for one job's last attempt. The release gate applies it too, with the config's own allowances."""
    needed = job.release_proof or "ran"
    found = []
    if job.conclusion != "success":
        found.append(NOT_GREEN)
    elif is_cell and job.proof not in PROOFS[PROOFS.index(needed) :]:
        found.append(_SHORT_OF[needed])
    elif is_cell and not job.wheel:
        found.append(NO_WHEEL)
    if job.stand_ins and not job.release_stand_ins:
        found.append(STAND_IN)
    return found
