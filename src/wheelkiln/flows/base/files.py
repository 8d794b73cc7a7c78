"""Reads the merge base's rules and known flakes. With its own, a change could call its new failure noise."""

import tempfile
from pathlib import Path

from wheelkiln.errors import InputError, StepError
from wheelkiln.git import Checkout
from wheelkiln.triage.logs import load_rules
from wheelkiln.triage.project_files import ProjectFiles, load_project_files


def load_base_files(root: Path, commit: str | None, own: ProjectFiles) -> tuple[ProjectFiles, list[str]]:
    """The files that the project at `root` had at `commit`, and a note if they are not the same as `own`."""
    try:
        files = _load_at(root, commit)
        note = "The merge base's `rules.toml` and `flaky.toml` were used: a change's own count once it is merged."
    except (InputError, StepError) as error:
        files = ProjectFiles(load_rules(), ())
        note = f"`rules.toml` and `flaky.toml` were not used, since the merge base's cannot be read: {error}"
    is_same = (files.rules.all, files.known_flakes) == (own.rules.all, own.known_flakes)
    return files, [] if is_same else [note]


def _load_at(root: Path, commit: str | None) -> ProjectFiles:
    checkout = Checkout.holding(root)
    found = checkout and commit and checkout.commit_of(commit)
    if not checkout or not found:
        raise InputError("its commit is not here; if the clone is shallow, deepen it")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        clone = checkout.clone_without_files(Path(folder, "base"), found)
        clone.run("checkout-index", "--all", "--force")
        return load_project_files(clone.top / root.resolve().relative_to(checkout.top))
