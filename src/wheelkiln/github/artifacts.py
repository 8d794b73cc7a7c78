"""The run record that a wheelkiln workflow uploads. A pull request wrote it, so it is untrusted data."""

import shutil
import stat
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.errors import InputError, WheelkilnError
from wheelkiln.github.downloads import Downloads
from wheelkiln.github.model import Artifact, Run
from wheelkiln.github.repository import Repository
from wheelkiln.record import RunRecord, read_record

_MIB = 2**20
_LARGEST_ARCHIVE = 200 * _MIB
_LARGEST_CONTENT = 1024 * _MIB
_LARGEST_RECORD = 16 * _MIB
_MOST_FILES = 10_000


class ArtifactError(WheelkilnError):
    """A run has a record, but it cannot be used."""


@dataclass(frozen=True)
class RecordArtifact:
    record: RunRecord
    attempt: int


def fetch_record(repository: Repository, store: Downloads, run: Run) -> RecordArtifact | None:
    """Fetch the record of the last attempt that uploaded one. Its commit and links are GitHub's, not the upload's."""
    for attempt in range(run.attempt, 0, -1):
        name = f"wheelkiln-run-{attempt}"
        if artifacts := [artifact for artifact in repository.artifacts(run, name) if artifact.name == name]:
            newest = max(artifacts, key=lambda artifact: artifact.id)
            return RecordArtifact(_placed_in(run, _read(repository, store, run, newest)), attempt)
    return None


def _read(repository: Repository, store: Downloads, run: Run, artifact: Artifact) -> RunRecord:
    def fill(folder: Path) -> None:
        if artifact.expired:
            raise ArtifactError(f"{artifact.name} has expired")
        if artifact.size > _LARGEST_ARCHIVE:
            raise ArtifactError(f"{artifact.name} is larger than {_LARGEST_ARCHIVE // _MIB} MiB")
        archive = folder.with_suffix(".zip")
        repository.download_artifact(artifact, archive, most_bytes=_LARGEST_ARCHIVE)
        unpack(archive, folder)

    folder = store.entry("record", (run.url, artifact.id), fill)
    try:
        return read_record(folder / "run.json")
    except InputError as error:
        raise ArtifactError(str(error).replace(str(folder), artifact.name)) from error


def unpack(archive: Path, folder: Path) -> None:
    """Write `run.json` and `logs/` as plain files. `base/` stays behind: a change cannot supply its own excuse."""
    folder.mkdir()
    try:
        with zipfile.ZipFile(archive) as source:
            members = source.infolist()
            # zipfile reads no more of a member than its stated size.
            if len(members) > _MOST_FILES or sum(member.file_size for member in members) > _LARGEST_CONTENT:
                raise ArtifactError("the archive holds too much")
            for member in members:
                _check(member)
                if member.filename == "run.json" or (member.filename.startswith("logs/") and not member.is_dir()):
                    target = folder / member.filename
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with source.open(member) as packed, target.open("xb") as file:
                        shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise ArtifactError(f"the archive cannot be unpacked ({type(error).__name__})") from error


def _check(member: zipfile.ZipInfo) -> None:
    name = member.filename
    if {"", ".", ".."} & set(name.removesuffix("/").split("/")) or "\\" in name or ":" in name:
        raise ArtifactError(f"the path {name!r:.100} leaves the archive")
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise ArtifactError(f"{name!r:.100} is not a plain file")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ArtifactError(f"{name!r:.100} is compressed in an unusual way")  # others inflate without a bound
    if name == "run.json" and member.file_size > _LARGEST_RECORD:
        raise ArtifactError(f"run.json is larger than {_LARGEST_RECORD // _MIB} MiB")


def _placed_in(run: Run, record: RunRecord) -> RunRecord:
    def link(url: str | None) -> str:
        page = (url or "").removeprefix(f"{run.url}/job/")
        return f"{run.url}/job/{page}" if page.isdecimal() else run.url

    return replace(
        record,
        commit=run.commit,
        committed_at=run.committed_at,
        url=run.url,
        artifacts_url=f"{run.url}#artifacts",
        jobs=tuple(replace(job, url=link(job.url)) for job in record.jobs),
    )
