"""The packages of a library prefix: which files each brought, and its licence."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_LICENCES = Path("conda-meta", "licenses")
_SHARED = re.compile(r".+\.(so(\.\d+)*|dll)", re.IGNORECASE)
_STATIC = re.compile(r".+\.(a|lib)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Package:
    name: str
    version: str
    depends: frozenset[str] = frozenset()
    shared: frozenset[str]  # the names of its shared libraries
    static: frozenset[str]  # and of its archives, which on Windows may be import libraries
    links_to: frozenset[str] = frozenset()  # the files behind those of its libraries that are links
    has_headers: bool = False
    licences: dict[str, Path]  # each file, by a relative name


@dataclass(frozen=True)
class Packages:
    all: tuple[Package, ...] = ()

    def parts_of(self, spec: str) -> list[Package]:
        """The package that a spec names, and those that hold its code, as `libzlib` does for `zlib`."""
        name = re.split(r"[^\w.-]", spec.rpartition("::")[2].strip())[0].lower()
        parts = [package for package in self.all if package.name == name]
        for part in parts:
            needed = (package for package in self.all if package.name in part.depends and package not in parts)
            parts += [
                package for package in needed if package.version == part.version or package.shared & part.links_to
            ]
        return parts

    def shared_libraries_of(self, specs: Iterable[str]) -> frozenset[str]:
        return frozenset(name for spec in specs for part in self.parts_of(spec) for name in part.shared)

    def owner_of(self, library: str) -> Package | None:
        owners = (each for each in self.all if library.lower() in map(str.lower, each.shared | each.static))
        return next(owners, None)

    def licences_of(self, package: Package) -> dict[str, Path]:
        """Its licence files, or those of another part of its recipe."""
        users = (other for other in self.all if package in self.parts_of(other.name))
        return next((each.licences for each in (*self.parts_of(package.name), *users) if each.licences), {})


def keep_licences(prefix: Path) -> None:
    """Copy each package's licences into a new prefix. conda leaves them in the download, which may be pruned."""
    for listing in prefix.glob("conda-meta/*.json"):
        record = json.loads(listing.read_bytes())
        if (folder := Path(record["extracted_package_dir"], "info", "licenses")).is_dir():
            shutil.copytree(folder, prefix / _LICENCES / record["name"])


def read_conda_packages(prefix: Path) -> Iterator[Package]:
    for listing in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(listing.read_bytes())
        paths = [path.replace("\\", "/") for path in record["files"]]
        # Deeper folders hold plugins, and a Python's modules.
        names = [found[1] for path in paths if (found := re.search(r"(?:^|/)(?:lib(?:64)?|bin)/([^/]+)$", path))]
        links = (prefix / path for path in paths if _SHARED.fullmatch(path) and (prefix / path).is_symlink())
        kept = prefix / _LICENCES / record["name"]
        licences = {file.relative_to(kept).as_posix(): file for file in kept.rglob("*") if file.is_file()}
        installed = {Path(path).name: prefix / path for path in paths if "share/licenses/" in path}  # as gcc's are
        yield Package(
            name=record["name"],
            version=record["version"],
            depends=frozenset(spec.split()[0] for spec in record["depends"]),
            shared=frozenset(filter(_SHARED.fullmatch, names)),
            static=frozenset(filter(_STATIC.fullmatch, names)),
            has_headers=any("include/" in path for path in paths),
            links_to=frozenset(link.resolve().name for link in links),
            licences=licences or installed,
        )


def read_wheel_packages(folder: Path) -> Iterator[Package]:
    """The wheels that are installed in a folder, as NVIDIA's libraries for Windows are."""
    for info in sorted(folder.glob("*.dist-info")):
        name, _, version = info.stem.partition("-")
        files = re.findall(r"(?m)([^/,\n]+),", (info / "RECORD").read_text(encoding="utf-8"))
        yield Package(
            name=name.replace("_", "-"),
            version=version,
            shared=frozenset(filter(_SHARED.fullmatch, files)),
            static=frozenset(filter(_STATIC.fullmatch, files)),
            licences={file.name: file for file in info.rglob("[Ll][Ii][Cc][Ee][Nn]*") if file.is_file()},
        )
