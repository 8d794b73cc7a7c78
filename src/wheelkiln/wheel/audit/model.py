"""What a wheel is held to, and what the audit finds."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.sharing import Sharing
from wheelkiln.wheel.torch_use import TorchUse


@dataclass(frozen=True)
class TargetTorch:
    """An installed torch that the wheel must load beside."""

    name: str  # as messages call it, such as "torch 2.10.0+cu128"
    lib: Path  # its torch/lib folder
    is_stand_in: bool  # another backend's build of the cell's version


@dataclass(frozen=True, kw_only=True)
class Expectations:
    """What the audit expects of a wheel. A build gives it from the cell and the config; a lone wheel has its name."""

    label: Label
    settings: BuildSettings = field(default_factory=lambda: BuildSettings(engine=""))
    torches: tuple[TargetTorch, ...] = ()
    kernels: frozenset[str] = frozenset()  # the families of backends for which the project compiles GPU sources
    external: frozenset[str] = frozenset()  # the names of the libraries of `external-libraries`, in lower case
    host_files: tuple[Path, ...] = ()  # the host's headers and libraries that went into the wheel
    from_build: bool = False

    @property
    def family(self) -> str | None:
        return self.label.backend.family if self.label.backend else None


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    severity: str = "error"
    can_be_waived: bool = True
    waived: str | None = None  # the waiver's reason

    def __str__(self) -> str:
        return self.message + (f" (waived: {self.waived})" if self.waived else "")


def warning(check: str, message: str) -> Finding:
    return Finding(check, message, "warning")


def error_if(is_certain: bool, check: str, message: str) -> Finding:
    return Finding(check, message, "error" if is_certain else "warning")


def untruth(check: str, message: str) -> Finding:
    """An error that no waiver lifts: the wheel is not what its name or the config says, so one must change."""
    return Finding(check, message, can_be_waived=False)


@dataclass(frozen=True, kw_only=True)
class Audit:
    file: Path
    libraries: tuple[TorchUse, ...]
    gpu_architectures: Mapping[str, tuple[str, ...]]  # by the path of each library that has GPU code
    findings: tuple[Finding, ...]
    sharing: Sharing | None  # None if there is no binary to go by
    advice: tuple[str, ...]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def subject(names: Iterable[str], verb: str) -> str:
    """Some of the names, and the form of a verb such as `needs` that fits their number."""
    listed = set(names)
    return f"{some_of(listed)} {verb if len(listed) == 1 else re.sub(r'(?<=ch)es$|s$', '', verb)}"


def some_of(names: Iterable[str], shown: int = 3) -> str:
    listed = sorted(set(names))
    return ", ".join(listed[:shown]) + (f" and {len(listed) - shown} more" if len(listed) > shown else "")
