"""Turns the wheel that a project's build gave into the one that users get: labelled, and holding what it needs."""

import os
import site
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.matrix.platforms import BinaryFormat, Platform
from wheelkiln.process import Command, Log
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel, installed_path, read_wheel
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.relabel import relabel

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
