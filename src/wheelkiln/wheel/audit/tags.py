"""The `tags` check: the file name, METADATA, WHEEL, RECORD and the binaries all tell one story."""

from collections.abc import Iterator

from packaging.utils import canonicalize_version

from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Finding, some_of, warning
from wheelkiln.wheel.binary import Binary


def check_tags(wheel: Wheel) -> Iterator[Finding]:
    yield from _check_versions(wheel)
    yield from _check_record(wheel)
    outside = {str(tag) for tag in wheel.tags}
    inside = {str(tag).strip().lower() for tag in wheel.wheel_info.get_all("Tag", [])}
    if inside != outside:
        yield Finding(
            "tags",
            f"the file name says {some_of(outside)} but WHEEL says {some_of(inside) or 'nothing'}, "
            "so installers will keep reinstalling it; retag it with `wheel tags` instead of renaming it",
        )
    for platform in sorted({tag.platform for tag in wheel.tags}):
        if platform.startswith("linux_"):
            yield warning("tags", f"{platform} promises no glibc version, and PyPI refuses it; run auditwheel repair")
        if foreign := [str(binary.path) for binary in wheel.binaries if not _runs_on(binary, platform)]:
            # Beside binaries that fit, those for another machine may be meant for it.
            message = f"the wheel is tagged {platform}, but {some_of(foreign)} cannot run there; correct the tag"
            yield Finding("tags", message) if len(foreign) == len(wheel.binaries) else warning("tags", message)


def _runs_on(binary: Binary, platform: str) -> bool:
    return platform.endswith(binary.machine) and platform.startswith("win") == (binary.os == "windows")


def _check_versions(wheel: Wheel) -> Iterator[Finding]:
    places = {
        "METADATA": str(wheel.metadata.get("Version", "no version")).strip(),
        "the .dist-info folder": wheel.dist_info.removesuffix(".dist-info").rpartition("-")[2],
    }
    for place, version in places.items():
        if canonicalize_version(version) != canonicalize_version(wheel.version):
            yield Finding(
                "tags",
                f"the file name says version {wheel.version} but {place} says {version}, "
                "so installers will refuse it; set the version before building instead of renaming the file",
            )


def _check_record(wheel: Wheel) -> Iterator[Finding]:
    unhashed = {f"{wheel.dist_info}/{name}" for name in ("RECORD", "RECORD.jws", "RECORD.p7s")}
    members = {*wheel.hashes, *(name for name in wheel.recorded_hashes if not name.endswith("/"))} - unhashed
    recorded = {name: value.rstrip("=") for name, value in wheel.recorded_hashes.items()}
    if wrong := [name for name in members if wheel.hashes.get(name) != recorded.get(name)]:
        yield Finding(
            "tags",
            f"RECORD is wrong about {some_of(wrong)}, so a strict installer will refuse the wheel; "
            "repack it with `wheel pack` after changing it",
        )
