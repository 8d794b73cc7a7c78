import datetime
from pathlib import Path

import pytest
from unit.triage.runs import COMPILE, EXIT_CODE, IMPORT, TODAY, Runs, job, judged, outcome, result_of

from wheelkiln.errors import InputError
from wheelkiln.triage.failure import Failure
from wheelkiln.triage.known_flakes import KnownFlake, read_known_flakes

ENTRY = {"text": '"libwebp.so.7"', "reason": '"The runner image lags"', "expires": "2027-01-31"}


def read_entry(folder, **changes):
    lines = [f"{key} = {value}" for key, value in {**ENTRY, **changes}.items() if value is not None]
    (folder / "flaky.toml").write_text("\n".join(["[[flaky]]", *lines]))
    return read_known_flakes(folder / "flaky.toml")


def flake(text="libwebp.so.7", expires=TODAY, **fields):
    return KnownFlake(text=text, reason="The runner image lags", expires=expires, **fields)


@pytest.mark.parametrize("expires", ["2027-01-31", '"2027-01-31"', "2027-01-31T10:00:00Z"])
def test_reads_an_entry(tmp_path, expires):
    expected = flake(expires=datetime.date(2027, 1, 31), jobs=("*-linux",))
    assert read_entry(tmp_path, expires=expires, jobs='"*-linux"') == (expected,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reason": None}, "reason: is missing"),
        ({"reason": '" "'}, "reason: is empty"),
        ({"expires": None}, "expires: must be a date"),
        ({"expires": '"soon"'}, "expires: must be a date"),
        ({"expiry": "2027-01-31"}, "did you mean 'expires'"),
        *(
            ({"text": f'"{text}"'}, "would excuse unrelated failures")
            for text in ("", ".*", "error:", "RuntimeError", "FAILED tests/", "exit code 1", "undefined reference to")
        ),
    ],
)
def test_refuses_a_bad_entry(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_entry(tmp_path, **change)


def test_a_jobs_glob_matches_in_any_case(tmp_path):
    head = [Runs(tmp_path).failed(IMPORT)]
    entries = read_entry(tmp_path, expires=TODAY.isoformat(), jobs=f'"{job().name.upper()}"')
    assert outcome(judged(head, [job()], known_flakes=entries)) == ("flaky", "rerun")


def test_the_file_of_this_repository_is_valid():
    assert all(entry.reason for entry in read_known_flakes(Path(__file__).parents[3] / "matrix" / "flaky.toml"))


def test_an_entry_earns_a_rerun_until_it_expires(tmp_path):
    head = [Runs(tmp_path).failed(IMPORT)]
    current = judged(head, [job()], known_flakes=[flake()])
    assert outcome(current) == ("flaky", "rerun")
    assert "The runner image lags" in result_of(current).reason

    expired = judged(head, [job()], known_flakes=[flake(expires=TODAY - datetime.timedelta(days=1))])
    assert outcome(expired) == ("new", "fail")
    assert "expired on 2027-01-14" in result_of(expired).reason


def test_an_entry_can_name_a_test():
    failure = Failure(text="assert 1 == 2", line=1, category="test", identity="x", test="test_io.py::test_png_alpha")
    assert [flake(text).matches("build", failure) for text in ("test_png_alpha", "test_png")] == [True, False]


@pytest.mark.parametrize(
    ("attempts", "entry"),
    [
        pytest.param([[IMPORT, COMPILE]], flake(), id="a second failure"),
        pytest.param([[IMPORT], [IMPORT]], flake(), id="a repeat"),
        pytest.param([[IMPORT]], flake(jobs=("test-*",)), id="another job"),
        pytest.param([[IMPORT]], flake("libweb"), id="part of a word"),
        pytest.param([[IMPORT]], flake("libwebp.*"), id="a pattern"),
        pytest.param([[EXIT_CODE]], flake("exit code"), id="an exit code"),
    ],
)
def test_an_entry_does_not_cover(tmp_path, attempts, entry):
    head = [Runs(tmp_path).failed(*lines, attempt=number) for number, lines in enumerate(attempts, 1)]
    assert outcome(judged(head, [job()], known_flakes=[entry])) == ("new", "fail")
