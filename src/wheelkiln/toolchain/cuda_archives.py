"""NVIDIA's redistributable archives for Windows, which have the nvcc of CUDA 12 that its wheels lack."""

import hashlib
import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import IO

import httpx

from wheelkiln.errors import StepError
from wheelkiln.process import Log, check_stop

ADDRESS = "https://developer.download.nvidia.com/compute/cuda/redist"
_PLATFORM = "windows-x86_64"


def add_archives(toolkit: Path, release: str, components: Iterable[str], log: Log) -> None:
    """Unpack components of a release such as 12.8.1 into a toolkit, whose own files stay."""
    name = f"redistrib_{release}.json"
    with tempfile.TemporaryFile(dir=toolkit) as file:
        _download(name, file)
        try:
            manifest = json.load(file)
            entries = [manifest[component][_PLATFORM] for component in components]
            archives = {str(entry["relative_path"]): entry["sha256"] for entry in entries}
        except (ValueError, KeyError, TypeError) as error:
            raise StepError(f"NVIDIA's {name} does not list what nvcc needs on Windows ({error!r})") from error
    for path, sha256 in archives.items():
        log.announce(f"downloading {path.rpartition('/')[2]} from NVIDIA")
        with tempfile.TemporaryFile(dir=toolkit) as file:
            if (found := _download(path, file)) != sha256:
                raise StepError(f"{path} has the SHA-256 {found}, but NVIDIA's {name} says {sha256}")
            _unpack(path, file, toolkit)


def _download(path: str, file: IO[bytes]) -> str:
    """Fill a file and rewind it. Gives its SHA-256."""
    digest = hashlib.sha256()
    try:
        with httpx.stream("GET", f"{ADDRESS}/{path}", follow_redirects=True, timeout=60) as response:
            for chunk in response.raise_for_status().iter_bytes():
                check_stop()
                digest.update(chunk)
                file.write(chunk)
    except httpx.HTTPError as error:
        raise StepError(f"cannot download {ADDRESS}/{path}: {(str(error) or repr(error)).splitlines()[0]}") from error
    file.seek(0)
    return digest.hexdigest()


def _unpack(name: str, file: IO[bytes], toolkit: Path) -> None:
    """Each archive holds one folder, which is laid out as the toolkit is."""
    with zipfile.ZipFile(file) as archive:
        for member in (each for each in archive.infolist() if not each.is_dir()):
            path = PureWindowsPath(member.filename)
            if path.anchor or ".." in path.parts or ":" in member.filename:
                raise StepError(f"{name} holds {member.filename}, which would lie outside the toolkit")
            if not (target := toolkit.joinpath(*path.parts[1:])).exists():  # else it is a link into the downloads
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, target.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
