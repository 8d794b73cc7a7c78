"""Typed reading of the TOML and JSON that users write. Every error names the file and the key."""

import difflib
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import webencodings

from wheelkiln.errors import InputError

T = TypeVar("T")
Word = TypeVar("Word", bound=str)

_MAX_TOML_MIB = 1
_MAX_AMOUNT = 10**9

_KIND_NAMES: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


class Decimal(str):
    """An unquoted number with a point, kept as typed so that 3.10 never becomes 3.1."""


def read_text(path: Path, max_mib: int = 32) -> str:
    """Read a file as editors save it: UTF-8, or UTF-16 with a byte-order mark."""
    try:
        with path.open("rb") as file:
            data = file.read((max_mib << 20) + 1)
        if len(data) > max_mib << 20:
            raise InputError(f"{path} is larger than {max_mib} MiB, the limit for such a file; is it the right one?")
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path} is not text, or is UTF-16 without a byte-order mark; save the file as UTF-8")
    return text


def read_toml(path: Path) -> "Fields":
    text = read_text(path, _MAX_TOML_MIB)
    try:
        return Fields(tomllib.loads(text, parse_float=Decimal), source=str(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_quote_line(text, str(error))}") from error


def _quote_line(text: str, problem: str) -> str:
    """Quote the line that tomllib's message points at, with the usual cause. The message names no key."""
    number = re.search(r"at line (\d+)", problem)
    line = (text.split("\n")[int(number[1]) - 1] if number else text.rpartition("\n")[2]).strip()
    if not line:
        return ""
    if problem.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        remedy = "; give each key once, with a list for several values"
    elif "\\" in line:
        remedy = "; write a path with /, and a pattern in single quotes"
    elif re.search(r"""=\s*\[?\s*[^\s"'\[{]""", line):
        remedy = '; put text in straight quotes, as in "linux", and write true and false in lower case'
    else:
        remedy = ""
    return f"\n  {line!r:.120}{remedy}"


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for an unknown word: the closest known one, or else all of them."""
    choices = list(map(str, known))
    close = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.7)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"


def respelling(known: Iterable[str], **aliases: str) -> Callable[[str], str]:
    """Make a function that gives known keys their own spelling, whatever their case, hyphens and underscores."""
    spellings = {_bare(key): key for key in known} | {_bare(key): to for key, to in aliases.items()}
    return lambda key: spellings.get(_bare(key), key)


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

    def rename_keys(self, rename: Callable[[str], str]) -> None:
        values: dict[str, Any] = {}
        for key, value in self._values.items():
            if (first := values.setdefault(rename(key), value)) is not value and first != value:
                self.fail(key, "is given twice with different values, in different spellings; keep one")
        self._values = values

    def ignore_key_case(self) -> None:
        """Put the keys in lower case. Not for a table whose keys are names of the user's."""
        self.rename_keys(str.lower)

    def allow_only(self, known: Collection[str]) -> None:
        """Refuse other keys. The known ones may be typed in any case."""
        self.ignore_key_case()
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

    def amount(self, key: str, *, whole: bool = False) -> float:
        """Read a count or a duration."""
        value = self._values.get(key)
        number = float(value) if isinstance(value, Decimal) and not whole else value
        if isinstance(number, bool) or not isinstance(number, int | float) or not 0 <= number <= _MAX_AMOUNT:
            shown = value if isinstance(value, Decimal) else repr(value)
            self.fail(key, f"must be a {'whole ' if whole else ''}number from 0 to {_MAX_AMOUNT:,}, not {shown:.60}")
        return number

    def choice(self, key: str, choices: Collection[Word]) -> Word | None:
        value = self.get(key, str)
        if value is None:
            return None
        word = value.strip().lower()
        if word not in choices:
            self.fail(key, f"unknown value {value!r:.60}; {suggest(word[:60], choices)}")
        return next(each for each in choices if each == word)

    def relative_path(self, key: str) -> str | None:
        """Read a path, written with either kind of slash."""
        value = self.get(key, str)
        if value is not None and (isinstance(value, Decimal) or re.search(r"[\x00-\x1f]", value)):
            self.fail(key, f"{value!r:.60} is not a path; put it in quotes, and write / between folders")
        return value and value.replace("\\", "/")

    def strings(self, key: str, parse: Callable[[str], str] = str) -> tuple[str, ...]:
        """Read a list of strings, or one string by itself, without repeats. `parse` may raise ValueError."""
        try:
            return tuple(dict.fromkeys(map(parse, self._texts(key))))
        except ValueError as error:
            self.fail(key, str(error))

    def sequence(self, key: str) -> tuple[str, ...]:
        """Read arguments or commands: a list of strings in which repeats count, or one string by itself."""
        if any("\0" in text for text in self._texts(key)):
            self.fail(key, "holds a NUL character")
        return tuple(map(str, self._texts(key)))

    def table(self, key: str) -> "Fields":
        return Fields(self.get(key, dict) or {}, source=self._source, path=self._join(key))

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

    def _texts(self, key: str) -> list[str]:
        value = self._values.get(key)
        items = [] if value is None else value if isinstance(value, list) else [value]
        return [self._checked(key, item, str) for item in items]

    def _checked(self, key: str, value: object, kind: type[T]) -> T:
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            shown = value if isinstance(value, Decimal) else repr(value)
            remedy = "; put it in quotes" if kind is str and type(value) is int else ""
            self.fail(key, f"must be {_name_of(kind)}, not {shown:.60}{remedy}")
        return value

    def _join(self, key: str) -> str:
        return ".".join(part for part in (self._path, key) if part)

    def _describe(self, key: str, problem: str) -> str:
        return ": ".join(part for part in (self._source, self._join(key), problem) if part)


def _bare(key: str) -> str:
    return key.lower().replace("-", "").replace("_", "")


def _name_of(kind: type) -> str:
    return _KIND_NAMES.get(kind, f"a {kind.__name__}")
