"""Reads the workflow runs of a pull request's head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelkiln.github.artifacts import ArtifactError, RecordArtifact, fetch_record
from wheelkiln.github.client import GitHubError, ShortListError
from wheelkiln.github.graph import JobGraph, link_jobs
from wheelkiln.github.jobs import JobReader, latest, may_have_timed_out, real_attempts
from wheelkiln.github.model import PullRequest, Run, RunJob
from wheelkiln.github.workflow import WorkflowFiles
from wheelkiln.record import FAILED, Conclusion, Job, RunRecord

# Other events, such as the bot's own, name a commit without testing it.
_TESTING_EVENTS = ("pull_request", "pull_request_target", "push", "workflow_dispatch")
_GREEN = (Conclusion.SUCCESS, Conclusion.NEUTRAL, Conclusion.SKIPPED)


@dataclass(frozen=True, kw_only=True)
class HeadRun:
    run: Run
    label: str  # starts the names of GitHub's jobs, on trunk too
    jobs: tuple[Job, ...]  # GitHub's, less those that the record stands for
    failed_names: frozenset[str]  # of those, as GitHub spells them
    listed_count: int
    record: RunRecord | None = None
    record_prefix: str = ""
    red_checks: tuple[Job, ...] = ()  # the jobs that uploaded the record and then did not pass

    @property
    def whole(self) -> RunRecord:
        record = with_prefix(self.record or RunRecord(), self.record_prefix)
        return replace(record, jobs=record.jobs + self.jobs)


def read_head(reader: JobReader, pull: PullRequest) -> list[HeadRun]:
    runs = _current_runs(reader.as_far_as_listed(reader.repository.runs(head_sha=pull.head), "Unlisted runs"), pull)
    heads = [_read_run(reader, run, label) for run, label in zip(runs, _labels(runs), strict=True)]
    # A record that could name another run's job could add a passing attempt to it.
    taken = {job.name for head in heads for job in (*head.jobs, *head.red_checks)}
    for index, head in enumerate(heads):
        if head.record:
            names = head.record.names
            prefix = ""
            while any(prefix + name in taken for name in names):
                prefix += f"{head.label} / "
            taken |= {prefix + name for name in names}
            heads[index] = replace(head, record_prefix=prefix)
    return heads


def with_prefix(record: RunRecord, prefix: str) -> RunRecord:
    own = record.names
    jobs = (
        replace(job, name=prefix + job.name, needs=tuple(prefix + need for need in job.needs if need in own))
        for job in record.jobs
    )
    return replace(record, planned=tuple(prefix + name for name in record.planned), jobs=tuple(jobs))


def _current_runs(runs: Sequence[Run], pull: PullRequest) -> list[Run]:
    """The newest run of each workflow and event. One that was skipped, as on a new label, replaces nothing."""
    current = {}
    for run in sorted(runs, key=lambda run: (run.conclusion != Conclusion.SKIPPED, run.id)):
        is_of_another_pull = run.event.startswith("pull_request") and run.branch not in (None, pull.head_branch)
        if run.event in _TESTING_EVENTS and not is_of_another_pull:
            current[run.workflow_id, run.event] = run
    return sorted(current.values(), key=lambda run: (_TESTING_EVENTS.index(run.event), run.workflow_id))


def _labels(runs: Sequence[Run]) -> list[str]:
    """Labels that keep the jobs of any two runs apart: each is unique, and none holds the separator."""
    labels: list[str] = []
    for run in runs:
        label = run.name.replace(" / ", "/").removesuffix(" /")
        while label in labels:
            label += f" ({run.event})"
        labels.append(label)
    return labels


def _read_run(reader: JobReader, run: Run, label: str) -> HeadRun:
    listed = reader.as_far_as_listed(reader.listed(run), f"Unlisted jobs of {label}")
    jobs = real_attempts(listed)
    upload = _fetch_upload(reader, run) if jobs else None
    files = WorkflowFiles(reader.repository, reader.store, run)
    names = list(dict.fromkeys(job.name for job in jobs))
    graph = link_jobs(files, names, wanted=set(names) if upload else _explained_by_files(jobs))
    reader.notes += files.notes
    last = latest(jobs)
    unlisted = _unlisted_result(reader, run, label, last)

    covered = graph.with_upstream(graph.collectors()) if upload else set()
    if upload and any(job.attempt > upload.attempt for job in jobs if job.name in covered):
        upload, covered = None, set()  # a rerun has overtaken it
    checks = [job for job in last if upload and job.name in graph.collectors()]
    if upload:
        covered -= _unexplained(reader, label, upload.record, [job for job in last if job.name in covered], graph)

    jobs = reader.with_time_outs(run, [job for job in jobs if job.name not in covered], graph.time_limit)
    return HeadRun(
        run=run,
        label=label,
        jobs=(*(reader.to_record(run, job, label, _needs(graph, job)) for job in jobs), *unlisted),
        failed_names=frozenset(job.name for job in jobs if job.conclusion in FAILED),
        listed_count=len(listed),
        record=upload.record if upload else None,
        red_checks=tuple(
            Job(name=f"{label} / {job.name}", conclusion=job.conclusion, url=job.url, log=reader.silent_log())
            for job in checks
            if job.conclusion not in _GREEN
        ),
    )


def _fetch_upload(reader: JobReader, run: Run) -> RecordArtifact | None:
    try:
        return fetch_record(reader.repository, reader.store, run)
    except ShortListError as error:
        reader.note_unlisted(f"Unlisted artifacts of {run.name}", error)
        return None
    except (ArtifactError, GitHubError) as error:
        reader.note(f"The record of `{run.name}` cannot be used, so its jobs are judged instead: {error}.", error)
        return None


def _explained_by_files(jobs: Sequence[RunJob]) -> set[str]:
    """The jobs about which a workflow file can tell something. A green run has none."""
    names = {job.name for job in jobs if job.conclusion in FAILED or may_have_timed_out(job)}
    return names and names | {job.name for job in jobs if job.conclusion == Conclusion.SKIPPED}


def _needs(graph: JobGraph, job: RunJob) -> list[str]:
    if job.conclusion == Conclusion.SKIPPED:
        return graph.all_needs(job.name)
    return graph.own_needs(job.name) if job.conclusion in FAILED else []


def _unexplained(reader: JobReader, label: str, record: RunRecord, jobs: Sequence[RunJob], graph: JobGraph) -> set[str]:
    """The red jobs, if there are more of them than the record has red cells. Each job has at least one cell."""
    last = {job.name: job.conclusion for job in sorted(record.jobs, key=lambda job: job.attempt)}
    red_cells = sum(last.get(name) not in _GREEN for name in record.names)
    red_jobs = {job.name for job in jobs if job.conclusion not in _GREEN} - graph.collectors()
    first_to_fail = [name for name in red_jobs if red_jobs.isdisjoint(graph.own_needs(name))]
    if len(first_to_fail) <= red_cells:
        return set()
    reader.notes.append(f"The record of `{label}` does not account for all of its red jobs, so they are judged too.")
    return red_jobs


def _unlisted_result(reader: JobReader, run: Run, label: str, jobs: Sequence[RunJob]) -> list[Job]:
    """The run itself as a job, where no job shows how it stands: it has not listed them all, or never started."""
    shown = {job.conclusion for job in jobs}
    if run.conclusion in _GREEN or run.conclusion in shown:
        return []
    if run.conclusion in FAILED and shown & {*FAILED, Conclusion.CANCELLED}:
        return []
    if run.conclusion not in FAILED:
        return [Job(name=label, conclusion=run.conclusion, url=run.url)]
    reader.notes.append(f"`{label}` failed outside its jobs; the run's page says why.")
    return [Job(name=label, conclusion=run.conclusion, url=run.url, log=reader.silent_log())]
