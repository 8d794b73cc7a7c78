"""How many cores and how much memory this process may use, also inside a container."""

import ctypes
import os
import sys
from pathlib import Path

from wheelkiln.errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")


def jobs_asked_for() -> int | None:
    text = os.environ.get("MAX_JOBS", "").strip()
    if text and not (text.isascii() and text.isdigit() and int(text) > 0):
        raise InputError(f"MAX_JOBS is {text!r}; set it to a positive number, or unset it")
    return int(text) if text else None


def usable_cores(cgroups: Path = _CGROUPS) -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quotas = [_numbers(folder / "cpu.max") for folder in _own_groups(cgroups, "")]
    quotas += [
        _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        for folder in _own_groups(cgroups, "cpu")
    ]
    return min([cores, *(max(1, round(quota[0] / quota[1])) for quota in quotas if len(quota) == 2)])


def usable_memory(cgroups: Path = _CGROUPS) -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            raise ctypes.WinError()
        return int(status[2])  # the physical memory that is available
    if sys.platform != "linux":
        return usable_cores() << 31
    lines = Path("/proc/meminfo").read_text(encoding="ascii").splitlines()
    free = [int(line.split()[1]) << 10 for line in lines if line.startswith(("MemAvailable:", "MemTotal:"))]
    files = [folder / "memory.max" for folder in _own_groups(cgroups, "")]
    files += [folder / "memory.limit_in_bytes" for folder in _own_groups(cgroups, "memory")]
    return min([*free, *(limit for file in files for limit in _numbers(file))])


def _own_groups(cgroups: Path, controller: str) -> list[Path]:
    """This process's control group and those above it. Version 2 names no controller."""
    memberships = [line.split(":", 2) for line in _read(Path("/proc/self/cgroup")).splitlines()]
    own = next((Path(path.lstrip("/")) for _, names, path in memberships if controller in names.split(",")), Path())
    return [cgroups / controller / group for group in (own, *own.parents)]


def _numbers(file: Path) -> list[int]:
    """The numbers in a file, without the `max` or `-1` that means no limit."""
    return [int(word) for word in _read(file).split() if word.isdigit()]


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError:
        return ""
