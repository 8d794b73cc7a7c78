"""What must hold for any run."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unit.triage.runs import COMPILE, DISK, EXIT_CODE, IMPORT, NETWORK, NO_ARTIFACT, Runs, job, judged, outcome, run

from wheelkiln.record import CONCLUSIONS, Job
from wheelkiln.report.json_report import to_json
from wheelkiln.report.markdown import render_markdown

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

TEMPLATES = [
    "{root}/csrc/png.cpp:{line}:5: error: '{name}' was not declared in this scope",
    "{root}/csrc/png.cpp:{line}:10: fatal error: {name}.h: No such file or directory",
    "ModuleNotFoundError: No module named '{name}'",
    "ImportError: {root}/image.so: undefined symbol: {name}",
    "RuntimeError: operator image::{name} does not exist",
    "FAILED tests/test_png.py::test_{name} - AssertionError: arrays differ",
]
templates = st.sampled_from(TEMPLATES)
symbols = st.from_regex(r"[a-z]{3,8}_?[0-9]{0,2}", fullmatch=True)
noise = st.fixed_dictionaries(
    {
        "root": st.sampled_from(["/home/runner/work/image/image", "/tmp/build-x7k2p9qa", "/tmp/build-m3n8b1zc"]),
        "line": st.integers(1, 9999),
        "time": st.datetimes().map(lambda time: f"2027-{time:%m-%dT%H:%M:%S.%f}0Z"),
    }
)
names = st.sampled_from(["a-linux", "b-linux", "c-windows", "d-windows"])
entries = st.fixed_dictionaries(
    {
        "name": names,
        "conclusion": st.sampled_from(["failure"] * 6 + ["success"] * 3 + ["skipped", *CONCLUSIONS]),
        "attempt": st.integers(1, 3),
        "needs": st.lists(names, max_size=2).map(tuple),
        "log": st.none()
        | st.lists(st.sampled_from([COMPILE, IMPORT, NETWORK, DISK, EXIT_CODE, NO_ARTIFACT]), max_size=2),
    }
)
records = st.lists(entries, max_size=8)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return Runs(tmp_path_factory.mktemp("logs"))


def log_line(template, name, noise):
    return f"{noise['time']} {template.format(name=name, **noise)}"


def jobs_of(runs, record):
    return [Job(**{**entry, "log": None if entry["log"] is None else runs.log(*entry["log"])}) for entry in record]


@seeded
@given(templates, symbols, noise, noise)
def test_noise_never_changes_a_verdict(runs, template, name, head_noise, base_noise):
    head, base = ([runs.failed(log_line(template, name, each))] for each in (head_noise, base_noise))
    assert outcome(judged(head, base)) == ("broken_trunk", "pass")


@seeded
@given(st.lists(st.tuples(templates, symbols), min_size=2, max_size=4, unique=True), noise, st.booleans())
def test_different_failures_never_excuse_each_other(runs, failures, noise, head_has_the_old_ones_too):
    new, *old = (log_line(template, name, noise) for template, name in failures)
    head = runs.failed(*(old if head_has_the_old_ones_too else []), new)
    on_trunk = runs.failed(*old)
    history = [run(on_trunk), run(job()), run(on_trunk)]
    assert outcome(judged([head], [on_trunk], history)) == ("new", "fail")


@seeded
@given(records, records, st.randoms(use_true_random=False))
def test_the_order_of_jobs_never_changes_a_report(runs, head, base, random):
    head, base = jobs_of(runs, head), jobs_of(runs, base)
    first = judged(head, base)
    second = judged(random.sample(head, len(head)), random.sample(base, len(base)))
    assert to_json(first) == to_json(second)
    assert render_markdown(first) == render_markdown(second)


@seeded
@given(records, records)
def test_every_job_that_failed_has_a_verdict_and_a_cause(runs, head, base):
    report = to_json(judged(jobs_of(runs, head), jobs_of(runs, base)))
    failed = {entry["name"] for entry in head if entry["conclusion"] in ("failure", "timed_out")}
    with_verdict = {entry["name"] for entry in report["jobs"]}
    assert with_verdict == {name for cause in report["causes"] for name in cause["jobs"]}
    assert {name for name in failed if not _has_twins(head, name)} <= with_verdict


def _has_twins(record, name):
    """Entries that share an attempt number are judged by the worst, which may be one without a verdict."""
    attempts = [entry["attempt"] for entry in record if entry["name"] == name]
    return len(attempts) != len(set(attempts))


@seeded
@given(records, records, st.lists(names, max_size=2))
def test_a_failure_that_trunk_never_had_always_fails_the_gate(runs, head, base, needs):
    novel = runs.failed(COMPILE, "ModuleNotFoundError: No module named 'novel'", name="a-linux", attempt=4)
    base = jobs_of(runs, base)
    judgement = judged([*jobs_of(runs, head), replace(novel, needs=tuple(needs))], base, [run(*base)])
    assert judgement.gate == "fail"
