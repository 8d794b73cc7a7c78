"""Small wheels for tests."""

from wheel.wheelfile import WheelFile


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
