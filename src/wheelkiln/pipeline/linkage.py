"""Compares what a wheel links with the libraries that the config asks for, and finds the licences that it must hold."""

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from wheelkiln.digest import sha256_of
from wheelkiln.errors import StepError
from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.toolchain.cache import Usage
from wheelkiln.toolchain.packages import Package, Packages
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel, installed_path, record_hash
from wheelkiln.wheel.elf import machine_code

# Where a host keeps headers and libraries. What else a project names by its full path is taken for its own.
# Every clang reads os-release, to learn the distribution's name.
_OF_THE_HOST = re.compile(r"(?!/usr/lib/os-release$)/(usr/(local/)?(include|lib\w*|cuda[^/]*)|lib\w*|opt)/")


@dataclass(frozen=True, kw_only=True)
class Linkage:
    wheel: Wheel  # after its repair
    settings: BuildSettings
    packages: Packages
    folders: Sequence[Path]  # where their shared libraries are
    archives: Collection[str] | None  # the names of those that the linker read, or None if it was not watched

    @property
    def licences(self) -> dict[str, Path]:
        """The licence files of the packages whose code is in the wheel, by their names there."""
        files: dict[str, Path] = {}
        for package in self._inside():
            for name, file in self.packages.licences_of(package).items():
                if file not in files.values():
                    files[f"{package.name}/{name}"] = file
        return files

    def check_external(self) -> None:
        """Raise StepError if an external library was linked statically, which puts its code into the wheel."""
        shared = self.packages.shared_libraries_of(self.settings.external_libraries)
        for archive in sorted(self.archives or ()):
            if archive.endswith(".a") and f"{archive.removesuffix('.a')}.so" in shared:
                raise StepError(
                    f"the build linked {archive}, and so copied one of the `external-libraries` into the wheel; "
                    "link the shared library, or move its package to `native-libraries`"
                )

    def warnings(self) -> Iterator[str]:
        keys = {"native": self.settings.native_libraries, "external": self.settings.external_libraries}
        for key, spec in ((key, spec) for key, specs in keys.items() for spec in specs):
            parts = self.packages.parts_of(spec)
            if any(part.shared or part.static for part in parts) and not any(map(self._is_linked, parts)):
                yield (
                    f"Nothing in the wheel links {parts[0].name}, which `{key}-libraries` asks for, so the build may "
                    "have left a feature out."
                )
        unowned = [name for name in self._bundled if not self.packages.owner_of(name)]
        shipped = " ".join(self.wheel.metadata.get_all("License-File", [])).lower()
        for name in (*unowned, *(each.name for each in self._inside() if not self.packages.licences_of(each))):
            if (plain := providers.plain_name(name)) not in shipped:
                yield (
                    f"The wheel holds a copy of {name}, whose licence was not found; "
                    f"add it to your `license-files`, with `{plain}` in its path."
                )

    @cached_property
    def _bundled(self) -> list[str]:
        """The other projects' libraries in the wheel, by the names that they have in their packages."""
        grafted = {binary.path for binary in self.wheel.libraries if providers.is_grafted(binary.path)}
        members = [member for member in self.wheel.hashes if installed_path(member) in grafted]
        names = {member: providers.original_name(PurePosixPath(member).name) for member in members}
        return [
            name if self.packages.owner_of(name) else self._copied_from(member) or name
            for member, name in names.items()
        ]

    def _copied_from(self, member: str) -> str | None:
        """The library that has the same machine code. A project may rename a copy, and its symbols too."""
        with zipfile.ZipFile(self.wheel.file) as archive, archive.open(member) as stream:
            code = machine_code(stream)
        for file in (file for folder in self.folders for file in sorted(folder.glob("*.so*")) if code):
            if file.is_file() and not file.is_symlink():
                with file.open("rb") as original:
                    if machine_code(original, size=len(code)) == code:
                        return file.name
        return None

    def _is_linked(self, package: Package) -> bool:
        needed = {providers.original_name(name).lower() for name in (*self.wheel.needed, *self._bundled)}
        return not needed.isdisjoint(map(str.lower, package.shared)) or self._may_be_static(package)

    def _may_be_static(self, package: Package) -> bool:
        return bool(package.static if self.archives is None else package.static.intersection(self.archives))

    def _inside(self) -> list[Package]:
        """The packages that were bundled, linked statically, or are only headers."""
        names = (*(binary.path.name for binary in self.wheel.libraries), *self._bundled, *sorted(self.archives or ()))
        found = [owner for name in names if (owner := self.packages.owner_of(name))]
        for spec in self.settings.native_libraries:
            parts = self.packages.parts_of(spec)
            has_code = any(part.shared or part.static for part in parts)
            found += [part for part in parts if self._may_be_static(part) or (part.has_headers and not has_code)]
        external = [part for spec in self.settings.external_libraries for part in self.packages.parts_of(spec)]
        return list({package.name: package for package in found if package not in external}.values())


def host_files_in(wheel: Wheel, used: Usage, settings: BuildSettings, allowed: Collection[Path]) -> tuple[Path, ...]:
    """The host's headers and libraries that a compiler or linker read, or that the build copied into the wheel."""
    values = " ".join([*settings.environment.values(), *settings.config_settings.values(), *settings.before_build])
    declared = [*allowed, *map(Path, re.findall(r"/opt/[\w.+-]+", values))]

    def is_of_the_host(file: Path) -> bool:
        is_declared = any(file.is_relative_to(folder.resolve()) for folder in declared)
        return bool(_OF_THE_HOST.match(file.as_posix())) and file.is_file() and not is_declared

    compiled = filter(is_of_the_host, map(Path.resolve, used.compiled or ()))
    opened = filter(is_of_the_host, (file.resolve() for file in used.opened if re.search(r"\.so\b", file.name)))
    copied = (file for file in opened if record_hash("sha256", bytes.fromhex(sha256_of(file))) in wheel.hashes.values())
    return tuple(sorted({*(file for file in compiled if not providers.is_driver(file.name)), *copied}))
