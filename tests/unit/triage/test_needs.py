import pytest
from unit.triage.runs import COMPILE, EXIT_CODE, IMPORT, NETWORK, NO_ARTIFACT, Runs, job, judged, outcome, result_of

UPLOAD = {"name": "upload", "needs": ("build",)}
GREEN = [job(), job(name="upload")]


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


@pytest.mark.parametrize(
    ("line", "on_base", "gate"), [(COMPILE, False, "fail"), (NETWORK, False, "rerun"), (COMPILE, True, "pass")]
)
def test_a_blocked_job_takes_the_gate_of_the_job_that_it_needs(runs, line, on_base, gate):
    build = runs.failed(line)
    for upload in (job("skipped", **UPLOAD), job("failure", **UPLOAD), runs.failed(NO_ARTIFACT, EXIT_CODE, **UPLOAD)):
        judgement = judged([upload, build], [build] if on_base else GREEN)
        assert outcome(judgement, "upload") == ("blocked", gate)
        assert [[result.name for result in cause.blocked] for cause in judgement.causes] == [["upload"]]


@pytest.mark.parametrize(
    "lines",
    [
        [
            "2027-01-15T10:00:00.0000000Z ##[group]Run actions/download-artifact@v4",
            "2027-01-15T10:00:00.0000000Z ##[endgroup]",
            "2027-01-15T10:00:01.0000000Z Downloading single artifact",
            f"2027-01-15T10:00:02.0000000Z {NO_ARTIFACT}",
            "        Please ensure that your artifact is not expired.",
            "2027-01-15T10:00:03.0000000Z Post job cleanup.",
        ],
        ["##[error]Unable to find any artifacts for the associated workflow"],
        ["ls: cannot access 'dist/*.whl': No such file or directory", EXIT_CODE],
        ["ERROR: *.whl is not a valid wheel filename.", EXIT_CODE],
        ["ERROR: Invalid wheel filename (wrong number of parts): '*'", EXIT_CODE],
        ["FileNotFoundError: [Errno 2] No such file or directory: 'dist/demo-1.0-py3-none-any.whl'"],
    ],
)
def test_ways_to_lack_an_input(runs, lines):
    base = [job(), runs.failed("Downloading single artifact", "Uploaded", conclusion="success", **UPLOAD)]
    assert outcome(judged([runs.failed(COMPILE), runs.failed(*lines, **UPLOAD)], base), "upload") == ("blocked", "fail")


@pytest.mark.parametrize(
    "lines",
    [
        [IMPORT],
        [NO_ARTIFACT, IMPORT],
        ["FAILED tests/test_store.py::test_fetch - AssertionError: artifact not found"],
        ["ValueError: cannot repair demo.whl: libpng16.so.16 not found"],
        ["FileNotFoundError: [Errno 2] No such file or directory: 'artifacts/upload.toml'"],
    ],
)
def test_a_failure_of_its_own_is_not_blocked(runs, lines):
    build = runs.failed(COMPILE)
    judgement = judged([build, runs.failed(*lines, **UPLOAD)], [build, job(name="upload")])
    assert (outcome(judgement, "upload"), judgement.gate) == (("new", "fail"), "fail")


def test_a_time_out_is_its_own_failure(runs):
    build = runs.failed(COMPILE)
    upload = runs.failed(NO_ARTIFACT, conclusion="timed_out", **UPLOAD)
    assert judged([build, upload], [build, job(name="upload")]).gate == "fail"


@pytest.mark.parametrize("line", [EXIT_CODE, COMPILE])
def test_weak_evidence_folds_a_job_but_opens_the_gate_only_if_the_base_agrees(runs, line):
    head = [runs.failed(COMPILE), runs.failed(line, **UPLOAD)]
    assert outcome(judged(head, GREEN), "upload") == ("blocked", "fail")
    assert outcome(judged(head, [head[0], job(name="upload")]), "upload") == ("new", "fail")
    assert outcome(judged(head, head), "upload") == ("blocked", "pass")


@pytest.mark.parametrize("conclusion", ["success", "skipped", "cancelled"])
def test_a_need_that_did_not_fail_explains_nothing(runs, conclusion):
    assert outcome(judged([job(conclusion), runs.failed(NO_ARTIFACT, **UPLOAD)], GREEN), "upload") == ("new", "fail")
    assert result_of(judged([job(conclusion), job("skipped", **UPLOAD)]), "upload").verdict is None


def test_an_unknown_need_explains_nothing(runs):
    assert outcome(judged([runs.failed(NO_ARTIFACT, **UPLOAD)], GREEN), "upload") == ("new", "fail")


def test_a_need_that_recovered_does_not_pass_its_dependants(runs):
    build = [runs.failed(NETWORK), job(attempt=2)]
    assert judged([*build, runs.failed(NO_ARTIFACT, attempt=2, **UPLOAD)], GREEN).gate == "fail"
    assert outcome(judged([*build, job("skipped", **UPLOAD)], GREEN), "upload") == ("blocked", "rerun")
    assert judged([*build, job("skipped", **UPLOAD), job(attempt=2, **UPLOAD)], GREEN).gate == "pass"


def test_the_worst_of_several_needs_decides(runs):
    old = runs.failed(IMPORT, name="a-old")
    upload = job("skipped", "upload", needs=("a-old", "build"))
    result = result_of(judged([old, runs.failed(COMPILE), upload], [old, job()]), "upload")
    assert (result.gate, result.blocked_by) == ("fail", "build")
    assert result.reason == "Skipped. It needs build, which failed."


def test_a_long_chain_folds_under_its_first_job(runs):
    chain = [job("skipped", f"step {n}", needs=(f"step {n - 1}",)) for n in range(2000, 0, -1)]
    (cause,) = judged([*chain, runs.failed(COMPILE, name="step 0")]).causes
    assert len(cause.blocked) == 2000
    assert {result.blocked_by for result in cause.blocked} == {"step 0"}


def test_jobs_in_a_cycle_do_not_excuse_each_other(runs):
    names = {"a": "b", "b": "a", "self": "self"}
    head = [runs.failed(NO_ARTIFACT, name=name, needs=(need,)) for name, need in names.items()]
    judgement = judged(head, [job(name=name) for name in names])
    assert [result.verdict for result in judgement.jobs] == ["new"] * 3
