"""Changes many files of a folder as one.

The folder itself is never swapped, since it may be a git checkout, a mount point or a server's working folder.
Instead the new files are written to a hidden folder, one rename makes that the journal, and only then are they put in
place. An error undoes the change. If the process is killed once the journal exists, the next one completes it.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from wheelkiln.atomic import naming
from wheelkiln.errors import InputError

_LOCK = ".wheelkiln.lock"
_SCRATCH = ".wheelkiln-change"


class Transaction:
    """Collects new files, and puts them in place in the order in which they were added."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._scratch = root / _SCRATCH
        self._draft = self._scratch / "draft"
        self._journal = self._scratch / "journal"
        self._names: list[str] = []

    def write(self, name: str, content: bytes) -> None:
        self._add(name).write_bytes(content)

    def copy(self, name: str, source: Path) -> Path:
        """Add a copy of a file, and return it for checking."""
        return shutil.copyfile(source, self._add(name))

    def commit(self) -> None:
        if not self._names:
            return
        (self._draft / "names").write_text(json.dumps(self._names), encoding="utf-8")
        for file in self._draft.iterdir():
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        earlier = {name: self._keep_earlier(name, number) for number, name in enumerate(self._names)}
        new_folders = {folder for name in self._names for folder in (self._root / name).parents if not folder.exists()}
        try:
            self._draft.rename(self._journal)
            self.complete()
        except BaseException:
            if self._journal.exists():
                self._undo(earlier, new_folders)
            raise

    def complete(self) -> None:
        """Put the journal's files in place, if there is a journal. Doing so twice does no harm."""
        if not self._journal.exists():
            return
        for number, name in enumerate(json.loads((self._journal / "names").read_bytes())):
            target, moving = self._target(name), self._scratch / "moving"
            target.parent.mkdir(parents=True, exist_ok=True)
            moving.unlink(missing_ok=True)
            _link_or_copy(self._journal / str(number), moving)
            moving.replace(target)
        self._journal.rename(self._scratch / "done")

    def clean_up(self) -> None:
        if self._scratch.exists() and not self._journal.exists():
            shutil.rmtree(self._scratch)

    def _add(self, name: str) -> Path:
        self._target(name)
        self._draft.mkdir(parents=True, exist_ok=True)
        self._names.append(name)
        return self._draft / str(len(self._names) - 1)

    def _target(self, name: str) -> Path:
        target = self._root / name
        if not target.resolve().is_relative_to(self._root):
            raise InputError(f"{target} leads out of {self._root}; remove the symbolic link")
        return target

    def _keep_earlier(self, name: str, number: int) -> Path | None:
        if not (self._root / name).exists():
            return None
        kept = self._scratch / f"earlier{number}"
        _link_or_copy(self._root / name, kept)
        return kept

    def _undo(self, earlier: dict[str, Path | None], new_folders: set[Path]) -> None:
        for name, kept in reversed(earlier.items()):
            target = self._root / name
            if kept is None and target.exists():
                target.unlink()
            elif kept is not None and not kept.samefile(target):
                kept.replace(target)
        for folder in sorted(filter(Path.is_dir, new_folders), reverse=True):
            folder.rmdir()
        self._journal.rename(self._scratch / "undone")


@contextlib.contextmanager
def changing(folder: Path) -> Iterator[Transaction]:
    """Wait for other changes to the folder, and commit this one unless the block raises."""
    root = folder.resolve()
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; choose another with --out") from error
    with FileLock(root / _LOCK), naming(root):
        change = Transaction(root)
        change.complete()
        change.clean_up()
        try:
            yield change
            change.commit()
        finally:
            change.clean_up()


def _link_or_copy(source: Path, destination: Path) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)
