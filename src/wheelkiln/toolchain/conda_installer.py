"""A program that solves and installs one prefix: CACHE PREFIX SUBDIR GLIBC [--with-headers] SPEC..."""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import rattler

_CHANNELS = ["conda-forge"]


async def _install(cache: Path, prefix: Path, subdir: str, glibc: str, words: Sequence[str]) -> None:
    gateway = rattler.Gateway(cache_dir=cache / "repodata")
    subdirs = [rattler.Subdir(subdir), rattler.Subdir("noarch")]
    # The solver sees the oldest system that the wheels promise, not this host.
    system = {"__win": "10"} if subdir.startswith("win") else {"__unix": "0", "__linux": "4.18", "__glibc": glibc}
    records = await rattler.solve(
        _CHANNELS,
        [rattler.MatchSpec(word, strict=False) for word in words if word != "--with-headers"],
        gateway=gateway,
        platforms=subdirs,
        virtual_packages=[
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in system.items()
        ],
    )
    if "--with-headers" in words:
        names = [name for record in records for name in _header_packages(record.name.normalized)]
        found = await gateway.query(_CHANNELS, subdirs, names, recursive=False)
        records += _fitting_headers(records, [record for listed in found for record in listed])
    print("solved:", *sorted(f"{record.name.normalized}={record.version}" for record in records), flush=True)
    await rattler.install(
        records, prefix, cache_dir=cache / "packages", platform=rattler.Subdir(subdir), show_progress=False
    )


def _header_packages(library: str) -> list[str]:
    """The names under which conda-forge keeps a library's headers, if its own package is only for running."""
    return [f"{library}-devel", *([library[3:]] if library.startswith("lib") and library[3:4].isalnum() else [])]


def _fitting_headers(
    records: Sequence[rattler.RepoDataRecord], candidates: Sequence[rattler.RepoDataRecord]
) -> list[rattler.RepoDataRecord]:
    """The candidates that belong to a solved library, such as `zlib` to `libzlib`, and need nothing more."""
    solved = {record.name.normalized: record for record in records}
    chosen = {}
    for candidate in sorted(candidates, key=lambda record: record.build_number):
        name, needs = candidate.name.normalized, {spec.split()[0]: spec for spec in candidate.depends}
        libraries = [solved[each] for each in needs if each in solved and name in _header_packages(each)]
        if name not in solved and any(library.version == candidate.version for library in libraries):
            real = {each: spec for each, spec in needs.items() if not each.startswith("__")}
            if all(each in solved and rattler.MatchSpec(spec).matches(solved[each]) for each, spec in real.items()):
                chosen[name] = candidate
    return list(chosen.values())


def _main(cache: str, prefix: str, subdir: str, glibc: str, *words: str) -> int:
    try:
        asyncio.run(_install(Path(cache), Path(prefix), subdir, glibc, words))
    except Exception as error:  # py-rattler's errors have no common base
        print("[wheelkiln] error: conda-forge:", *str(error).split(), flush=True)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(_main(*sys.argv[1:]))  # py-rattler's threads may outlive the interpreter
