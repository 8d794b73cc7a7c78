"""What a wheel requires, of torch above all."""

import contextlib

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.relabel import is_torch_requirement

_MINOR_VERSIONS = [f"{major}.{minor}" for major in (1, 2, 3) for minor in range(40)]


def requirements_of(wheel: Wheel) -> list[Requirement]:
    """Those that need no extra."""
    requirements = []
    for text in wheel.metadata.get_all("Requires-Dist", []):
        with contextlib.suppress(InvalidRequirement):
            requirements.append(Requirement(" ".join(str(text).split())))
    return [requirement for requirement in requirements if "extra" not in str(requirement.marker)]


def torch_specifiers(wheel: Wheel) -> list[SpecifierSet]:
    """Requirements under different markers are alternatives, and one without a marker narrows them all."""
    by_marker: dict[str, SpecifierSet] = {}
    for requirement in filter(is_torch_requirement, requirements_of(wheel)):
        marker = str(requirement.marker or "")
        by_marker[marker] = by_marker.get(marker, SpecifierSet()) & requirement.specifier
    always = by_marker.get("", SpecifierSet())
    return [specifier & always for marker, specifier in by_marker.items() if marker or len(by_marker) == 1]


def allowed_torch_versions(wheel: Wheel) -> list[str]:
    """The minor versions that an installer may put beside the wheel, oldest first."""
    specifiers = torch_specifiers(wheel) or [SpecifierSet()]
    return [minor for minor in _MINOR_VERSIONS if any(_allows(specifier, minor) for specifier in specifiers)]


def _allows(specifier: SpecifierSet, minor: str) -> bool:
    named = [clause.version for clause in specifier if clause.version.startswith(f"{minor}.")]  # such as 2.10.0+cpu
    candidates = [f"{minor}.0", f"{minor}.99", *(version for version in named if "*" not in version)]
    return any(specifier.contains(candidate, prereleases=True) for candidate in candidates)
