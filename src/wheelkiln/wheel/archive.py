"""Opens a wheel, which is untrusted, and reads what the audit needs."""

import base64
import csv
import hashlib
import re
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path, PurePosixPath, PureWindowsPath

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelkiln.errors import InputError
from wheelkiln.wheel.binary import Binary
from wheelkiln.wheel.elf import ELF_MAGIC, read_elf
from wheelkiln.wheel.pe import PE_MAGIC, read_pe

MAX_UNPACKED_BYTES = 16 << 30
_MAX_METADATA_BYTES = 32 << 20
_CHUNK_BYTES = 1 << 20
_READERS = {ELF_MAGIC: read_elf, PE_MAGIC: read_pe}


@dataclass(frozen=True, kw_only=True)
class Wheel:
    file: Path
    name: str
    version: Version
    tags: frozenset[Tag]
    dist_info: str
    metadata: Message
    wheel_info: Message
    recorded_hashes: Mapping[str, str]
    hashes: Mapping[str, str]  # of each member, spelt as in RECORD
    binaries: tuple[Binary, ...]

    @property
    def installed_files(self) -> frozenset[PurePosixPath]:
        return frozenset(map(installed_path, self.hashes))


def installed_path(member: str) -> PurePosixPath:
    return PurePosixPath(re.sub(r"^[^/]+\.data/(?:pure|plat)lib/", "", member))


def parse_name(file: Path) -> tuple[str, Version, frozenset[Tag]]:
    try:
        name, version, _, tags = parse_wheel_filename(file.name)
    except (InvalidWheelFilename, InvalidVersion) as error:
        raise InputError(f"{file} is not named like a wheel: {error}") from error
    return name, version, tags


def read_wheel(file: Path) -> Wheel:
    name, version, tags = parse_name(file)
    try:
        with zipfile.ZipFile(file) as archive, tempfile.TemporaryDirectory() as scratch:
            members = _checked_members(archive, file)
            dist_info = _find_dist_info(members, file)
            record = csv.reader(_read_text(archive, f"{dist_info}/RECORD", file).splitlines())
            recorded = {row[0]: row[1] for row in record if len(row) > 1}
            hashes, binaries = {}, []
            for member in members:
                hashes[member], binary = _read_member(archive, member, recorded.get(member, ""), Path(scratch), file)
                binaries += [binary] if binary else []
            return Wheel(
                file=file,
                name=name,
                version=version,
                tags=tags,
                dist_info=dist_info,
                metadata=HeaderParser().parsestr(_read_text(archive, f"{dist_info}/METADATA", file)),
                wheel_info=HeaderParser().parsestr(_read_text(archive, f"{dist_info}/WHEEL", file)),
                recorded_hashes=recorded,
                hashes=hashes,
                binaries=tuple(binaries),
            )
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, csv.Error, EOFError, RuntimeError) as error:
        raise InputError(f"{file} is not a sound wheel: {error}") from error


def _checked_members(archive: zipfile.ZipFile, file: Path) -> list[str]:
    for member in archive.namelist():
        if PureWindowsPath(member).anchor or ".." in PureWindowsPath(member).parts:
            raise InputError(f"{file} is refused: its member {member!r} would be unpacked outside the wheel's folder")
    if sum(info.file_size for info in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{file} is refused: it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
    return [info.filename for info in archive.infolist() if not info.is_dir()]


def _find_dist_info(members: list[str], file: Path) -> str:
    folders = {top for member in members if (top := member.partition("/")[0]).endswith(".dist-info")}
    if len(folders) != 1:
        raise InputError(f"{file} is not a wheel: it has {len(folders)} .dist-info folders, not one")
    return folders.pop()


def _read_text(archive: zipfile.ZipFile, member: str, file: Path) -> str:
    if member not in archive.namelist():
        raise InputError(f"{file} is not a wheel: it lacks {member}")
    if archive.getinfo(member).file_size > _MAX_METADATA_BYTES:
        raise InputError(f"{file} is refused: {member} is larger than {_MAX_METADATA_BYTES >> 20} MiB")
    return archive.read(member).decode(errors="replace")


def _read_member(
    archive: zipfile.ZipFile, member: str, recorded_hash: str, scratch: Path, file: Path
) -> tuple[str, Binary | None]:
    """Stream a member once: hash it, and unpack and read it if it is a binary."""
    algorithm = recorded_hash.partition("=")[0] if recorded_hash.startswith(("sha384=", "sha512=")) else "sha256"
    digest = hashlib.new(algorithm)
    unpacked = scratch / "binary"
    with archive.open(member) as stream, unpacked.open("wb") as copy:
        chunk = stream.read(_CHUNK_BYTES)
        reader = next((reader for magic, reader in _READERS.items() if chunk.startswith(magic)), None)
        while chunk:
            digest.update(chunk)
            if reader:
                copy.write(chunk)
            chunk = stream.read(_CHUNK_BYTES)
    try:
        binary = reader(unpacked, installed_path(member)) if reader else None
    except Exception as error:  # the parsers raise whatever a damaged offset leads to
        raise InputError(f"{file}: {member} is truncated or corrupt ({error})") from error
    if binary is None and member.lower().endswith(".pyd"):
        raise InputError(f"{file}: {member} is truncated or corrupt (it is no library)")
    return f"{algorithm}={base64.urlsafe_b64encode(digest.digest()).decode().rstrip('=')}", binary
