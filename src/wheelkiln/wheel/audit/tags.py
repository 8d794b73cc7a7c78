"""The `tags` check: the file name, METADATA, WHEEL, RECORD and the binaries all tell one story."""

import re
from collections.abc import Iterator
from itertools import product

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version

from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Finding, some_of, untruth, warning
from wheelkiln.wheel.binary import Binary, format_of
from wheelkiln.wheel.requirements import allows_minor, parse_requirements


def check_tags(wheel: Wheel) -> Iterator[Finding]:
    yield from _check_name_and_version(wheel)
    yield from _check_record(wheel)
    outside = {str(tag) for tag in wheel.tags}
    lines = (str(line).strip().lower().split("-", 2) for line in wheel.wheel_info.get_all("Tag", []))
    inside = {"-".join(tag) for line in lines for tag in product(*(part.split(".")[:16] for part in line))}
    if inside != outside:
        yield untruth(
            "tags",
            f"the file name says {some_of(outside)} but WHEEL says {some_of(inside) or 'nothing'}, "
            "so installers will keep reinstalling it; retag it with `wheel tags` instead of renaming it",
        )
    for platform in wheel.platform_tags:
        if platform.startswith("linux_"):
            yield warning("tags", f"{platform} promises no glibc version, and PyPI refuses it; run auditwheel repair")
        if wheel.macos_binaries and not wheel.binaries and format_of(platform):
            yield untruth("tags", f"the wheel is tagged {platform}, but its binaries are for macOS; correct the tag")
        if foreign := [binary for binary in wheel.binaries if not _runs_on(binary, platform)]:
            # Beside libraries that fit, those for another machine may be meant for it. So may a program.
            fitting = {binary.module_name for binary in wheel.libraries if _runs_on(binary, platform)}
            lost = [binary for binary in foreign if binary.is_library and binary.module_name not in fitting]
            is_certain = any(binary.is_python_module or not fitting for binary in lost)
            names = some_of(str(binary.path) for binary in foreign)
            message = f"the wheel is tagged {platform}, but {names} cannot run there; correct the tag, or the build"
            yield untruth("tags", message) if is_certain else warning("tags", message)


def for_its_platform(wheel: Wheel) -> tuple[Binary, ...]:
    """The binaries that users will load: those that fit the tags, or all if the tags fit none."""
    fitting = tuple(binary for binary in wheel.binaries if any(_runs_on(binary, tag.platform) for tag in wheel.tags))
    return fitting or tuple(wheel.libraries)


def _runs_on(binary: Binary, platform: str) -> bool:
    other_libc = {"manylinux": "libc.musl-", "musllinux": "libc.so.6"}.get(platform[:9])
    if other_libc and any(library.startswith(other_libc) for library in binary.needed):
        return False
    return platform.endswith(binary.machine) and format_of(platform) is binary.format


def _check_name_and_version(wheel: Wheel) -> Iterator[Finding]:
    name = wheel.header("Name", "no name")
    if canonicalize_name(name) != wheel.name:
        yield untruth(
            "tags",
            f"the file name says {wheel.name} but METADATA says {name}, so installers will refuse it; "
            "set the name before building instead of renaming the file",
        )
    places = {
        "METADATA": wheel.header("Version", "no version"),
        "the .dist-info folder": wheel.dist_info.removesuffix(".dist-info").rpartition("-")[2],
    }
    for place, version in places.items():
        if canonicalize_version(version) != canonicalize_version(wheel.version):
            yield untruth(
                "tags",
                f"the file name says version {wheel.version} but {place} says {version}, "
                "so installers will refuse it; set the version before building instead of renaming the file",
            )


def _check_record(wheel: Wheel) -> Iterator[Finding]:
    unhashed = {f"{wheel.dist_info}/{name}" for name in ("RECORD", "RECORD.jws", "RECORD.p7s")}
    members = {*wheel.hashes, *(name for name in wheel.recorded_hashes if not name.endswith("/"))} - unhashed
    recorded = {name: value.rstrip("=") for name, value in wheel.recorded_hashes.items()}
    if wrong := [name for name in members if wheel.hashes.get(name) != recorded.get(name)]:
        yield untruth(
            "tags",
            f"RECORD is wrong about {some_of(wrong)}, so a strict installer will refuse the wheel; "
            "repack it with `wheel pack` after changing it",
        )


def check_metadata(wheel: Wheel) -> Iterator[Finding]:
    """Check that an installer will take the wheel at all."""
    if not str(wheel.wheel_info.get("Wheel-Version", "")).strip().startswith("1."):
        yield untruth("tags", "WHEEL has no Wheel-Version 1.x, so installers will refuse the wheel; build it again")
    for text in wheel.requires:
        if not any(parse_requirements([text])):
            yield untruth("tags", f"{text!r} is no valid requirement, so pip will refuse the wheel; correct it")
    try:
        pythons = SpecifierSet(wheel.requires_python)
    except InvalidSpecifier:  # pip passes over it
        pythons = SpecifierSet()
    for tag in sorted(wheel.tags, key=str):
        if not (one := re.match(r"cp3(\d+)", tag.abi)):
            continue
        if tag.interpreter != one[0]:
            yield untruth("tags", f"no Python is {tag.interpreter}-{tag.abi}, so none installs the wheel; retag it")
        elif not allows_minor(pythons, f"3.{one[1]}"):
            yield untruth(
                "tags",
                f"the wheel is tagged {tag.abi} but requires Python {pythons}, so no Python installs it; "
                "make the two agree",
            )
