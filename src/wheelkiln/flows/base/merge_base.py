"""Finds the commit that a change is compared with."""

import os
from dataclasses import dataclass, replace
from urllib.parse import unquote

from wheelkiln.errors import InputError
from wheelkiln.git import Checkout

_REMOTES = ("upstream", "origin")


@dataclass(frozen=True)
class MergeBase:
    ref: str = "main"  # such as upstream/main
    commit: str | None = None
    why_none: str | None = None
    unpushed: "MergeBase | None" = None  # a later base, whose commits `ref` lacks; an excuse must hold on both


def find_merge_base(checkout: Checkout | None, ref: str | None, configured: str | None) -> MergeBase:
    """Find the merge base with `ref`, else with the branch that a pull request, the config or the remote names."""
    if checkout is None:
        if ref is not None:
            raise InputError("--base needs a project in a git checkout; leave it out")
        return MergeBase(why_none="the project is not in a git checkout")
    if ref is not None:
        if not checkout.commit_of(ref):
            raise InputError(f"--base {ref} is not a branch or commit here; fetch it, or check its spelling")
        is_branch = checkout.commit_of(f"refs/heads/{ref}")
        found = _newest(checkout, [ref, *(_remote_copies(checkout, ref) if is_branch else ())])
        return _held_to_upstream(checkout, ref, found)

    named = os.environ.get("GITHUB_BASE_REF") or configured
    names = [named] if named else [*_default_branch(checkout), "main", "master"]
    for name in names:
        if remotes := _remote_copies(checkout, name):
            return _held_to_upstream(checkout, name, _shared_base(checkout, name, remotes))
    name = next(filter(checkout.commit_of, names), "")
    if not name:
        return MergeBase(named or "main", why_none=f"there is no branch {named or 'main'}; name one with --base")
    if _is_checked_out(checkout, name) and _is_clean(checkout):  # the last commit must not vouch for itself
        return MergeBase(name, checkout.commit_of("HEAD~1"), why_none="this is the first commit")
    return _newest(checkout, [name])


def _shared_base(checkout: Checkout, name: str, remotes: list[str]) -> MergeBase:
    """Find the merge base with a branch that a remote has. Commits made on the local one are part of the change."""
    shared = _newest(checkout, remotes)
    if not checkout.commit_of(f"refs/heads/{name}") or _is_checked_out(checkout, name):
        return shared
    local = _newest(checkout, [shared.ref, name])
    if local == shared or (local.commit == checkout.commit_of("HEAD") and _is_clean(checkout)):
        return shared
    return replace(shared, unpushed=local) if _tracked_by(checkout, name) else local


def _held_to_upstream(checkout: Checkout, name: str, found: MergeBase) -> MergeBase:
    """Put upstream's base first if another copy is ahead of it, since a fork's branch may hold the change itself."""
    upstream = _newest(checkout, [f"upstream/{name}"])
    return replace(upstream, unpushed=found.unpushed or found) if upstream.commit not in (None, found.commit) else found


def _newest(checkout: Checkout, refs: list[str]) -> MergeBase:
    """The first ref's merge base, unless another's is a later commit. A stale ref gives an early one."""
    best = MergeBase(refs[0], why_none=f"HEAD shares no history with {refs[0]}; if the clone is shallow, deepen it")
    for ref in refs:
        commit = checkout.ask("merge-base", "--end-of-options", "HEAD", _tip_of(checkout, ref) or ref)
        if not commit or commit == best.commit:
            continue
        if not best.commit or checkout.ask("merge-base", best.commit, commit) == best.commit:
            best = MergeBase(ref, commit)
    return best


def _remote_copies(checkout: Checkout, name: str) -> list[str]:
    """The branch that the local one tracks, and upstream's. Without the first, origin's too, which may be a fork."""
    tracked = _tracked_by(checkout, name)
    refs = [tracked, f"upstream/{name}"] if tracked else [f"{remote}/{name}" for remote in _REMOTES]
    return list(filter(checkout.commit_of, refs))


def _tracked_by(checkout: Checkout, name: str) -> str | None:
    return checkout.ask("rev-parse", "--verify", "--quiet", "--abbrev-ref", "--end-of-options", f"{name}@{{upstream}}")


def _is_checked_out(checkout: Checkout, name: str) -> bool:
    is_at_its_tip = checkout.commit_of("HEAD") == _tip_of(checkout, name)
    return is_at_its_tip and checkout.ask("symbolic-ref", "HEAD") in (f"refs/heads/{name}", None)


def _tip_of(checkout: Checkout, name: str) -> str | None:
    """The commit of a ref. git itself would prefer a tag to a branch of the same name."""
    return checkout.commit_of(f"refs/heads/{name}") or checkout.commit_of(name)


def _is_clean(checkout: Checkout) -> bool:
    return not checkout.ask("status", "--porcelain", "--untracked-files=no")


def _default_branch(checkout: Checkout) -> list[str]:
    for remote in _REMOTES:
        default = checkout.ask("symbolic-ref", "--short", f"refs/remotes/{remote}/HEAD")
        if default and not _is_clone_of_working_copy(checkout, remote):
            return [default.removeprefix(f"{remote}/")]
    return []


def _is_clone_of_working_copy(checkout: Checkout, remote: str) -> bool:
    """Whether the remote is a working copy, whose clones take the branch checked out there for the default one."""
    origin = (checkout.ask("remote", "get-url", remote) or "").removeprefix("file://")
    return origin.endswith("/.git") or (checkout.top / unquote(origin) / ".git").exists()
