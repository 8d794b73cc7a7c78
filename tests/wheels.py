"""Small wheels for tests."""

import subprocess

from wheel.wheelfile import WheelFile

from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.gcc import provide_gcc
from wheelkiln.wheel.archive import read_wheel
from wheelkiln.wheel.audit import audit_wheel
from wheelkiln.wheel.audit.model import Expectations
from wheelkiln.wheel.label import Label


def make_wheel(folder, files, *, version="1.0", tag="py3-none-manylinux_2_28_x86_64", requires=None):
    path = folder / f"pkg-{version}-{tag}.whl"
    metadata = f"Metadata-Version: 2.1\nName: pkg\nVersion: {version}\n"
    for requirement in [requires] if isinstance(requires, str) else requires or []:
        metadata += f"Requires-Dist: {requirement}\n"
    dist_info = f"pkg-{version}.dist-info"
    members = {f"{dist_info}/METADATA": metadata, f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n", **files}
    with WheelFile(path, "w") as wheel:
        for name, content in members.items():
            wheel.writestr(name, content)
    return path


def audit_errors(
    folder, files, *, label="cpu.stable", requires="torch>=2.10", tag="py3-none-manylinux_2_28_x86_64", **options
):
    """The errors of a build's audit, as `check: message`, for a wheel of these files."""
    wheel = read_wheel(make_wheel(folder, files, version=f"1.0+{label}", tag=tag, requires=requires))
    facts = {name: options.pop(name) for name in ("torches", "kernels") if name in options}
    settings = BuildSettings(engine="local", **options)
    expected = Expectations(label=Label.of(wheel.version), settings=settings, from_build=True, **facts)
    return [f"{finding.check}: {finding.message}" for finding in audit_wheel(wheel, expected).errors]


def findings_alone(folder, files, **options):
    """All findings about a wheel by itself, as `severity check: message`."""
    audit = audit_wheel(read_wheel(make_wheel(folder, files, **options)))
    return [f"{finding.severity} {finding.check}: {finding.message}" for finding in audit.findings]


def calls(symbol):
    return f'extern "C" void {symbol}(); void call_{symbol}() {{ {symbol}(); }}\n'


def defines(symbol):
    return f'extern "C" void {symbol}() {{}}\n'


def library_compiler(folder):
    """A function that compiles C++ into a shared library that names each of `needs`."""
    compiler = provide_gcc(Cache.from_environment(), Log(folder / "log.txt")) / "path" / "g++"

    def link(source, name, *flags):
        command = [compiler, "-shared", "-fPIC", "-nostdlib", "-o", name, "-xc++", "-", "-xnone", *flags]
        subprocess.run(command, input=source.encode(), cwd=folder, check=True)
        return (folder / name).read_bytes()

    def make(source="", *, needs=(), rpath=None, version=None, flags=()):
        (folder / "versions").write_text(f"{version or 'UNUSED'} {{ global: *; }};")
        for name in needs:
            link(defines("versioned"), name, f"-Wl,-soname,{name}", "-Wl,--version-script=versions")
        flags = ["-Wl,--no-as-needed", *needs, *([f"-Wl,-rpath,{rpath}"] if rpath else []), *flags]
        return link(source + (calls("versioned") if version and needs else ""), "out.so", *flags)

    return make


def assert_one(found, check, words):
    assert len(found) == 1, found
    assert found[0].startswith(f"{check}: ")
    assert words in found[0]
