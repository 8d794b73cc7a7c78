"""gcc for manylinux_2_28 and for Windows, and the build tools that go with it."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from wheelkiln.matrix.platforms import Platform, require_host
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import GLIBC_FLOOR, conda_prefix
from wheelkiln.toolchain.files import replace_text, write_script
from wheelkiln.toolchain.host import project_environment

_OLD_LIBSTDCXX = ("libstdcxx-ng=7.5.0",)  # GLIBCXX 3.4.24, the newest that manylinux_2_28 allows
_BUILD_TOOLS = {
    "ccache": "ccache=4",
    "cmake": "cmake=4",
    "ninja": "ninja=1",
    "make": "make=4",
    "pkg-config": "pkg-config=0.29.2",
    "patchelf": "patchelf=0.17.2",
}


def provide_gcc(cache: Cache, log: Log) -> Path:
    """A prefix whose `path` folder holds gcc, g++ and binutils under their plain names."""
    host = require_host()
    old = conda_prefix(cache, log, "libstdcxx", _OLD_LIBSTDCXX)

    def finish(prefix: Path) -> None:
        _link_old_libstdcxx_first(prefix / "lib" / "gcc" / host.triplet, old)
        programs = (prefix / "bin").glob(f"{host.triplet}-*")
        _expose(prefix, {program.name.removeprefix(f"{host.triplet}-"): program for program in programs})

    specs = [f"gxx_impl_{host.conda}=13.4", f"sysroot_{host.conda}={GLIBC_FLOOR}"]
    return conda_prefix(cache, log, "gcc", specs, finish=finish)


def sysroot_of(gcc: Path) -> Path:
    return gcc / require_host().triplet / "sysroot"


def provide_mingw(cache: Cache, log: Log, platform: Platform) -> Path:
    """A folder for PATH. This MinGW uses the UCRT, and so the same heap as torch."""
    return conda_prefix(cache, log, "mingw", [f"gxx_impl_{platform.conda}=15"]) / "bin"


def provide_build_tools(cache: Cache, log: Log) -> Path:
    """A folder for PATH, with ccache, cmake, ninja, make, pkg-config and patchelf alone."""

    def finish(prefix: Path) -> None:
        _expose(prefix, {name: prefix / "bin" / name for name in _BUILD_TOOLS if name != "pkg-config"})
        real = shlex.quote(str(prefix / "bin" / "pkg-config.bin"))  # conda's wrapper would search the host too
        write_script(prefix / "path" / "pkg-config", f'exec {real} --define-prefix "$@"')

    return conda_prefix(cache, log, "build-tools", list(_BUILD_TOOLS.values()), finish=finish) / "path"


def provide_empty_libraries(cache: Cache, log: Log, sonames: Sequence[str]) -> Path:
    """A prefix with shared libraries that hold nothing, for a build that must name them."""

    def fill(prefix: Path) -> None:
        programs = provide_gcc(cache, log) / "path"
        (prefix / "lib").mkdir(parents=True)
        with cache.workspace() as work:
            for name in sonames:
                options = ["-shared", "-nostdlib", f"-Wl,-soname,{name}", f"-o{prefix / 'lib' / name}"]
                log.run(
                    [programs / "gcc", *options, "-xc", os.devnull], env=project_environment(work, programs), cwd=work
                )

    return cache.entry("empty-libraries", tuple(sonames), fill)


def _link_old_libstdcxx_first(versions: Path, old: Path) -> None:
    """Take from the new, static libstdc++ only what the old one lacks, whatever flags a project passes."""
    (folder,) = versions.iterdir()
    replace_text(folder / "libstdc++.so", f'INPUT("{old / "lib" / "libstdc++.so.6"}" "{folder / "libstdc++.a"}")\n')
    # gcc's own specs, unlike conda's, add no RPATH to the toolchain.
    builtin = (folder / "builtin.specs").read_text(encoding="utf-8")
    replace_text(folder / "specs", f"{builtin}*link:\n+ --exclude-libs libstdc++.a\n\n")


def _expose(prefix: Path, programs: dict[str, Path]) -> None:
    (prefix / "path").mkdir()
    for name, program in programs.items():
        (prefix / "path" / name).symlink_to(program)
