"""Typed reading of the TOML and JSON that users write. Every error names the file and the key."""

import difflib
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from wheelkiln.errors import InputError

T = TypeVar("T")

_KIND_NAMES: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


class Decimal(str):
    """An unquoted TOML number with a point, kept as typed so that 3.10 never becomes 3.1."""


def read_text(path: Path) -> str:
    """Read a file as editors save it: UTF-8, or UTF-16 with a byte-order mark."""
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from error


def read_toml(path: Path) -> "Fields":
    try:
        return Fields(tomllib.loads(read_text(path), parse_float=Decimal), source=str(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for an unknown word: the closest known one, or else all of them."""
    choices = list(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.7)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"


class Fields:
    """One table of a document, and where it stands in it."""

    def __init__(self, values: Mapping[str, Any], *, source: str, path: str = "") -> None:
        self._values = values
        self._source = source
        self._path = path

    def __contains__(self, key: str) -> bool:
        return self._values.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def fail(self, key: str, problem: str) -> NoReturn:
        raise InputError(self._describe(key, problem))

    def allow_only(self, known: Collection[str]) -> None:
        unknown = [key for key in self._values if key not in known]
        if unknown:
            raise InputError("\n".join(self._describe(key, f"unknown key; {suggest(key, known)}") for key in unknown))

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self._values.get(key)
        return None if value is None else self._checked(key, value, kind)

    def require(self, key: str, kind: type[T]) -> T:
        value = self.get(key, kind)
        if value is None:
            self.fail(key, f"is missing; it must be {_name_of(kind)}")
        return value

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        value = self.get(key, str)
        if value is None:
            return None
        if value.lower() not in choices:
            self.fail(key, f"unknown value {value!r}; {suggest(value, choices)}")
        return value.lower()

    def strings(self, key: str, parse: Callable[[str], str] = str) -> tuple[str, ...]:
        """A list of strings, or one string by itself, without repeats. `parse` may raise ValueError."""
        value = self._values.get(key)
        items = [] if value is None else value if isinstance(value, list) else [value]
        try:
            return tuple(dict.fromkeys(parse(self._checked(key, item, str)) for item in items))
        except ValueError as error:
            self.fail(key, str(error))

    def table(self, key: str) -> "Fields":
        return Fields(self.get(key, dict) or {}, source=self._source, path=self._join(key))

    def string_table(self, key: str) -> dict[str, str]:
        table = self.table(key)
        return {name: str(table.require(name, str)) for name in table if name in table}

    def flattened(self) -> dict[str, str]:
        """Every value as text, with the keys of nested tables joined by dots."""
        values: dict[str, str] = {}
        for key, value in self._values.items():
            if isinstance(value, dict):
                values |= {f"{key}.{name}": text for name, text in self.table(key).flattened().items()}
            elif isinstance(value, int):
                values[key] = str(value).lower()
            else:
                values[key] = str(self._checked(key, value, str))
        return values

    def tables(self, key: str) -> list["Fields"]:
        value = self._values.get(key)
        items = [value] if isinstance(value, dict) else self.get(key, list) or []
        return [
            Fields(self._checked(f"{key}[{at}]", item, dict), source=self._source, path=self._join(f"{key}[{at}]"))
            for at, item in enumerate(items)
        ]

    def _checked(self, key: str, value: object, kind: type[T]) -> T:
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            self.fail(key, f"must be {_name_of(kind)}, not {value!r:.60}")
        return value

    def _join(self, key: str) -> str:
        return ".".join(part for part in (self._path, key) if part)

    def _describe(self, key: str, problem: str) -> str:
        return ": ".join(part for part in (self._source, self._join(key), problem) if part)


def _name_of(kind: type) -> str:
    return _KIND_NAMES.get(kind, f"a {kind.__name__}")
