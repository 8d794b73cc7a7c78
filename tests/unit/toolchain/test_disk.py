"""Sharing and freeing torch environments. The installer is a double of uv, and the disk's size is counted here.

e2e/faults/test_machine.py and e2e/targets/check_small_disk.py have the real uv on a real small file system.
"""

import contextlib
import errno
import filecmp
import os
import random
import shutil
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from wheelkiln.process import stop_thread_on
from wheelkiln.toolchain import disk
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.files import link_tree, statuses_under

UNIT = 100_000
LIBRARY = "lib/python/site-packages/torch/library"


class Machine:
    def __init__(self, root):
        self.root, self.units, self.downloads = root, 1e9, []
        self.hash_of = lambda content: "sha256=the-same-for-all"

    def usage(self, _=None):
        used = sum({status.st_ino: status.st_size for status in statuses_under(self.root)}.values())
        return SimpleNamespace(total=int(self.units * UNIT), free=int(self.units * UNIT) - used)

    def path(self, python, torch="2.10"):
        return Cache(self.root).store.path_of(f"py{python}-torch{torch}-cpu-linux", None)

    def take(self, run, python, torch="2.10", *, files=None, common=0):
        """An environment of one unit that no other has, unless `files` are given."""
        files = files or {"torch/library": f"{python} {torch}".encode().rjust(UNIT)}

        def fill(entry):
            wheels = [(f"torch-{torch}", f"cp{python}-cp{python}-linux", files)]
            wheels += [("cudnn-9", "py3-none-linux", {"cudnn": bytes(common * UNIT)})] * bool(common)
            for wheel in wheels:
                link_tree(self._download(*wheel), entry / "lib/python/site-packages")

        return run.entry(f"py{python}-torch{torch}-cpu-linux", None, fill)

    def _download(self, name, tag, files):
        folder = self.root / "uv" / "archive-v0" / f"{name}-{tag}"
        if not folder.exists():
            if self.usage().free < sum(map(len, files.values())):
                raise OSError(errno.ENOSPC, "No space left on device")
            self.downloads.append(name)
            record = "".join(f"{file},{self.hash_of(content)},{len(content)}\n" for file, content in files.items())
            info = {f"{name}.dist-info/RECORD": record.encode(), f"{name}.dist-info/WHEEL": f"Tag: {tag}".encode()}
            for file, content in (files | info).items():
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).write_bytes(content)
                os.utime(folder / file, (len(self.downloads),) * 2)
        return folder

    def step(self, python, *arguments, run=None, needed=(), **options):
        run = run or Cache(self.root)
        with run.disk.lease(lambda: [self.path(each) for each in needed]):
            return self.take(run, python, *arguments, **options)

    @property
    def pythons(self):
        return sorted(int(entry.name[2]) for entry in self.root.glob("tools/*"))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELKILN_CACHE", str(tmp_path))
    machine = Machine(Cache.from_environment().root)
    monkeypatch.setattr(shutil, "disk_usage", machine.usage)
    monkeypatch.setattr(disk, "_SMALL_DOWNLOAD", UNIT // 2)
    return machine


@pytest.fixture
def pool():
    stop = threading.Event()
    with ThreadPoolExecutor(8, initializer=stop_thread_on, initargs=(stop,)) as pool:
        yield pool
        stop.set()


def inodes(root, name):
    return len({file.stat().st_ino for file in root.rglob(name)})


def test_only_files_with_the_same_bytes_are_stored_once_and_both_entries_stay_whole(machine):
    for python in (1, 2, 3):
        files = {"torch/library": bytes(UNIT), "torch/own": bytes(UNIT) + bytes([python]), "torch/a.py": bytes(UNIT)}
        machine.step(python, files=files)

    assert [inodes(machine.root, name) for name in ("library", "own", "a.py")] == [1, 3, 3]
    assert len(list(machine.root.rglob("library"))) == 6
    assert not any(Cache(machine.root).store.discard_if_changed(machine.path(python)) for python in (1, 2, 3))


def test_files_whose_listed_hashes_differ_are_not_read(machine, monkeypatch):
    machine.hash_of, read, compare = zlib.crc32, set(), filecmp.cmp
    monkeypatch.setattr(filecmp, "cmp", lambda one, *more, **how: read.add(one.name) or compare(one, *more, **how))

    for python in (1, 2):
        machine.step(python, files={"torch/library": bytes(UNIT), "torch/own": bytes(UNIT) + bytes([python])})

    assert (read, inodes(machine.root, "library")) == ({"library"}, 1)


def test_a_write_to_a_shared_file_is_seen_and_reaches_no_later_step(machine):
    run, files = Cache(machine.root), {"torch/library": bytes(UNIT)}
    first, second, _ = (machine.step(python, run=run, files=files) for python in (1, 2, 1))

    (second / LIBRARY).write_bytes(b"x" * UNIT)

    assert run.store.discard_if_changed(second) == [second / LIBRARY]
    assert [(machine.step(python, run=run, files=files) / LIBRARY).read_bytes()[0] for python in (3, 1)] == [0, 0]
    assert not run.store.discard_if_changed(first)


def test_a_write_just_after_the_comparison_is_not_vouched_for(machine, monkeypatch):
    files = {"torch/library": bytes(UNIT)}
    first = machine.step(1, files=files)
    monkeypatch.setattr(filecmp, "cmp", lambda *_, **__: bool((first / LIBRARY).write_bytes(b"x" * UNIT)))

    second = machine.step(2, files=files)

    assert Cache(machine.root).store.discard_if_changed(second) == [second / LIBRARY]


def test_where_no_link_can_be_made_the_files_stay(machine, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EMLINK, "Too many links")

    monkeypatch.setattr("pathlib.Path.hardlink_to", refuse)
    entries = [machine.step(python, files={"torch/library": bytes(UNIT)}) for python in (1, 2)]
    assert inodes(machine.root, "library") == 2
    assert not any(map(Cache(machine.root).store.discard_if_changed, entries))


def test_what_fits_is_kept_and_a_warm_step_measures_no_environment(machine, monkeypatch):
    machine.units = 6
    for python in range(5):
        machine.step(python)
    monkeypatch.setattr(disk, "sizes_in", pytest.fail)
    run = Cache(machine.root)
    with run.disk.lease(pytest.fail):
        run.disk.tidy()
        machine.take(run, 0)
    assert (machine.pythons, len(machine.downloads)) == ([0, 1, 2, 3, 4], 5)


@pytest.mark.parametrize(("needed", "left"), [([], [2, 3, 4]), ([1], [1, 3, 4]), ([1, 2, 3], [2, 3, 4])])
def test_what_the_run_does_not_need_goes_first_then_the_oldest_each_with_its_download(machine, needed, left):
    for python in (1, 2, 3):
        os.utime(machine.step(python), (python, python))
    machine.units = 3.5

    machine.step(4, needed=needed)

    assert (machine.pythons, len(list(machine.root.glob("uv/*/*")))) == (left, 3)


def test_a_download_for_every_python_is_kept_for_the_next_and_freed_for_another_torch(machine):
    machine.units = 5
    for python in (1, 2, 3):
        machine.step(python, common=3)
    assert (machine.pythons, machine.downloads.count("cudnn-9")) == ([3], 1)

    machine.step(4, "2.11", files={"torch/library": bytes(4 * UNIT)})
    assert machine.pythons == [4]


def test_a_change_does_not_outlive_the_freed_environment_that_showed_it(machine):
    machine.units = 5
    (machine.step(1, common=3) / "lib/python/site-packages/cudnn").write_bytes(b"x" * 3 * UNIT)
    assert (machine.step(2, common=3) / "lib/python/site-packages/cudnn").read_bytes()[0] == 0


def test_a_step_waits_for_another_runs_environment_and_never_takes_it(machine, pool):
    machine.units = 1.5
    other, run, waiting = Cache(machine.root), Cache(machine.root), threading.Event()

    def step():
        with run.disk.lease(set, lambda: waiting.set() or contextlib.nullcontext()):
            machine.take(run, 2)

    with other.disk.lease(set):
        machine.take(other, 1)
        started = pool.submit(step)
        assert waiting.wait(60)
        assert machine.pythons == [1]
    started.result(60)
    assert machine.pythons == [2]


@pytest.mark.parametrize("limit", ["patience", "deadline"])
def test_the_wait_for_another_run_ends_in_a_full_disk(machine, pool, monkeypatch, limit):
    if limit == "patience":
        monkeypatch.setattr(disk, "_SECONDS_FOR_OTHER_RUNS", 0)
    else:
        monkeypatch.setenv("WHEELKILN_DEADLINE", "1000000000")
    machine.units, other = 1.5, Cache(machine.root)
    with other.disk.lease(set):
        machine.take(other, 1)
        with pytest.raises(OSError, match="No space"):
            pool.submit(machine.step, 2).result(60)
    assert machine.pythons == [1]


def test_a_killed_run_holds_nothing(machine, pool):
    machine.units, held = 1.5, machine.step(1)
    (machine.root / "work" / "tmp0000dead").mkdir()
    (machine.root / "work" / "tmp0000dead" / f"holds-{held.name}").touch()
    pool.submit(machine.step, 2).result(60)
    assert machine.pythons == [2]


def test_steps_that_wait_for_each_other_do_not_wait_for_ever(machine, pool):
    machine.units, run, both = 2.5, Cache(machine.root), threading.Barrier(2, timeout=60)

    def step(python):
        with run.disk.lease(set):
            machine.take(run, python)
            both.wait()
            machine.take(run, python + 2)

    errors = [started.exception(60) for started in [pool.submit(step, python) for python in (1, 2)]]
    assert [error.errno for error in errors if error] == [errno.ENOSPC]


@pytest.mark.parametrize("seed", range(3))
def test_many_steps_at_once_never_overfill_the_disk_or_lose_what_they_hold(machine, pool, seed):
    seeded, run = random.Random(seed), Cache(machine.root)
    machine.units = seeded.choice([1.3, 2, 3.5])

    def step(python):
        with run.disk.lease(set):
            library = machine.take(run, python) / LIBRARY
            return all(library.read_bytes().endswith(b"%d 2.10" % python) for _ in range(50))

    assert all(pool.map(step, [seeded.randrange(6) for _ in range(16)], timeout=120))


@pytest.mark.parametrize(
    ("error", "units", "left"),
    [
        ("No space left on device", 5, []),
        ("timed out", 5, [1, 2]),
        ("No space left on device", 1e9, [1, 2]),
    ],
)
def test_a_retry_gets_all_the_room_only_after_this_disk_was_full(machine, tmp_path, error, units, left):
    machine.step(1)
    machine.step(2)
    machine.units, run = units, Cache(machine.root)
    (tmp_path / "log.txt").write_text(error)
    with run.disk.lease(set):
        run.disk.recover_from(tmp_path / "log.txt")
    assert machine.pythons == left


@pytest.mark.parametrize(("units", "torches", "left"), [(4, 0, [1, 2, 3]), (3.1, 0, [1, 3]), (4, 2, [1])])
def test_a_step_gets_room_for_its_own_files_from_what_is_not_needed(machine, units, torches, left):
    for python in (1, 2, 3):
        os.utime(machine.step(python), (python, python))
    machine.units, run = units, Cache(machine.root)
    with run.disk.lease(lambda: [machine.path(1)]):
        run.disk.tidy(torches=torches)
    assert machine.pythons == left


def test_a_torch_is_fetched_early_only_if_plenty_is_left(machine):
    machine.step(1)
    machine.units, run = disk.PLENTY / UNIT + 3, Cache(machine.root)
    assert (run.disk.has_room_ahead(machine.path(2)), run.disk.has_room_ahead(machine.path(2, "2.11"))) == (True, False)
    machine.units -= 1.5
    assert not run.disk.has_room_ahead(machine.path(2))
