"""Turns the wheel that a project's build gave into the one that users get: labelled, and holding what it needs."""

import os
import re
import site
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from wheelkiln.errors import StepError
from wheelkiln.matrix.platforms import BinaryFormat, Platform
from wheelkiln.process import Command, Log
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel, installed_path, read_wheel
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.requirements import is_torch_requirement

# The tools are found as wheelkiln itself was, although the build's home folder is another.
_OWN_PACKAGES = {"PYTHONUSERBASE": site.getuserbase(), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}


@dataclass(frozen=True)
class Bundling:
    platform: Platform  # gives the repair tool, and the tag of the repaired wheel
    folders: Sequence[Path]  # the only places outside the build that a bundled library may come from


@dataclass(frozen=True, kw_only=True)
class Repair:
    label: Label
    local_version: bool
    python_tags: str
    family: str  # the cell's, also under a stand-in torch
    bundling: Bundling | None  # None for a wheel that already holds what it needs
    environment: Mapping[str, str]  # for a Linux wheel, with patchelf on PATH
    build_folder: Path


def repair_wheel(file: Path, repair: Repair, work: Path, log: Log) -> Path:
    """Repair a wheel in the empty folder `work`, and return the new file."""

    def run_module(*command: str | Path) -> None:
        log.run([sys.executable, "-P", "-m", *command], env={**repair.environment, **_OWN_PACKAGES}, cwd=work)

    wheel = read_wheel(file)
    if not wheel.binaries:
        raise StepError(
            f"{file.name} holds no native code: the project's build left its extensions out; "
            "if a variable turns them on, set it under `environment` in the config"
        )
    bundling = repair.bundling
    is_pe = bundling is not None and bundling.platform.binary_format is BinaryFormat.PE

    run_module("wheel", "unpack", "--dest", "unpacked", file)
    (tree,) = (work / "unpacked").iterdir()
    dropped = _drop_foreign_search_paths(wheel, tree, repair.environment, log)
    # A cross-build's backend tags its wheel for the host. auditwheel sets a Linux tag itself, once it has checked it.
    platform = bundling.platform.wheel_tag if bundling and is_pe else None
    for module in list(tree.rglob("*.abi3.pyd")):  # Linux's way to name it, which Windows' Python does not look for
        module.rename(module.with_name(module.name.replace(".abi3.pyd", ".pyd")))
    relabel(tree, repair.label, local_version=repair.local_version, python_tags=repair.python_tags, platform=platform)
    for path in tree.rglob("*"):  # which would otherwise tell of the umask of the checkout
        path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
    (work / "labelled").mkdir()
    run_module("wheel", "pack", "--dest-dir", "labelled", tree)
    (labelled,) = (work / "labelled").iterdir()
    if bundling is None:
        return labelled

    folders = [*bundling.folders, *(folder for folder in dropped if folder.is_relative_to(repair.build_folder))]
    tool = _delvewheel(folders, repair) if is_pe else _auditwheel(wheel, folders, bundling.platform, repair)
    run_module(*tool, "-w", "repaired", labelled)
    (repaired,) = (work / "repaired").iterdir()
    return repaired


def _auditwheel(wheel: Wheel, folders: Sequence[Path], platform: Platform, repair: Repair) -> Command:
    own = {name for binary in wheel.binaries for name in (binary.path.name, binary.soname)}
    excluded = [*sorted(wheel.needed & own), *providers.never_bundled(repair.family, BinaryFormat.ELF)]
    options = [f"--plat={platform.wheel_tag}", "--only-plat", f"--ldpaths={':'.join(map(str, folders))}"]
    return ["auditwheel", "repair", *options, *(f"--exclude={pattern}" for pattern in excluded)]


def _delvewheel(folders: Sequence[Path], repair: Repair) -> Command:
    excluded = ":".join(providers.never_bundled(repair.family, BinaryFormat.PE))
    options = [f"--add-path={folder}" for folder in folders]
    return ["delvewheel", "repair", "--ignore-existing", "--analyze-existing", *options, f"--exclude={excluded}"]


def _drop_foreign_search_paths(wheel: Wheel, tree: Path, environment: Mapping[str, str], log: Log) -> list[Path]:
    """Remove the search paths that mean nothing on a user's machine, and return them."""
    members = {installed_path(member): member for member in wheel.hashes}
    dropped = []
    for binary in wheel.binaries:
        kept = [entry for entry in binary.search_paths if entry.startswith(("$ORIGIN", "${ORIGIN}"))]
        if len(kept) < len(binary.search_paths):
            dropped += [Path(entry) for entry in binary.search_paths if entry not in kept]
            # Setting the path overwrites the old one, which removing it would leave in the file.
            changes = [["--force-rpath", "--set-rpath", ":".join(kept)], *([] if kept else [["--remove-rpath"]])]
            for change in changes:
                log.run(["patchelf", *change, tree / members[binary.path]], env=environment, cwd=tree)
    return list(dict.fromkeys(dropped))


def relabel(tree: Path, label: Label, *, local_version: bool, python_tags: str, platform: str | None = None) -> None:
    """Give an unpacked wheel its label, its torch requirement and these tags. Packing gives the name and RECORD.

    The tags are a pair such as `py3-none`, or one such as `cp312`, which keeps the wheel's ABI tag. That gives each
    Python's build a name of its own, also where the project tags them all alike.
    """
    (dist_info,) = tree.glob("*.dist-info")
    name, old_version = dist_info.stem.rsplit("-", 1)
    version = Version(old_version).public + (f"+{label}" if local_version else "")

    _edit_headers(dist_info / "METADATA", lambda headers: _metadata_headers(headers, version, label))
    _edit_headers(dist_info / "WHEEL", lambda headers: _wheel_headers(headers, python_tags, platform))
    for folder in (dist_info, dist_info.with_suffix(".data")):
        if folder.exists():
            folder.rename(tree / f"{name}-{version}{folder.suffix}")


def _edit_headers(file: Path, edit: Callable[[list[str]], list[str]]) -> None:
    head, *body = re.split(r"\r?\n\r?\n", file.read_bytes().decode("utf-8"), maxsplit=1)
    headers = re.split(r"\r?\n(?![ \t])", head.rstrip("\r\n"))  # an indented line continues a header
    file.write_bytes("\n".join([*edit(headers), "", *body]).encode("utf-8"))


def _metadata_headers(headers: list[str], version: str, label: Label) -> list[str]:
    torch = Requirement(f"torch{label.torch_specifier}")
    kept = []
    for header in headers:
        key, _, value = header.partition(":")
        if key.lower() == "requires-dist" and is_torch_requirement(old := _parse_requirement(value)):
            torch.extras |= old.extras
        else:
            kept.append(f"Version: {version}" if key.lower() == "version" else header)
    return [*kept, f"Requires-Dist: {torch}"]


def _wheel_headers(headers: list[str], python_tags: str, platform: str | None) -> list[str]:
    def retag(tag: re.Match[str]) -> str:
        pair = python_tags if "-" in python_tags else f"{python_tags}-{tag[1]}"
        return f"Tag: {pair}-{platform or tag[2]}"

    return list(dict.fromkeys(re.sub(r"^Tag: [^-]+-([^-]+)-(.*)", retag, header) for header in headers))


def _parse_requirement(text: str) -> Requirement:
    try:
        return Requirement(" ".join(text.split()))
    except InvalidRequirement:
        raise StepError(f"the wheel's requirement {text.strip()!r} is invalid; correct it in the project") from None
