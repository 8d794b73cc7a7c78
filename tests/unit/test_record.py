import datetime
import json

import pytest

from wheelkiln.errors import InputError
from wheelkiln.record import Job, Objects, Progress, RunRecord, Timing, read_record, write_record

JOB = {"name": "build", "conclusion": "failure"}


def read(folder, document):
    path = folder / "run.json"
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return read_record(path)


def test_a_record_survives_writing_and_moving(tmp_path):
    def record_in(folder):
        job = Job(
            name="py3.12-torch2.10-cpu-linux",
            conclusion="failure",
            attempt=2,
            log=folder / "log.txt",
            needs=("plan",),
            url="https://ci.example/1",
            axes={"os": "linux"},
            proof="audited",
            step="smoke",
            reason="größe",
            optional=True,
            wheel="demo.whl",
            wheel_sha256="ab" * 32,
            release_proof="ran-on-device",
            release_stand_ins=True,
            stand_ins=("Wine stood in for Windows",),
            settings={"engine": "local"},
            reproduce="wheelkiln build",
            timing=Timing(
                build="py3.12-torch2.10-cpu-linux",
                seconds={"compile": 212.4, "smoke": 0},
                reused=("provision",),
                objects=Objects(files_reused=1, files_compiled=2, stages_reused=3, stages_compiled=4),
                progress=Progress(reused=4, compiled=6, before=3),
            ),
        )
        time = datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC)
        return RunRecord(commit="abc", committed_at=time, dirty=True, partial=True, planned=(job.name,), jobs=(job,))

    first, second = tmp_path.resolve() / "first", tmp_path.resolve() / "second"
    first.mkdir()
    (first / "log.txt").touch()
    write_record(record_in(first), first / "run.json")
    first.rename(second)
    assert read_record(second / "run.json") == record_in(second)


def test_one_name_twice_means_two_attempts(tmp_path):
    jobs = [JOB, {**JOB, "name": "other"}, JOB, {**JOB, "attempt": 7}, JOB]
    assert [job.attempt for job in read(tmp_path, {"jobs": jobs}).jobs] == [1, 1, 2, 7, 3]


@pytest.mark.parametrize(("word", "conclusion"), [("FAILURE", "failure"), ("in_progress", "pending")])
def test_reads_githubs_words(tmp_path, word, conclusion):
    assert read(tmp_path, {"jobs": [{**JOB, "conclusion": word, "later": 1}]}).jobs[0].conclusion == conclusion


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_what_windows_writes(tmp_path, encoding):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "1.txt").touch()
    (tmp_path / "run.json").write_text(json.dumps({"jobs": [{**JOB, "log": "logs\\1.txt"}]}), encoding=encoding)
    assert read_record(tmp_path / "run.json").jobs[0].log.samefile(tmp_path / "logs" / "1.txt")


def test_a_record_is_read_as_people_and_scripts_write_it(tmp_path):
    (tmp_path / "log.txt").touch()
    axes = {"python": "3.10", "torch": "2.10", "backend": "cu128", "os": "linux", "compiler": "MSVC"}
    job = {**JOB, "log": "log.txt", "needs": ["plan"], "axes": axes, "step": "smoke", "wheel_sha256": "ab12"}
    clean = read(tmp_path, {"commit": "12e4abc", "jobs": [{**job, "settings": {"engine": "local"}}]})
    as_typed = """{"Commit": "12E4ABC ", "Jobs": {\r
        "Name": "build", "Conclusion": "Failure", "Conclusion": "Failure", "Log": "log.txt", "Needs": "plan",\r
        "Axes": {"Python": 3.10, "torch": 2.10, "backend": "CUDA12.8", "OS": "Linux", "compiler": "MSVC"},\r
        "Step": "Smoke", "wheel_sha256": "AB12", "Settings": {"Engine": "Local"}}}"""
    assert read(tmp_path, as_typed) == clean
    assert clean.jobs[0].axes == axes


def test_axes_that_the_matrix_lacks_are_kept(tmp_path):
    (job,) = read(tmp_path, {"jobs": [{**JOB, "axes": {"os": "macOS", "torch": "nightly"}}]}).jobs
    assert job.axes == {"os": "macos", "torch": "nightly"}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ([], "not a run record"),
        ({}, "jobs: is missing"),
        ({"format": 2, "jobs": []}, "reads format 1 only"),
        ({"committed_at": "Tuesday", "jobs": []}, "committed_at: 'Tuesday' is not a time"),
        ({"jobs": ["build"]}, r"jobs\[0\]: must be a table"),
        ({"jobs": [{"name": "build"}]}, r"jobs\[0\].conclusion: is missing"),
        ({"jobs": [{**JOB, "name": " "}]}, "name: is empty"),
        ({"jobs": [{**JOB, "conclusion": "failed"}]}, "did you mean 'failure'"),
        ({"jobs": [{**JOB, "attempt": 0}]}, "counts from 1"),
        ({"jobs": [{**JOB, "attempt": True}]}, "must be a whole number"),
        ({"jobs": [{**JOB, "axes": {"python": 3.1}}]}, "axes.python: .* may be 3.10 without its zero"),
        ({"jobs": [{**JOB, "timing": {"seconds": {"compile": -1}}}]}, "seconds.compile: must be a number from 0"),
        ({"jobs": [{**JOB, "timing": {"seconds": {"compile": float("nan")}}}]}, "must be a number from 0 .* not nan"),
        ({"jobs": [{**JOB, "timing": {"seconds": {"compile": "3"}}}]}, "must be a number from 0 .* not '3'"),
        ({"jobs": [{**JOB, "timing": {"objects": {"files_reused": 1.5}}}]}, "files_reused: must be a whole number"),
        ({"jobs": [{**JOB, "timing": {"progress": {"compiled": True}}}]}, "progress.compiled: must be a whole number"),
        ({"commit": 1234567, "jobs": []}, "commit: must be a string, not 1234567; put it in quotes"),
        ({"jobs": [{**JOB, "Conclusion": "success"}]}, "Conclusion: is given twice with different values"),
        pytest.param({"jobs": [JOB] * 20_001}, "jobs: has 20001 entries, and the limit is 20000", id="many"),
        pytest.param(" " * 2**24 + "{}", "larger than 16 MiB", id="large"),
        ({"jobs": [{**JOB, "log": "gone.txt"}]}, "is not a file"),
        ({"jobs": [{**JOB, "log": "."}]}, "is not a file"),
        ({"jobs": [{**JOB, "log": "a\0b"}]}, "log: "),
        ('{"jobs": [{"name": "a", "conclusion": "failure", "conclusion": "success"}]}', "'conclusion' appears twice"),
    ],
)
def test_refuses_a_malformed_record(tmp_path, document, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, document)


@pytest.mark.parametrize("log", ["../outside.txt", "..\\outside.txt", "{outside}", "C:\\log.txt", "link.txt"])
def test_refuses_a_log_outside_the_folder(tmp_path, log):
    outside, folder = tmp_path / "outside.txt", tmp_path / "run"
    outside.touch()
    folder.mkdir()
    (folder / "link.txt").symlink_to(outside)
    with pytest.raises(InputError, match="leaves the record's folder"):
        read(folder, {"jobs": [{**JOB, "log": log.format(outside=outside)}]})


@pytest.mark.parametrize(
    ("as_typed", "clean"),
    [
        ({"stand-ins": "Wine", "wheelSha256": "00"}, {"stand_ins": ["Wine"], "wheel_sha256": "00"}),
        ({"logs": "run.json", "run_attempt": 2}, {"log": "run.json", "attempt": 2}),
        ({"settings": {"Torch_ABI": "Stable"}}, {"settings": {"torch-abi": "stable"}}),
        ({"name": "Py3.12-torch2.10-cuda12.8-Linux"}, {"name": "py3.12-torch2.10-cu128-linux"}),
        ({"needs": "py3.12-torch2.10-CPU-linux"}, {"needs": ["py3.12-torch2.10-cpu-linux"]}),
    ],
)
def test_a_key_or_a_cell_in_another_spelling_is_not_lost(tmp_path, as_typed, clean):
    assert read(tmp_path, {"jobs": [JOB | as_typed]}) == read(tmp_path, {"jobs": [JOB | clean]})


@pytest.mark.parametrize(("given", "numbers"), [([2, None], [2, 1]), ([1, None], [1, 2]), ([None, 2, None], [1, 2, 3])])
def test_an_attempt_without_a_number_takes_the_first_that_is_free(tmp_path, given, numbers):
    record = read(tmp_path, {"jobs": [JOB | {"attempt": number} for number in given]})
    assert [job.attempt for job in record.jobs] == numbers
