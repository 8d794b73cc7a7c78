"""Operations on folders that hold hard links into the cache."""

import contextlib
import glob
import os
import re
import secrets
import shutil
import stat
import subprocess
import sys
import threading
from collections.abc import Callable, Container, Iterator
from pathlib import Path

SET_ASIDE = "in-use-" + "[0-9a-f]" * 16  # the name of a file that could not be removed yet
# Under `#pragma once`, gcc takes equal headers for one only if their times are equal too. torch has such pairs, so its
# preprocessed text would depend on the second in which each was installed.
_HEADERS_TIME = 315532800
# Held for a walk over thousands of files. Threads that walk at once hand over the GIL at every system call, which takes
# as much CPU as the calls. Removing may wait for the disk, so it is left to another process.
WALKING = threading.RLock()


def folders_named(parent: Path, pattern: str) -> list[Path]:
    """The folders whose names fit. WHEELKILN_CACHE may be a folder that holds other things too."""
    return sorted(path for path in parent.iterdir() if re.fullmatch(pattern, path.name) and path.is_dir())


def paths_like(folder: Path, pattern: str) -> list[Path]:
    """Like Path.glob, which before Python 3.12 fails at a folder that another run is removing."""
    return [folder / name for name in glob.glob(pattern, root_dir=folder)]  # noqa: PTH207


def remove_tree(path: Path) -> None:
    """Remove whatever is at a path, also where a build left read-only folders in it."""
    if os.name == "nt":
        _remove_on_windows(path)
        return
    if path.is_symlink() or path.is_file():
        path.unlink(missing_ok=True)
    if paths_like(path, "*/"):  # a folder without subfolders is not worth a process
        with contextlib.suppress(OSError):
            subprocess.run(["/bin/sh", "-c", 'command -p rm -rf -- "$0"', path], stderr=subprocess.DEVNULL)
    else:
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def _remove_on_windows(path: Path) -> None:
    """Windows removes no read-only file, and no DLL that is loaded, even through another link. It does move a DLL."""

    def insist(remove: Callable[[str], object], name: str, _: object = None) -> None:
        with contextlib.suppress(FileNotFoundError):
            Path(name).chmod(stat.S_IWRITE)
            try:
                remove(name)
            except PermissionError:
                if remove is not os.unlink:
                    raise
                Path(name).rename(path.with_name(f"in-use-{secrets.token_hex(8)}"))

    if path.is_dir() and not path.lstat().st_reparse_tag:  # type: ignore[attr-defined, unused-ignore]
        shutil.rmtree(path, onerror=insist)
    elif os.path.lexists(path):
        insist(os.unlink, str(path))


def remove_download(folder: Path) -> None:
    """Remove an unpacked download. It is renamed first, or an installer would take half of it for whole."""
    try:
        renamed = folder.rename(folder.with_name(f"removed-{secrets.token_hex(8)}"))
    except FileNotFoundError:  # another run has removed it
        return
    with contextlib.suppress(OSError):
        remove_tree(renamed)


def statuses_under(path: Path) -> Iterator[os.stat_result]:
    """The status of a file, or of each file in a folder. Another run may be removing them meanwhile."""
    inside = (f"{parent}{os.sep}{name}" for parent, _, names in os.walk(path) for name in names)
    for file in inside if path.is_dir() else [str(path)]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            yield os.lstat(file)


def link_tree(
    source: str | Path,
    destination: str | Path,
    *,
    copied: Callable[[str], bool] = lambda file: False,
    shared: Container[str] = (),
) -> None:
    """Copy a folder as hard links, apart from `copied` files, and `shared` folders, which become symlinks."""
    Path(destination).mkdir(parents=True, exist_ok=True)
    with WALKING, os.scandir(source) as entries:
        for entry in entries:  # as strings, since pathlib would take longer than the links
            copy = f"{destination}{os.sep}{entry.name}"
            if entry.is_symlink():
                Path(copy).symlink_to(Path(entry).readlink())
            elif entry.path in shared:
                Path(copy).symlink_to(entry)
            elif entry.is_dir():
                link_tree(entry.path, copy, copied=copied, shared=shared)
            elif copied(entry.path):
                copy_file(entry.path, copy)
                if entry.name.endswith((".h", ".cuh")):
                    os.utime(copy, (_HEADERS_TIME, _HEADERS_TIME))
            elif not entry.name.startswith(".wheelkiln-"):
                link_file(entry.path, copy)


def copy_file(file: str, copy: str) -> None:
    """Copy a file to a new name, with its mode and times. `shutil.copy2` takes twice as long for a small one."""
    if sys.platform == "win32":
        shutil.copy2(file, copy)
        return
    source = os.open(file, os.O_RDONLY)
    try:
        status, target = os.fstat(source), os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            done = 0
            while done < status.st_size and (part := os.pread(source, min(status.st_size, 1 << 20), done)):
                done += os.write(target, part)
            os.fchmod(target, stat.S_IMODE(status.st_mode))
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(target)
    finally:
        os.close(source)


def replace_text(file: Path, text: str) -> None:
    file.unlink()  # it may be a link into the downloads
    file.write_text(text, encoding="utf-8")


def append_text(file: Path, text: str) -> None:
    replace_text(file, file.read_text(encoding="utf-8") + text)


def write_script(file: Path, body: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n", encoding="utf-8")
    file.chmod(0o755)
    return file


def link_file(file: str, copy: str) -> None:
    try:
        os.link(file, copy)
    except FileExistsError:
        pass  # the first stays, since writing through a link would change the cache
    except OSError:  # a file system without hard links
        shutil.copy2(file, copy)
