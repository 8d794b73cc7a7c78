"""The name and version that a project's wheels get, where that is certain without building one."""

from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelkiln.errors import InputError
from wheelkiln.fields import read_toml


@dataclass(frozen=True)
class Distribution:
    name: str
    version: Version  # without a label

    @classmethod
    def of(cls, name: str, version: Version) -> "Distribution":
        return cls(canonicalize_name(name), Version(version.public))

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def find_distribution(source: Path, stated: str | None) -> Distribution | None:
    """`stated` is the user's NAME==VERSION. None means that only a build can tell."""
    declared = _declared(source / "pyproject.toml")
    if stated is None:
        return declared
    name, _, version = stated.partition("==")
    try:
        distribution = Distribution.of(canonicalize_name(name.strip(), validate=True), Version(version))
    except (InvalidName, InvalidVersion):
        raise InputError(f"--distribution: {stated!r} is not a name and a version, such as my-ops==1.2.0") from None
    if declared not in (None, distribution):
        raise InputError(
            f"--distribution says {distribution}, but pyproject.toml says {declared}; leave the option out"
        )
    return distribution


def _declared(pyproject: Path) -> Distribution | None:
    """A build backend must use the values in `[project]`. Those in setup.py or setup.cfg can be overridden."""
    if not pyproject.is_file():
        return None
    project = read_toml(pyproject).table("project")
    name, version = project.get("name", str), project.get("version", str)
    if name is None or version is None or "version" in project.strings("dynamic"):
        return None
    try:
        return Distribution.of(name, Version(version))
    except InvalidVersion as error:
        project.fail("version", str(error))
