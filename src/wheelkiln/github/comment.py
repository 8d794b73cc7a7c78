"""Keeps one comment on a pull request."""

import re
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Literal

from wheelkiln.github.client import GitHubError
from wheelkiln.github.model import Comment, PullRequest
from wheelkiln.github.repository import Repository

Posting = Literal["created", "updated", "unchanged", "superseded", "not needed"]

_MARKER = re.compile(r"<!-- wheelkiln commit=\w+ state=(waiting|settled) -->")
_MOST_RECENT_COMMENTS = 1000


def mark(text: str, commit: str, *, is_waiting: bool) -> str:
    return f"<!-- wheelkiln commit={commit} state={'waiting' if is_waiting else 'settled'} -->\n{text}"


def publish(repository: Repository, pull: PullRequest, body: str, *, may_create: bool = True) -> Posting:
    own = _own_comments(repository, pull.number)
    if not own and not may_create:
        return "not needed"
    if len(own) == 1 and _says(own[0], body):
        return "unchanged"
    # Asked last of all, since gathering the evidence can take minutes.
    if not is_current(repository, pull):
        return "superseded"
    try:
        for surplus in own[1:]:  # two refreshes both created one
            _was_there(repository.delete_comment, surplus)
        if own and (_says(own[0], body) or _was_there(repository.edit_comment, own[0], body)):
            return "updated"
        _create(repository, pull.number, body)
    except GitHubError as error:
        if error.status != 403:
            raise
        raise GitHubError(
            f"the token may not comment on #{pull.number} ({error}). It needs `pull-requests: write`, which a fork's "
            "`pull_request` run never has: run the bot on `workflow_run`, or use --print",
            error.status,
        ) from error
    return "created"


def is_current(repository: Repository, pull: PullRequest) -> bool:
    return repository.pull_request(pull.number).head == pull.head


def find_waiting(repository: Repository, since: datetime) -> set[int]:
    """The pull requests whose comment waits for a result. One list serves them all."""
    comments = islice(repository.comments_since(since), _MOST_RECENT_COMMENTS)
    waiting = (each for each in comments if (marker := _MARKER.match(each.body)) and marker[1] == "waiting")
    return {each.issue for each in waiting if each.issue}


def _own_comments(repository: Repository, number: int) -> list[Comment]:
    """Find the bot's comments by their marker and their author, since anyone can paste the marker."""
    marked = [comment for comment in repository.comments(number) if _MARKER.match(comment.body)]
    owner = None if all(comment.is_by_bot for comment in marked) else repository.token_owner()
    return [comment for comment in marked if comment.is_by_bot or (owner and comment.author == owner)]


def _says(comment: Comment, body: str) -> bool:
    return comment.body.replace("\r\n", "\n").strip() == body.strip()


def _was_there(request: Callable[..., None], *arguments: object) -> bool:
    """Edit or delete a comment. False if someone has just deleted it."""
    try:
        request(*arguments)
    except GitHubError as error:
        if error.status != 404:
            raise
        return False
    return True


def _create(repository: Repository, number: int, body: str) -> None:
    try:
        repository.add_comment(number, body)
    except GitHubError as error:
        if not error.is_transient:
            raise
        if not _own_comments(repository, number):  # else only the answer was lost
            repository.add_comment(number, body)
