"""The scripts in ci/, in the cases that a run under act does not reach."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from repositories import ROOT


def test_the_gpu_job_tries_every_wheel_of_the_latest_attempt(tmp_path, environment):
    for name in ("9/old.whl", "10/first.whl", "10/second.whl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("not a wheel")
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    command = [ROOT / "ci" / "prove-on-gpu.sh", tmp_path, tmp_path / "out", "--torch=2.10"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert done.returncode == 2
    assert [name for name in ("old", "first", "second") if f"{name}.whl" in done.stderr] == ["first", "second"]


class BuildJob:
    """A runner that has unpacked some archives, each under a name."""

    def __init__(self, folder, archives):
        self.objects, self.carried = folder / "my objects", folder / "carried"
        self.carried.mkdir(parents=True)
        for name, content in archives.items():
            (self.carried / f"{name}.tar").write_bytes(content)
        self.output = self.script("unpack")

    def script(self, *arguments):
        command = [ROOT / "ci" / "objects.sh", self.carried, *arguments]
        return subprocess.check_output(command, env=os.environ | {"WHEELKILN_OBJECTS": str(self.objects)}, text=True)

    def use(self, *names, text="object"):
        """As a build does, a moment after this job's start. To the next job, that is the past."""
        os.utime(self.carried / "start", (1, 1))
        for file in self.objects.rglob("*"):
            os.utime(file, (0, 0))
        for file in (self.objects / name for name in names):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            os.utime(file, (2, 2))

    def packed(self, name):
        with tarfile.open(self.carried / f"{name}.tar") as archive:
            return archive.getnames()

    def archive(self, name):
        return (self.carried / f"{name}.tar").read_bytes()


OLD, KEPT, NEW, NOTE = "ccache/a/b/old", "stages/kept", "stages/new", "stages/notes/1.json"


@pytest.fixture
def entry(tmp_path):
    first = BuildJob(tmp_path / "first", {})
    first.use(OLD, KEPT, "ccache/a/b/stats", "stages/.a/entry.tmp", "results/0/result.json")
    first.script("for-cache", "success")
    assert first.packed("cache") == [OLD, KEPT]
    return first.archive("cache")


@pytest.mark.parametrize(
    ("used", "outcome", "saved"),
    [([KEPT, NEW, NOTE], "success", [KEPT, NEW, NOTE]), ([NEW], "failure", [OLD, KEPT, NEW])],
)
def test_the_cache_gets_what_was_used_and_after_a_failure_the_rest_too(tmp_path, entry, used, outcome, saved):
    job = BuildJob(tmp_path, {"cache": entry})
    assert ((job.objects / OLD).read_text(), (job.objects / OLD).stat().st_mtime) == ("object", 2)
    job.use(*used)
    job.script("for-cache", outcome)
    assert job.packed("cache") == saved


def test_each_attempt_adds_what_the_earlier_ones_lack(tmp_path, entry):
    ninth = BuildJob(tmp_path / "9", {"cache": entry})
    ninth.use(KEPT, NOTE)
    ninth.script("for-attempt", "9")
    tenth = BuildJob(tmp_path / "10", {"attempt-9": ninth.archive("attempt-9")})
    tenth.use(KEPT, NEW, NOTE, text="later")
    tenth.script("for-attempt", "10")
    assert (ninth.packed("attempt-9"), tenth.packed("attempt-10")) == ([KEPT, NOTE], [NEW, NOTE])

    last = BuildJob(tmp_path, {"attempt-9": ninth.archive("attempt-9"), "attempt-10": tenth.archive("attempt-10")})
    assert [(last.objects / name).read_text() for name in (KEPT, NEW, NOTE)] == ["object", "later", "later"]


def test_nothing_is_taken_from_a_short_archive(tmp_path, entry):
    job = BuildJob(tmp_path, {"cache": entry[: entry.rindex(b"object") + 3]})
    assert "cache.tar is damaged" in job.output
    assert sorted(path.name for path in job.objects.rglob("*")) == ["ccache", "stages"]
