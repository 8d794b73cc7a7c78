"""What stands between a run and a release. Verdicts excuse nothing here."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from wheelkiln.record import Conclusion, Job, Proof
from wheelkiln.triage.judgement import JobResult

NOT_GREEN = "not green"
NOT_AUDITED = "not audited"
NOT_RUN = "not run"
NOT_ON_DEVICE = "not on device"
NO_WHEEL = "no wheel"
STAND_IN = "stand-in"
NO_PROOF = "no proof"

_SHORT_OF = {Proof.AUDITED: NOT_AUDITED, Proof.RAN: NOT_RUN, Proof.RAN_ON_DEVICE: NOT_ON_DEVICE}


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
    is_idle = job.conclusion in (Conclusion.SKIPPED, Conclusion.NEUTRAL)
    return job.is_optional_and_unavailable or (is_idle and not is_cell)


def job_obstacles(job: Job, *, is_cell: bool) -> list[str]:
    """List what keeps a job's last attempt from a release. The release gate asks too, with the config's allowances."""
    needed = job.release_proof or Proof.RAN
    found = []
    if not job.passed:
        found.append(NOT_GREEN)
    elif is_cell and not needed.is_met_by(job.proof):
        found.append(_SHORT_OF[needed])
    elif is_cell and not job.wheel:
        found.append(NO_WHEEL)
    if job.stand_ins and not job.release_stand_ins:
        found.append(STAND_IN)
    return found
