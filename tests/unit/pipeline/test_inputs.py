"""Each kind of input changes the key of a result, and nothing else does."""

import itertools
import os
import shutil

import pytest
from repositories import Repository

from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.pipeline import results
from wheelkiln.pipeline.inputs import build_result_key, smoke_result_key
from wheelkiln.pipeline.source import take_snapshot
from wheelkiln.toolchain.cache import Cache

CONFIG = 'source = "project"\npython = 3.12\ntorch = 2.10\nsmoke = "tests/smoke.py"\n'


class World:
    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        self.repository = Repository(folder / "repository")
        self.options, self.wheel = {}, ("a.whl", "1")
        self.config = folder / "outside.toml"
        self.config.write_text(CONFIG)
        (folder / "linked.h").write_text("1")
        (self.repository.path / "linked.h").symlink_to(folder / "linked.h")
        files = ("project/setup.py", "project/ops.cpp", "above.h", "tests/smoke.py", "tests/helper.py")
        self.repository.commit({".gitignore": "*.log\n", **dict.fromkeys(files, "1")})
        self._numbers = itertools.count()

    def configure(self, line):
        self.config.write_text(f"{CONFIG}{line}\n")

    def keys(self):
        plan = make_plan(Selection(project=self.repository.path, config=self.config, **self.options))
        snapshot = take_snapshot(plan.config, self.folder / f"copy{next(self._numbers)}", [])
        (build,), (cell,), cache = plan.builds, plan.cells, Cache(self.folder / "cache")
        script = snapshot.smoke_script(plan, cell)
        return (
            build_result_key(plan, build, snapshot, cache),
            smoke_result_key(plan, build, cell, self.wheel, script, snapshot, cache),
        )


@pytest.fixture
def world(tmp_path, monkeypatch):
    return World(tmp_path, monkeypatch)


def move(world):
    world.repository = Repository(shutil.move(world.repository.path, world.folder / "moved"))


BOTH, SMOKE, NEITHER = (True, True), (False, True), (False, False)
CHANGES = {
    "a source": (lambda w: w.repository.write("project/ops.cpp", "2"), BOTH),
    "a file above the project": (lambda w: w.repository.write("above.h", "2"), BOTH),
    "a new file": (lambda w: w.repository.write("project/new.cpp", ""), BOTH),
    "a removed file": (lambda w: (w.repository.path / "above.h").unlink(), BOTH),
    "a renamed file": (lambda w: w.repository.git("mv", "above.h", "above2.h"), BOTH),
    "a mode": (lambda w: (w.repository.path / "above.h").chmod(0o755), BOTH),
    "a link's target": (lambda w: (w.folder / "linked.h").write_text("2"), BOTH),
    "the smoke script": (lambda w: w.repository.write("tests/smoke.py", "2"), BOTH),
    "what the script imports": (lambda w: w.repository.write("tests/helper.py", "2"), BOTH),
    "a commit": (lambda w: w.repository.commit(), BOTH),
    "a tag": (lambda w: w.repository.git("tag", "v2"), BOTH),
    "Python": (lambda w: w.options.update(axes={"python": ("3.13",)}), BOTH),
    "torch": (lambda w: w.options.update(axes={"torch": ("2.11",)}), BOTH),
    "the backend": (lambda w: w.options.update(axes={"backend": ("xpu",)}), BOTH),
    "the system": (lambda w: w.options.update(axes={"os": ("windows",)}), BOTH),
    "the engine": (lambda w: w.options.update(engine="cibuildwheel"), BOTH),
    "another script": (lambda w: w.options.update(smoke=w.repository.path / "tests/helper.py"), SMOKE),
    "a variable": (lambda w: w.configure('environment.A = "1"'), BOTH),
    "a build setting": (lambda w: w.configure('config-settings.a = "1"'), BOTH),
    "a library": (lambda w: w.configure('native-libraries = "zlib"'), BOTH),
    "an ABI": (lambda w: w.configure('torch-abi = "stable"'), BOTH),
    "a declared extension": (lambda w: w.configure('extensions = "a.b"'), BOTH),
    "a smoke requirement": (lambda w: w.configure('smoke-requires = "numpy"'), SMOKE),
    "the time limit": (lambda w: w.configure("smoke-timeout = 1"), SMOKE),
    "the wheel": (lambda w: setattr(w, "wheel", ("a.whl", "2")), SMOKE),
    "the date": (lambda w: w.monkeypatch.setenv("SOURCE_DATE_EPOCH", "1"), BOTH),
    "the package index": (lambda w: w.monkeypatch.setenv("UV_DEFAULT_INDEX", "http://127.0.0.1/"), BOTH),
    "a GPU": (lambda w: w.monkeypatch.setattr("wheelkiln.toolchain.host.gpu_families", lambda: ["new"]), BOTH),
    "wheelkiln": (lambda w: w.monkeypatch.setattr(results, "_own_code", lambda: "newer"), BOTH),
    "a file's time": (lambda w: os.utime(w.repository.path / "above.h", (1, 1)), NEITHER),
    "an ignored file": (lambda w: w.repository.write("a.log", ""), NEITHER),
    "the checkout's place": (move, NEITHER),
    "the number of jobs": (lambda w: w.monkeypatch.setenv("MAX_JOBS", "7"), NEITHER),
    "a variable that builds do not see": (lambda w: w.monkeypatch.setenv("CXXFLAGS", "-O0"), NEITHER),
}


@pytest.mark.parametrize(("change", "invalidated"), CHANGES.values(), ids=CHANGES)
def test_what_a_change_invalidates(world, change, invalidated):
    before = world.keys()
    change(world)
    after = world.keys()
    assert None not in (*before, *after)
    assert tuple(old != new for old, new in zip(before, after, strict=True)) == invalidated


@pytest.mark.parametrize("value", ["/opt/sdk", "-I/opt/sdk/include", "-O2 -L /opt/lib", "A=/opt/sdk"])
def test_nothing_is_kept_of_a_build_that_reads_the_host(world, value):
    world.configure(f'environment.FLAGS = "{value}"')
    assert world.keys() == (None, None)


def test_nothing_is_kept_of_a_script_outside_the_project(world):
    world.options["smoke"] = world.folder / "smoke.py"
    assert world.keys()[1] is None


def test_a_suites_key_has_its_arguments_and_files_also_without_a_script(world):
    def key(lines):
        world.config.write_text(CONFIG.replace('smoke = "tests/smoke.py"', lines))
        return world.keys()[1]

    keys = [key(""), key('tests = "tests"'), key('tests = ["tests", "-x"]'), key('tests = "tests"\ntests-timeout = 9')]
    world.repository.write("tests/helper.py", "2")
    assert len({*keys, key('tests = "tests"')} - {None}) == 5
    assert key('tests = "../tests"') is key('tests = ["-c", "/etc/pytest.ini"]') is None
