"""Finds the runs that may serve as evidence: pushes, which only those with write access can cause."""

from collections.abc import Iterable
from itertools import islice

from wheelkiln.github.client import GitHubError
from wheelkiln.github.model import Run
from wheelkiln.github.repository import Repository

HISTORY_LENGTH = 5

_RUNS_TO_CHOOSE_FROM = 20


def find_merge_base(repository: Repository, target: str, head: str) -> str:
    commit = repository.merge_base(target, head)
    if commit == head:
        raise GitHubError("the target already holds this commit, and a commit is no evidence about itself", 409)
    return commit


def choose_base_run(runs: Iterable[Run], branch: str) -> Run | None:
    """Among the pushes of one commit: a run with results, on the target branch, and the newest, in this order."""
    return max(runs, key=lambda run: (_has_results(run), run.branch == branch, run.id), default=None)


def recent_runs(
    repository: Repository, workflow: int | str, branch: str, *, without: Iterable[str | None]
) -> list[Run]:
    """The branch's last runs with results, the newest first, leaving out some commits."""
    runs = repository.runs(workflow, branch=branch, event="push", status="completed", per_page=_RUNS_TO_CHOOSE_FROM)
    left_out = set(without)
    usable = [run for run in islice(runs, _RUNS_TO_CHOOSE_FROM) if _has_results(run) and run.commit not in left_out]
    return usable[:HISTORY_LENGTH]


def _has_results(run: Run) -> bool:
    return run.conclusion in ("success", "failure", "timed_out")
