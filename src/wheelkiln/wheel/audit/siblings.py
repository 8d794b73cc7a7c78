"""The part of the `extensions` check that compares the wheels of one release with each other."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.backend import gpu_evidence
from wheelkiln.wheel.audit.model import Finding, error_if, some_of, warning
from wheelkiln.wheel.label import Label


def check_siblings(wheel: Wheel, others: Sequence[Wheel]) -> Iterator[Finding]:
    siblings = [other for other in others if other.file != wheel.file and _release_of(other) == _release_of(wheel)]
    files = wheel.installed_files
    present = {_identity(file) for file in files if file.suffix not in (".py", ".pyi")}
    # Twins differ only in their Python. Between others, a library may be meant for one platform or backend.
    for other in sorted(siblings, key=lambda other: not _are_twins(wheel, other)):
        are_twins = _are_twins(wheel, other)
        for binary in other.libraries:
            is_own = binary.path.suffix in (".so", ".pyd") and not providers.is_grafted(binary.path)
            if is_own and _identity(binary.path) not in present and (are_twins or not any(gpu_evidence(binary))):
                present.add(_identity(binary.path))
                yield error_if(
                    are_twins,
                    "extensions",
                    f"{binary.path} is in {other.file.name} but not in this wheel, so its users lack what that does; "
                    "find out why this build left it out",
                )
        if lacking := {file for file in other.installed_files - files if file.suffix == ".py"}:
            files |= lacking
            yield warning(
                "extensions",
                f"{other.file.name} has {some_of(map(str, lacking))} and this wheel does not, so an import may fail "
                "here alone; build both from the same sources",
            )


def _release_of(wheel: Wheel) -> tuple[str, str, bool]:
    return wheel.name, wheel.version.public, Label.of(wheel.version).stable


def _are_twins(first: Wheel, second: Wheel) -> bool:
    return first.version == second.version and bool(
        {tag.platform for tag in first.tags} & {tag.platform for tag in second.tags}
    )


def _identity(file: PurePosixPath) -> PurePosixPath:
    """What stays of a library's path on any platform."""
    return file.parent / file.name.partition(".")[0].removeprefix("lib")
