"""Finds the runs that may serve as evidence: pushes, which only those with write access can cause."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from wheelkiln.github.client import PAGE_SIZE, GitHubError
from wheelkiln.github.model import Comparison, Run
from wheelkiln.github.repository import Repository
from wheelkiln.record import Conclusion

_HISTORY_LENGTH = 5


def compare_with_target(repository: Repository, target: str, head: str) -> Comparison:
    comparison = repository.compare(target, head)
    if comparison.merge_base == head:
        raise GitHubError("the target already holds this commit, and a commit is no evidence about itself", 409)
    return comparison


@dataclass(frozen=True)
class TrunkRuns:
    """One workflow's runs on the branch that a change targets."""

    repository: Repository
    workflow: int | str  # its id, or its file's name
    branch: str
    merge_base: str
    head: str

    @cached_property
    def base(self) -> Run | None:
        """Among the merge base's pushes: a run with results, on the target branch, and the newest, in this order."""
        with suppress(GitHubError):  # `history` reports it
            for run in self._latest:
                if run.commit == self.merge_base and _has_results(run):
                    return run
        pushes = self.repository.runs(head_sha=self.merge_base, event="push")
        own = (run for run in pushes if self.workflow in (run.workflow_id, run.path.rpartition("/")[2]))
        return max(own, key=lambda run: (_has_results(run), run.branch == self.branch, run.id), default=None)

    @property
    def history(self) -> list[Run]:
        """The last runs with results, the newest first, without the merge base's and the change's own."""
        usable = [run for run in self._latest if _has_results(run) and run.commit not in (self.merge_base, self.head)]
        return usable[:_HISTORY_LENGTH]

    @cached_property
    def _latest(self) -> list[Run]:
        return list(islice(self.repository.runs(self.workflow, branch=self.branch, event="push"), PAGE_SIZE))


def _has_results(run: Run) -> bool:
    return run.conclusion in (Conclusion.SUCCESS, Conclusion.FAILURE, Conclusion.TIMED_OUT)
