"""Decides whether an attempt that the deadline stopped got further than those before it."""

from wheelkiln.record import Job
from wheelkiln.triage.attempts import Attempts


def compare_progress(job: Job, earlier: Attempts) -> tuple[bool, str]:
    """Whether another attempt would go on from this one, and a sentence on how far it got.

    The counts are those of all builds of the job, so a build that never started goes by the others.
    """
    progress = job.timing and job.timing.progress
    if not progress:
        return False, "The deadline stopped it, and it saved no objects from which a rerun could go on."
    others = (entry.timing.progress for entry in earlier.entries if entry.timing)
    best = max([progress.before, *(each.done for each in others if each)])
    stopped = f"The deadline stopped its job with {progress.done} files and stages done"
    if best and not progress.reused:
        return False, f"{stopped}, and it reused none of the {best} that an earlier attempt had done."
    if best and progress.done <= best:
        return False, f"{stopped}, which is no further than the {best} of an earlier attempt."
    if not progress.compiled:
        return False, f"{stopped}. It compiled nothing new, so a rerun would get no further."
    return True, f"{stopped}{f', up from {best}' if best else ''}. Re-run the failed jobs to go on from there."
