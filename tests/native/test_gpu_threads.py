"""How many threads a GPU decoder may use. No GPU is needed."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from kiln_image import _threads
from samples import thread_count


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinities")
@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ({}, 12),
        ({"own": 96, "parent": 96}, 16),
        ({"own": 96, "parent": 96, "ranks": "8"}, 12),
        ({"own": 6, "parent": 96, "ranks": "8"}, 6),
        ({"own": 12, "parent": 96, "ranks": "8"}, 12),
        ({"parent": 1}, 12),
        ({"ranks": "5"}, 3),
        ({"ranks": "64"}, 1),
        ({"ranks": "0"}, 12),
        ({"ranks": "many"}, 12),
        ({"ranks": "2", "workers": 3}, 2),
        ({"quotas": [8.0, 2.5]}, 3),
        ({"quotas": [8.0], "ranks": "2"}, 4),
        ({"torch": 2}, 12),
        ({"own": 1, "torch": 2}, 0),
    ],
    ids=str,
)
def test_the_default_is_a_share_of_the_cores(monkeypatch: pytest.MonkeyPatch, host: dict, expected: int) -> None:
    cores = {os.getpid(): host.get("own", 12), os.getppid(): host.get("parent", 12)}
    worker = SimpleNamespace(num_workers=host["workers"]) if "workers" in host else None
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(cores[process])))
    monkeypatch.setattr(torch.utils.data, "get_worker_info", lambda: worker)
    monkeypatch.setattr(_threads, "_cpu_quotas", lambda root: host.get("quotas", []))
    monkeypatch.setattr(_threads, "_default", _threads._default.__wrapped__)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", host.get("ranks", ""))
    monkeypatch.delenv("KILN_IMAGE_GPU_THREADS", raising=False)
    with thread_count(host.get("torch", 1)):
        assert _threads.gpu_threads() == expected


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, []),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/", {"cpu.max": "250000 100000"}, [2.5]),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "400000 50000", "c/cpu.max": "1 1"}, [8]),
        ("3:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "100000"}, []),
        (
            "4:cpuset:/docker/1\n3:cpu,cpuacct:/docker/1\n0::/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            [3],
        ),
    ],
)
def test_quotas(tmp_path: Path, groups: str | None, files: dict[str, str], expected: list[float]) -> None:
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups} if groups else texts).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(_threads._cpu_quotas(tmp_path)) == expected


def test_the_setting_comes_first(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "8")
    monkeypatch.setenv("KILN_IMAGE_GPU_THREADS", "24")
    assert _threads.gpu_threads() == 24


@pytest.mark.parametrize("setting", ["0", "-1", "1.5", "all", "1025"])
def test_a_bad_setting_is_named(monkeypatch: pytest.MonkeyPatch, setting: str) -> None:
    monkeypatch.setenv("KILN_IMAGE_GPU_THREADS", setting)
    with pytest.raises(ValueError, match=f"KILN_IMAGE_GPU_THREADS must be a number from 1 to 1024, not '{setting}'"):
        _threads.gpu_threads()
