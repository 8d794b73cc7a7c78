"""What a wheel is held to, and what the audit finds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.matrix.axes import backend_family
from wheelkiln.wheel.label import Label


@dataclass(frozen=True)
class TargetTorch:
    """An installed torch that the wheel must load beside."""

    name: str  # as messages call it, such as "torch 2.10.0+cu128"
    lib: Path  # its torch/lib folder
    is_stand_in: bool  # another backend's build of the cell's version


@dataclass(frozen=True, kw_only=True)
class Promise:
    """A build gives all of it from the cell and the config. A wheel by itself promises only what its name says."""

    label: Label
    extensions: tuple[str, ...] = ()
    stable_extensions: tuple[str, ...] = ()
    torches: tuple[TargetTorch, ...] = ()
    has_cuda_sources: bool = False
    from_build: bool = False

    @property
    def family(self) -> str | None:
        return backend_family(self.label.backend) if self.label.backend else None


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    severity: str = "error"


def warning(check: str, message: str) -> Finding:
    return Finding(check, message, "warning")


@dataclass(frozen=True, kw_only=True)
class TorchUse:
    """How one library uses torch."""

    path: str
    stable_symbols: tuple[str, ...]
    unstable_symbols: tuple[str, ...]
    min_torch: str | None

    @property
    def abi(self) -> str:
        return "unstable" if self.unstable_symbols else "stable" if self.stable_symbols else "none"


@dataclass(frozen=True)
class Audit:
    file: Path
    libraries: tuple[TorchUse, ...]
    findings: tuple[Finding, ...]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def some_of(names: Iterable[str], shown: int = 3) -> str:
    listed = sorted(names)
    return ", ".join(listed[:shown]) + (f" and {len(listed) - shown} more" if len(listed) > shown else "")
