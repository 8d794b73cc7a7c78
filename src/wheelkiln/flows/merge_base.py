"""Finds the commit that a change is compared with."""

import os
from dataclasses import dataclass
from urllib.parse import unquote

from wheelkiln.errors import InputError
from wheelkiln.pipeline.git import Checkout


@dataclass(frozen=True)
class MergeBase:
    branch: str = "main"
    commit: str | None = None
    why_none: str | None = None


def find_merge_base(checkout: Checkout | None, ref: str | None, configured: str | None) -> MergeBase:
    """The merge base with `ref`, else with the branch that a pull request, the config or the remote names."""
    if checkout is None:
        if ref is not None:
            raise InputError("--base needs a project in a git checkout; leave it out")
        return MergeBase(why_none="the project is not in a git checkout")
    if ref is not None and not checkout.commit_of(ref):
        raise InputError(f"--base {ref} is not a branch or commit here; fetch it, or check its spelling")

    named = os.environ.get("GITHUB_BASE_REF") or configured
    target = ref or _find_target(checkout, named)
    if target is None:
        return MergeBase(named or "main", why_none=f"there is no branch {named or 'main'}; name one with --base")
    branch = target.removeprefix("origin/")
    commit = checkout.ask("merge-base", "--end-of-options", "HEAD", target)
    if commit is None:
        return MergeBase(branch, why_none=f"HEAD shares no history with {target}; if the clone is shallow, deepen it")
    if ref is None and _is_on_unshared_target(checkout, target):
        return MergeBase(branch, checkout.commit_of("HEAD~1"), why_none="this is the first commit")
    return MergeBase(branch, commit)


def _is_on_unshared_target(checkout: Checkout, target: str) -> bool:
    """Whether the change is the last commit of a local target branch, and so must not vouch for itself."""
    return (
        not target.startswith("origin/")
        and checkout.ask("symbolic-ref", "--short", "HEAD") in (target, None)
        and checkout.commit_of("HEAD") == checkout.commit_of(target)
        and not checkout.ask("status", "--porcelain", "--untracked-files=no")
    )


def _find_target(checkout: Checkout, named: str | None) -> str | None:
    candidates = [f"origin/{named}", named] if named else ["origin/main", "origin/master", "main", "master"]
    default = checkout.ask("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    if default and not named and not _is_clone_of_working_copy(checkout):
        candidates.insert(0, default)
    return next((candidate for candidate in candidates if checkout.commit_of(candidate)), None)


def _is_clone_of_working_copy(checkout: Checkout) -> bool:
    """Such a clone takes whatever branch was checked out there for the default one."""
    origin = (checkout.ask("remote", "get-url", "origin") or "").removeprefix("file://")
    return origin.endswith("/.git") or (checkout.top / unquote(origin) / ".git").exists()
