"""Small wheels for tests."""

from wheel.wheelfile import WheelFile

from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.audit import audit_wheel
from wheelkiln.wheel.audit.model import Promise
from wheelkiln.wheel.label import Label


def make_wheel(folder, files, *, version="1.0", tag="py3-none-manylinux_2_28_x86_64", requires=None):
    path = folder / f"pkg-{version}-{tag}.whl"
    metadata = f"Metadata-Version: 2.1\nName: pkg\nVersion: {version}\n"
    if requires:
        metadata += f"Requires-Dist: {requires}\n"
    dist_info = f"pkg-{version}.dist-info"
    members = {f"{dist_info}/METADATA": metadata, f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n", **files}
    with WheelFile(path, "w") as wheel:
        for name, content in members.items():
            wheel.writestr(name, content)
    return path


def audit_errors(
    folder, files, *, label="cpu.stable", requires="torch>=2.10", tag="py3-none-manylinux_2_28_x86_64", **promised
):
    """The errors of a build's audit, as `check: message`, for a wheel of these files."""
    wheel = read_wheel(make_wheel(folder, files, version=f"1.0+{label}", tag=tag, requires=requires))
    promise = Promise(label=Label.of(wheel.version), from_build=True, **promised)
    return [f"{finding.check}: {finding.message}" for finding in audit_wheel(wheel, promise).errors]


def assert_one(found, check, words):
    assert len(found) == 1, found
    assert found[0].startswith(f"{check}: ")
    assert words in found[0]
