"""A program that solves and installs one prefix: CACHE PREFIX SUBDIR GLIBC SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def _install(cache: Path, prefix: Path, subdir: str, glibc: str, specs: list[str]) -> None:
    # The solver sees the oldest system that the wheels promise, not this host.
    system = {"__win": "10"} if subdir.startswith("win") else {"__unix": "0", "__linux": "4.18", "__glibc": glibc}
    records = await rattler.solve(
        ["conda-forge"],
        [rattler.MatchSpec(spec, strict=False) for spec in specs],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        platforms=[rattler.Subdir(subdir), rattler.Subdir("noarch")],
        virtual_packages=[
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in system.items()
        ],
    )
    print("solved:", *sorted(f"{record.name.normalized}={record.version}" for record in records), flush=True)
    await rattler.install(
        records, prefix, cache_dir=cache / "packages", platform=rattler.Subdir(subdir), show_progress=False
    )


def _main(cache: str, prefix: str, subdir: str, glibc: str, *specs: str) -> int:
    try:
        asyncio.run(_install(Path(cache), Path(prefix), subdir, glibc, list(specs)))
    except Exception as error:  # py-rattler's errors have no common base
        print("[wheelkiln] error: conda-forge:", *str(error).split(), flush=True)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(_main(*sys.argv[1:]))  # py-rattler's threads may outlive the interpreter
