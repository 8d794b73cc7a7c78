"""Failures that a project has declared flaky, each with a reason and an expiry."""

import datetime
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from wheelkiln.fields import Fields, read_toml
from wheelkiln.triage.failure import Failure

# Words that say how a tool fails and not what failed. An entry needs at least one other.
_GENERIC_WORD = re.compile(
    r"\w{1,3}|\d+|\w*(?:error|exception|warning)s?|fail\w*|fatal|tests?|assert\w*|process|completed|with|exit|code"
    r"|status|command|undefined|unresolved|external|reference|symbol|such|file|directory|found|cannot|could|module"
    r"|named|build|segmentation|fault|core|dumped|traceback",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class KnownFlake:
    text: str  # a literal part of the failure's line, or of its test's name
    reason: str
    expires: datetime.date  # the last day on which it counts
    jobs: tuple[str, ...] = ()  # globs, in any case; none means every job

    def matches(self, job_name: str, failure: Failure) -> bool:
        if failure.vague or (self.jobs and not any(fnmatchcase(job_name.lower(), glob.lower()) for glob in self.jobs)):
            return False
        # Whole words only, so that an entry for test_png does not cover test_png_alpha.
        start = r"(?<!\w)" if re.match(r"\w", self.text) else ""
        end = r"(?!\w)" if re.match(r"\w", self.text[-1:]) else ""
        pattern = start + re.escape(self.text) + end
        return any(re.search(pattern, text) for text in (failure.text, failure.test or ""))


def read_known_flakes(path: Path) -> tuple[KnownFlake, ...]:
    document = read_toml(path)
    document.allow_only(["flaky"])
    return tuple(_read_entry(entry) for entry in document.tables("flaky"))


def _read_entry(entry: Fields) -> KnownFlake:
    entry.allow_only(["text", "jobs", "reason", "expires"])
    text = entry.require("text", str).strip()
    if all(_GENERIC_WORD.fullmatch(word) for word in re.findall(r"\w+", text)):
        entry.fail("text", f"{text!r} would excuse unrelated failures; quote the test, symbol or message that is flaky")
    reason = entry.require("reason", str).strip()
    if not reason:
        entry.fail("reason", "is empty; say why this failure is not the fault of a change")
    return KnownFlake(text=text, reason=reason, expires=_read_expiry(entry), jobs=entry.strings("jobs"))


def _read_expiry(entry: Fields) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(str(entry.get("expires", object))).date()
    except ValueError:
        entry.fail("expires", "must be a date such as 2027-01-31: the last day on which the entry counts")
