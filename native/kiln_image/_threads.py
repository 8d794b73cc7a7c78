"""How many threads decode on a GPU: this process's share of the host's cores, unless the user says."""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

_VARIABLE = "KILN_IMAGE_GPU_THREADS"
_HIGHEST_SETTING = 1024

# More would not help one GPU, and each may hold buffers on it.
_MOST_THREADS = 16


def gpu_threads() -> int:
    """Return the most threads for a call, the caller's included. Zero stands for torch's threads."""
    setting = os.environ.get(_VARIABLE)
    if not setting:
        return _default(os.getpid())
    if not setting.isdecimal() or not 1 <= int(setting) <= _HIGHEST_SETTING:
        raise ValueError(f"{_VARIABLE} must be a number from 1 to {_HIGHEST_SETTING}, not {setting!r}")
    return int(setting)


@functools.cache
def _default(process: int) -> int:
    """Kept for each process, since a forked one has another share."""
    own = _cores_of(process)
    if len(own) < torch.get_num_threads():
        return 0  # OMP_PROC_BIND spreads torch's threads, but binds this one to a core, and so any that it starts.
    # torchrun may have bound each rank to a part of its own cores, which is not to be divided again.
    shared = min([len(own | _cores_of(os.getppid())), *_cpu_quotas(Path("/"))])
    return max(1, min(_MOST_THREADS, len(own), math.ceil(shared / _sharers())))


def _cores_of(process: int) -> set[int]:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return os.sched_getaffinity(process)
    return set(range(os.cpu_count() or 1))


def _sharers() -> int:
    """The ranks on this host, times the workers of this one's DataLoader."""
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    worker = torch.utils.data.get_worker_info()
    return max(1, int(ranks) if ranks.isdecimal() else 1) * (worker.num_workers if worker else 1)


def _cpu_quotas(root: Path) -> Iterator[float]:
    """The limits, in cores, of this process's control group and of those above it."""
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 has a tree for each set of controllers. A container may see only its own group, as the top.
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        path = Path(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / each for each in (path, *path.parents)):
            with contextlib.suppress(OSError, ValueError):  # No limit is "max", or -1.
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                if quota > 0:
                    yield quota / period
