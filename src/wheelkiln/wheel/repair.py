"""Turns the wheel that a project's build gave into the one that users get: labelled, and holding what it needs."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from wheelkiln.errors import StepError
from wheelkiln.process import Command, Log
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.elf import ELF_MAGIC, read_elf
from wheelkiln.wheel.label import Label
from wheelkiln.wheel.relabel import relabel


@dataclass(frozen=True, kw_only=True)
class Repair:
    label: Label
    local_version: bool
    python_tags: str | None
    family: str  # the cell's, also under a stand-in torch
    platform: str
    library_folders: Sequence[Path]  # the only places that a bundled library may come from
    environment: Mapping[str, str]  # with patchelf on PATH


def repair_wheel(wheel: Path, repair: Repair, work: Path, log: Log) -> Path:
    """The repaired wheel, made in the empty folder `work`."""

    def run_module(*command: str | Path) -> None:
        log.run([sys.executable, "-m", *command], env=repair.environment, cwd=work)

    binaries = read_wheel(wheel).binaries
    if not binaries:
        raise StepError(f"{wheel.name} holds no native code: the project's build left its extensions out")
    run_module("wheel", "unpack", "--dest", "unpacked", wheel)
    (tree,) = (work / "unpacked").iterdir()
    relabel(tree, repair.label, local_version=repair.local_version, python_tags=repair.python_tags)
    build_folders = _drop_build_paths(tree, repair, work, log)
    (work / "labelled").mkdir()
    run_module("wheel", "pack", "--dest-dir", "labelled", tree)
    (labelled,) = (work / "labelled").iterdir()

    own = {name for binary in binaries for name in (binary.path.name, binary.soname)}
    needed = sorted({library for binary in binaries for library in binary.needed})
    excluded = [library for library in needed if library in own] + providers.never_bundled(repair.family)
    folders = ":".join(map(str, [*repair.library_folders, *build_folders]))
    options: Command = ["--plat", repair.platform, "--only-plat", "--ldpaths", folders, "--wheel-dir", "repaired"]
    run_module("auditwheel", "repair", *options, *(f"--exclude={pattern}" for pattern in excluded), labelled)
    (repaired,) = (work / "repaired").iterdir()
    return repaired


def _drop_build_paths(tree: Path, repair: Repair, work: Path, log: Log) -> list[Path]:
    """Remove search paths that mean nothing on a user's machine. Returns those that lead into this build."""
    dropped = []
    for file in sorted(filter(_is_elf, tree.rglob("*"))):
        binary = read_elf(file, PurePosixPath(file.name))
        paths = binary.search_paths if binary else ()
        kept = [entry for entry in paths if entry.startswith(("$ORIGIN", "${ORIGIN}"))]
        if len(kept) < len(paths):
            dropped += [Path(entry) for entry in paths if entry not in kept]
            change = ["--force-rpath", "--set-rpath", ":".join(kept)] if kept else ["--remove-rpath"]
            log.run(["patchelf", *change, file], env=repair.environment, cwd=work)
    return [folder for folder in dict.fromkeys(dropped) if folder.is_relative_to(work.parent)]


def _is_elf(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(len(ELF_MAGIC)) == ELF_MAGIC
