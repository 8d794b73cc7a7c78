"""Describes a suite's failed tests for the record, and makes failures of them again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from wheelkiln.record import FailedTest, Suite
from wheelkiln.triage.failure import Failure, Place
from wheelkiln.triage.logs import Rules, load_rules, mask_secrets
from wheelkiln.triage.logs.lines import excerpt
from wheelkiln.triage.logs.noise import mask_noise
from wheelkiln.triage.logs.paths import find_places, is_installed, path_in_project
from wheelkiln.triage.logs.rules import Level
from wheelkiln.triage.logs.symptoms import digest

MOST_LISTED = 200
ENDED_DURING_TEST = "The process ended during this test"
_MOST_LINES = 6
_MOST_PLACES = 20
_LONGEST_LINE = 240
_LONGEST_MASKED = 16_000  # a longer line is compared as it is
_packaged_rules = cache(load_rules)


@dataclass(frozen=True, kw_only=True)
class Raised:
    """One exception of a failed test."""

    message: str
    phase: str = ""  # such as "setup", with the subtest if there is one
    frames: Sequence[tuple[str, int, str]] = ()  # in the project's files: path, line and code
    output: str = ""


def describe_test(test: str, raised: Sequence[Raised]) -> FailedTest:
    """Describe a failed test briefly, with a digest of all that tells this failure from another."""
    rules = _packaged_rules()
    substance, found = [test], []
    for each in raised:
        # A test may print what is wrong, or run a program that does, and then fail in the same words.
        said = [*_lines(each.message), *(line for line in _lines(each.output) if _may_be_error(line, rules))]
        substance += [each.phase, *(f"{path} {code}" for path, _, code in each.frames)]
        substance += [mask_noise(line) if len(line) < _LONGEST_MASKED else line for line in said]
        found += [f"{path}:{line}" for path, line, _ in each.frames]
        # Such as the line of a check in C++, which masking takes out of the message.
        found += [f"{path if is_installed(path) else path_in_project(path)}:{line}" for path, line in find_places(said)]
    places = list(dict.fromkeys(found))
    substance += places[_MOST_PLACES:]
    # The first line of each phase's own exception comes first, since those say whether the trouble is transient.
    heads = {each.phase: (_lines(each.message) or [""])[0] for each in reversed(raised)}
    errors = list(dict.fromkeys(reversed(heads.values())))
    detail = [line for each in raised for line in _lines(each.message) if line not in errors]
    return FailedTest(
        test=_shown(test),
        errors=tuple(map(_shown, errors[:_MOST_LINES] if len(errors) <= _MOST_LINES else [errors[0], "and more"])),
        detail=tuple(map(_shown, detail[:_MOST_LINES])),
        places=tuple(places[:_MOST_PLACES]),
        digest=digest(substance),
    )


def list_failures(failures: Sequence[FailedTest]) -> tuple[tuple[FailedTest, ...], str | None]:
    """The failures to keep in a record, and a digest of them all, so that nothing new can hide among the rest."""
    ordered = sorted(failures, key=lambda failure: (failure.test, failure.digest))
    whole = digest(part for failure in ordered for part in (failure.digest, *failure.places))
    return tuple(ordered[:MOST_LISTED]), whole if failures else None


def failures_of(suite: Suite, rules: Rules) -> Iterator[Failure]:
    for failed in suite.failures:
        known = [rule if rule and rule.level >= Level.CAUSE else None for rule in map(rules.match, failed.errors)]
        kind = next((rule for rule in known if rule and rule.category not in ("exception", "assertion")), None)
        parts = (place.rpartition(":") for place in failed.places)
        places = [Place(path, int(line[:9])) for path, _, line in parts if line.isdecimal()]
        frames = (f'File "{path}", line {line}' for path, line in places)
        yield Failure(
            text=_shown(" - ".join([f"FAILED {failed.test}", *failed.errors[:1]]), 2 * _LONGEST_LINE),
            line=0,
            category=kind.category if kind else "test",
            identity=digest([failed.test, failed.digest]),
            transient=bool(known) and all(rule and rule.transient for rule in known),
            context=tuple(map(_shown, (*frames, *failed.errors, *failed.detail))),
            hint=kind.hint if kind else None,
            test=_shown(failed.test),
            places=frozenset(places),
        )
    if (unlisted := suite.failed - len(suite.failures)) > 0:
        text = f"{unlisted} more failed tests are not listed"
        yield Failure(text=text, line=0, category="overflow", identity=digest(["unlisted", suite.digest or ""]))


def without_interrupted(suite: Suite) -> Suite:
    """Leave out the tests whose only error is that their process was stopped."""
    own = [each for each in suite.failures if [error.partition(":")[0] for error in each.errors] != [ENDED_DURING_TEST]]
    return replace(suite, failures=tuple(own), failed=suite.failed - len(suite.failures) + len(own))


def why_unfinished(suite: Suite | None) -> str:
    """Why a suite's failures may not be all that it has, or nothing."""
    if suite and suite.stopped_early:
        return "the suite stopped before its last test, so it may hide another failure"
    if suite and (suite.problem or (suite.failed > len(suite.failures) and not suite.digest)):
        return "the suite did not end as usual, so it may hide another failure"
    if suite and not suite.passed:
        return "no test of the suite passed, so it may hide another failure"
    return ""


def _lines(text: str) -> list[str]:
    return [stripped for line in text.splitlines() if (stripped := line.strip())]


def _may_be_error(line: str, rules: Rules) -> bool:
    rule = rules.match(excerpt(line, 1000))
    return rule is not None and rule.level >= Level.CLUE


def _shown(text: str, length: int = _LONGEST_LINE) -> str:
    return excerpt(mask_secrets(text.encode(errors="replace").decode()), length)
