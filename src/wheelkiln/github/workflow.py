"""Reads what the REST API leaves out from workflow files: which jobs are declared, and what each needs."""

import glob
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

import yaml

from wheelkiln.errors import InputError
from wheelkiln.github.client import GitHubError
from wheelkiln.github.downloads import Downloads
from wheelkiln.github.model import Run
from wheelkiln.github.repository import Repository

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_LONGEST_TEMPLATE = 2000
_CUT_AT = 100  # GitHub cuts a longer name, and ends it with three dots
_DEFAULT_MINUTES = "360"
_MOST_FILES = 51  # a run's own, and the 50 that it may call


@dataclass(frozen=True, kw_only=True)
class NamePattern:
    """Tells whether a declaration made a job's name, since the API gives neither its key nor its matrix values."""

    template: str
    literals: tuple[str, ...]  # the text around its expressions
    known_values: frozenset[str]  # of the matrix keys that it uses, where the file spells them out
    gets_suffix: bool  # GitHub appends the matrix values, as in "test (3.12, cpu)"

    @classmethod
    def parse(cls, template: str, *, has_matrix: bool, matrix_values: Mapping[str, Collection[str]]) -> Self:
        parts = _EXPRESSION.split(template[:_LONGEST_TEMPLATE])
        keys = [expression.strip().removeprefix("matrix.") for expression in parts[1::2] if "matrix" in expression]
        return cls(
            template=template,
            literals=tuple(parts[::2]),
            known_values=frozenset(value for key in keys for value in matrix_values.get(key, ())),
            gets_suffix=has_matrix and not keys,
        )

    def fit(self, name: str) -> int | None:
        """How many characters of the name this pattern accounts for, or None if it cannot have made the name."""
        if name == self.template:  # a skipped job keeps its expressions
            return len(name)
        forms = [self.literals]
        if self.gets_suffix:
            forms.insert(0, (*self.literals[:-1], f"{self.literals[-1]} (", ")"))
        is_cut = len(name) >= _CUT_AT and name.endswith("...")
        for literals in forms:
            if is_cut and literals[0][: len(name) - 3] == name[:-3][: len(literals[0])]:
                return min(len(literals[0]), len(name))
            if fnmatchcase(name, "*".join(map(glob.escape, literals))):  # which never backtracks
                known = max((len(value) for value in self.known_values if value in name), default=0)
                return sum(map(len, literals)) + known
        return None


class WorkflowError(Exception):
    """A workflow file cannot be understood. Its jobs are then judged without their needs."""


@dataclass(frozen=True, kw_only=True)
class Declaration:
    key: str
    name: NamePattern
    needs: tuple[str, ...]
    calls: str | None  # a reusable workflow
    minutes: int | None  # its time limit, unless that is an expression
    collects: bool  # it uploads wheelkiln's record


@dataclass(frozen=True)
class Location:
    repository: str
    path: str
    commit: str


def parse_workflow(text: str) -> list[Declaration]:
    try:
        # This loader builds only strings, lists and dicts, and leaves `on` and `3.10` as they are written.
        document = yaml.load(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise WorkflowError("it is not valid YAML") from error
    jobs = _table(_table(document).get("jobs"))
    if not jobs:
        raise WorkflowError("it declares no jobs")
    return [_declaration(key, _table(job)) for key, job in jobs.items()]


class WorkflowFiles:
    """The files of one run, each fetched on first use. They are parsed, and never executed."""

    def __init__(self, repository: Repository, store: Downloads, run: Run) -> None:
        self.root = Location(repository.name, run.path, run.commit)
        self.notes: list[str] = []
        self._client = repository.client
        self._store = store
        self._run = run
        self._parsed: dict[Location, list[Declaration]] = {}

    def declarations(self, location: Location) -> list[Declaration]:
        if location not in self._parsed:
            try:
                self._parsed[location] = parse_workflow(self._fetch(location))
            except (GitHubError, InputError, WorkflowError) as error:
                self._parsed[location] = []
                self.notes.append(f"The jobs of `{location.path}` are judged without their needs: {error}.")
        return self._parsed[location]

    def locate(self, call: str, caller: Location) -> Location | None:
        """Find a called workflow, at the commit that the run used: its branch may have moved since."""
        if call.startswith("./"):
            path = call.removeprefix("./")
            wanted = f"{caller.repository}/{path}@".lower()
            commits = {commit for name, commit in self._run.called_workflows if name.lower().startswith(wanted)}
            return Location(caller.repository, path, commits.pop() if len(commits) == 1 else caller.commit)
        parts = call.partition("@")[0].split("/", 2)
        for name, commit in self._run.called_workflows:
            if name.lower() == call.lower() and len(parts) == 3:
                return Location(f"{parts[0]}/{parts[1]}", parts[2], commit)
        return None

    def _fetch(self, location: Location) -> str:
        if len(self._parsed) >= _MOST_FILES:
            raise WorkflowError("the run calls too many workflows")
        repository = Repository(self._client, location.repository)
        return self._store.text("workflow", location, lambda: repository.file(location.path, location.commit))


def _declaration(key: str, job: Mapping[str, Any]) -> Declaration:
    strategy = job.get("strategy")
    matrix = _table(strategy).get("matrix")
    minutes = _text(job.get("timeout-minutes", _DEFAULT_MINUTES))
    return Declaration(
        key=key,
        name=NamePattern.parse(
            _text(job.get("name")) or key,
            has_matrix=matrix is not None or isinstance(strategy, str),
            matrix_values=_matrix_values(_table(matrix)),
        ),
        needs=tuple(_texts(job.get("needs"))),
        calls=_text(job.get("uses")) or None,
        minutes=int(minutes) if minutes.isdecimal() and len(minutes) < 9 else None,
        collects=any("wheelkiln collect" in _text(_table(step).get("run")) for step in _list(job.get("steps"))),
    )


def _matrix_values(matrix: Mapping[str, Any]) -> dict[str, set[str]]:
    values: dict[str, set[str]] = {}
    for table in (matrix, *map(_table, _list(matrix.get("include")))):
        for key, value in table.items():
            values.setdefault(key, set()).update(_texts(value))
    return values


def _table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


def _texts(value: object) -> list[str]:
    return [text for text in map(_text, _list(value) or [value]) if text]
