"""Fetches the records that a wheelkiln workflow uploaded on trunk: the merge base's, and a short history."""

import os
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import WheelkilnError
from wheelkiln.fields import Fields
from wheelkiln.github.artifacts import ArtifactError, fetch_record
from wheelkiln.github.client import GitHubError
from wheelkiln.github.environment import connect, read_event, read_token, read_workflow_file_name
from wheelkiln.github.store import Store
from wheelkiln.github.trunk import TrunkRuns, compare_with_target
from wheelkiln.record import Conclusion, RunRecord, short_commit


@dataclass(frozen=True, kw_only=True)
class TrunkRecords:
    base: RunRecord | None = None
    history: tuple[RunRecord, ...] = ()  # oldest first
    branch: str = "main"
    notes: tuple[str, ...] = ()
    had_outage: bool = False  # another try may find more


def fetch_trunk_records(folder: Path) -> TrunkRecords:
    """The evidence for the workflow run that this process is part of. Whatever cannot be had becomes a note."""
    branch = os.environ.get("GITHUB_BASE_REF") or "main"
    try:
        branch, target, head = _read_subject(*read_event())
        if not read_token():
            return TrunkRecords(branch=branch, notes=("No merge base was fetched: GITHUB_TOKEN is not set.",))
        if target is None:
            return TrunkRecords(branch=branch, notes=("This run has no earlier commit to compare with.",))
        workflow = read_workflow_file_name()
        with connect() as repository:
            merge_base = compare_with_target(repository, target, head).merge_base
            return fetch_workflow_records(TrunkRuns(repository, workflow, branch, merge_base, head), Store(folder))
    except WheelkilnError as error:
        return TrunkRecords(branch=branch, notes=(f"No merge base was fetched: {error}.",))


def fetch_workflow_records(runs: TrunkRuns, store: Store) -> TrunkRecords:
    """The required check and the bot both get their evidence here, so that they agree."""
    notes = []
    base = None
    had_outage = False
    subject = f"The merge base {short_commit(runs.merge_base)}"
    try:
        if runs.base is None:
            notes.append(f"{subject} has no run of this workflow.")
        elif upload := fetch_record(runs.repository, store, runs.base):
            base = upload.record
        elif runs.base.conclusion == Conclusion.PENDING:
            notes.append(f"{subject} is still being built.")
        else:
            notes.append(f"{subject} has a run that left no record.")
    except (ArtifactError, GitHubError) as error:
        notes.append(f"{subject} has a record that cannot be read: {error}.")
        had_outage = isinstance(error, GitHubError) and error.is_transient

    history: list[RunRecord] = []
    try:
        for run in runs.history:
            try:
                upload = fetch_record(runs.repository, store, run)
            except ArtifactError:
                continue
            if upload:
                history.insert(0, upload.record)
    except GitHubError as error:
        notes.append(f"Trunk's history is incomplete: {error}.")
        had_outage |= error.is_transient
    return TrunkRecords(
        base=base, history=tuple(history), branch=runs.branch, notes=tuple(notes), had_outage=had_outage
    )


def _read_subject(event: str | None, payload: Fields) -> tuple[str, str | None, str]:
    """Read the event's trunk branch, the branch or commit that the change builds on, and the change's commit."""
    if "pull_request" in payload:
        pull = payload.table("pull_request")
        branch = pull.table("base").require("ref", str)
        return branch, branch, pull.table("head").require("sha", str)
    if "merge_group" in payload:
        group = payload.table("merge_group")
        branch = group.require("base_ref", str).removeprefix("refs/heads/")
        return branch, group.require("base_sha", str), group.require("head_sha", str)
    ref = payload.get("ref", str) or ""
    head = payload.get("after", str) or os.environ.get("GITHUB_SHA", "")
    if event == "push" and ref.startswith("refs/heads/"):
        before = payload.get("before", str) or ""  # all zeros for a new branch
        return ref.removeprefix("refs/heads/"), before if before.strip("0") else None, head
    return payload.table("repository").get("default_branch", str) or "main", None, head
