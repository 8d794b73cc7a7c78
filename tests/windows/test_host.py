"""Processes, files and memory on a Windows host."""

import _winapi
import ctypes
import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from wheelkiln.errors import CommandError
from wheelkiln.flows.reproduce import shell_words
from wheelkiln.process import Log
from wheelkiln.toolchain import capacity
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.upkeep import prune

SLEEP = "import time; time.sleep(600)"
CRASH = f"import ctypes; ctypes.windll.kernel32.CreateThread(None, 0, 8, None, 0, None); {SLEEP}"
# A process whose parent has gone is in no tree that `taskkill` could follow.
LEAVE_ORPHAN = f"""
import os, subprocess, sys
child = subprocess.Popen([sys.executable, "-S", "-c", {SLEEP!r}], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(child.pid, flush=True)
"""


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log.txt")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path / "cache"))
    return Cache.from_environment()


def run(log, code):
    log.run([sys.executable, "-S", "-c", code], env=os.environ, cwd=log.path.parent)


def has_ended(pid, milliseconds):
    try:
        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
    except OSError:
        return True
    try:
        return _winapi.WaitForSingleObject(handle, milliseconds) == _winapi.WAIT_OBJECT_0
    finally:
        _winapi.CloseHandle(handle)


def test_what_a_step_leaves_running_ends_with_it(log):
    run(log, LEAVE_ORPHAN)
    assert has_ended(int(log.path.read_text().split()[-1]), 60_000)


def test_a_step_ends_when_wheelkiln_is_killed():
    step = [sys.executable, "-S", "-c", LEAVE_ORPHAN + SLEEP]
    code = (
        "import os; from wheelkiln.process.running import run_program; "
        f"run_program({step!r}, env=os.environ, cwd='.', timeout=600, output=lambda data: os.write(1, data))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as wheelkiln:
        pid = int(wheelkiln.stdout.readline())
        was_running = not has_ended(pid, 0)
        wheelkiln.kill()
    assert was_running
    assert has_ended(pid, 60_000)


def test_a_crash_is_named(log):
    with pytest.raises(CommandError, match=r"^crashed with status 0xC0000005 \(access violation\)$"):
        run(log, CRASH)


def test_memory_does_not_follow_from_the_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1 << 20)
    kilobytes = ctypes.c_uint64()
    assert ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
    assert 1 << 26 < capacity.usable_memory() <= kilobytes.value << 10


def fill_with_obstacles(folder):
    (folder / "objects").mkdir(parents=True)
    (folder / "objects" / "pack").write_text("as git leaves it")
    for path in (folder / "objects" / "pack", folder / "objects"):
        path.chmod(stat.S_IREAD)
    shutil.copyfile(Path(sys.base_prefix, "python3.dll"), folder / "loaded.dll")


def test_read_only_files_and_a_loaded_dll_do_not_wedge_the_cache(cache):
    with cache.workspace() as work:
        fill_with_obstacles(work / "source")
    assert not work.exists()

    entry = cache.entry("tool", 1, fill_with_obstacles)
    library = ctypes.CDLL(str(entry / "loaded.dll"))
    with pytest.raises(PermissionError):
        (entry / "loaded.dll").unlink()
    (entry / "damage").touch()

    again = Cache.from_environment()
    assert again.entry("tool", 1, fill_with_obstacles) == entry
    assert not (entry / "damage").exists()

    ctypes.windll.kernel32.FreeLibrary(ctypes.c_void_p(library._handle))
    prune(again, 0)
    assert list((cache.root / "tools").iterdir()) == []


def test_cmd_passes_on_quoted_words_unchanged():
    words = ["--os", "a b", "R&D (1)", "it's", "%PATH%", "50%", "a^b|c", "C:\\a b\\", "a\\%b", "x,y;z", ""]
    show = shell_words(["-S", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *words])
    assert json.loads(subprocess.check_output(f'"{sys.executable}" {show}', shell=True)) == words
