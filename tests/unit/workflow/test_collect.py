import json
import shutil
import zipfile

import pytest
from unit.workflow.uploads import COMPILE_ERROR, CONFIG, NETWORK_ERROR, WorkflowRun, cells_of, wheel_of

from wheelkiln.cli import main
from wheelkiln.record import read_record
from wheelkiln.report.json_report import nothing_built_as_json

CPU, CUDA = cells_of("cpu"), cells_of("cu128")


@pytest.fixture
def run(tmp_path, capsys):
    """The cpu job has passed."""
    run = WorkflowRun(tmp_path, capsys, CONFIG + '[profile.pr]\nbackend = ["cpu"]\n')
    run.build("cpu")
    return run


def base_with(tmp_path, capsys, *errors):
    trunk = WorkflowRun(tmp_path / "trunk", capsys, CONFIG + "# trunk\n")
    trunk.build("cpu")
    trunk.build("cu128", *errors)
    return trunk.collect().out / "run.json"


def test_green_jobs_give_one_record_with_its_wheels_and_logs(run):
    run.build("cu128")
    result = run.collect()
    shutil.rmtree(run.results)

    assert (result.status, result.gate, result.wheels) == (0, "pass", [wheel_of("cpu"), wheel_of("cu128")])
    record = read_record(run.out / "run.json")
    assert (record.commit, record.partial, record.planned) == (run.commit, False, (*CPU, *CUDA))
    assert record.committed_at.isoformat() == run.project.git("show", "-s", "--format=%cI").replace("Z", "+00:00")
    assert [job.log.read_text() for job in record.jobs] == ["ran\n"] * 4
    assert result.judgement["release"]["ready"]


def test_a_narrower_profile_is_partial(run):
    result = run.collect("--profile", "pr")
    assert (result.gate, result.record["partial"]) == ("pass", True)


@pytest.fixture
def skipping_cuda(tmp_path, capsys):
    """The options that name an index with the cu128 wheel."""
    info = "demo-1.0+cu128.torch2.10.dist-info"
    with zipfile.ZipFile(tmp_path / wheel_of("cu128"), "w") as wheel:
        metadata = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0+cu128.torch2.10\nRequires-Dist: torch==2.10.*\n"
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-manylinux_2_28_x86_64\n")
        wheel.writestr(f"{info}/RECORD", "")
    assert main(["index", str(tmp_path), f"--out={tmp_path / 'index'}"]) == 0
    capsys.readouterr()
    return "--skip-published", str(tmp_path / "index"), "--distribution", "demo==1.0"


def test_what_an_index_has_is_not_missing(run, skipping_cuda):
    result = run.collect(*skipping_cuda)
    assert (result.gate, result.record["planned"], result.record["partial"]) == ("pass", CPU, True)


def test_nothing_left_to_build_passes_with_a_warning(run, skipping_cuda, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    result = run.collect("--backend=cu128", *skipping_cuda)
    assert (result.status, result.gate, result.wheels) == (0, "pass", [])
    assert "::warning title=Nothing to build::" in result.errors
    assert "raise the version" in result.summary

    release = ["release", str(run.out / "run.json"), f"--project={run.project.path}", "--backend=cu128"]
    assert (main(release), main([*release, *skipping_cuda])) == (1, 0)


def test_one_dirty_record_makes_the_run_dirty(run):
    run.build("cu128", dirty=True)
    assert run.collect().record["dirty"]


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_job_that_left_no_results_is_named(run, interrupted):
    if interrupted:
        run.build("cu128", jobs=[])
    result = run.collect()

    assert (result.status, result.gate, result.wheels) == (1, "rerun", [wheel_of("cpu")])
    assert "1 build job left no record, or an unfinished one: `py3-torch2.10-cu128-linux`" in result.summary
    assert [job["name"] for job in result.judgement["matrix"] if job["conclusion"] == "missing"] == CUDA


def test_no_results_at_all_fail(run):
    shutil.rmtree(run.results)
    run.results.mkdir()
    result = run.collect()
    assert (result.status, result.gate) == (1, "fail")


def test_a_mistyped_folder_is_refused_and_costs_no_wheel(run):
    wheels = run.collect().wheels
    run.results = run.results.with_name("reslts")
    result = run.collect()
    assert wheels
    assert (result.status, result.wheels, "reslts is not a folder" in result.errors) == (2, wheels, True)


def test_the_document_has_the_same_keys_when_nothing_was_built(run):
    assert run.collect().judgement.keys() == nothing_built_as_json("").keys()


def test_a_rerun_adds_attempts_in_the_order_of_their_numbers(run):
    run.build("cu128", NETWORK_ERROR, attempt=2)
    run.build("cu128", attempt=10)
    result = run.collect()

    assert result.history(CUDA[0]) == [(1, "failure"), (2, "success")]
    assert (result.status, result.verdicts) == (0, {CUDA[0]: "flaky"})
    assert (run.out / wheel_of("cu128")).read_bytes() == run.wheel("cu128", 10)
    assert NETWORK_ERROR in (run.out / "logs" / f"{CUDA[0]}.1.txt").read_text()


def test_a_failure_that_repeats_on_a_rerun_is_no_flake(run):
    run.build("cu128", NETWORK_ERROR)
    assert run.collect().gate == "rerun"
    run.build("cu128", NETWORK_ERROR, attempt=2)
    assert run.collect().gate == "fail"


def test_a_rerun_that_fails_takes_the_earlier_wheel_back(run):
    run.build("cu128")
    assert len(run.collect().wheels) == 2
    run.build("cu128", None, COMPILE_ERROR, attempt=2)
    result = run.collect()

    assert (result.gate, result.wheels) == ("fail", [wheel_of("cpu")])
    assert not any(job.get("wheel") for job in result.record["jobs"] if job["name"] in CUDA)


def test_a_rerun_that_was_stopped_does_not_clear_a_failure(run):
    run.build("cu128", COMPILE_ERROR)
    run.build("cu128", attempt=2, jobs=[])
    assert run.collect().gate == "fail"


def edit(folder, **changes):
    record = json.loads((folder / "run.json").read_text())
    record["jobs"][0] |= changes
    (folder / "run.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "run.json").write_text("{"), "not valid JSON"),
        (lambda folder: (folder / "run.json").unlink(), "cannot read"),
        (lambda folder: shutil.rmtree(folder / "logs"), "is not a file"),
        (lambda folder: (folder / wheel_of("cu128")).unlink(), "was not uploaded with it"),
        (lambda folder: (folder / wheel_of("cu128")).write_text("other"), "is not the file that was proven"),
        (lambda folder: edit(folder, wheel=f"../1/{wheel_of('cu128')}"), "was not uploaded with it"),
        (lambda folder: edit(folder, name=CPU[0]), "which the plan does not give to this job"),
    ],
)
def test_a_damaged_upload_proves_nothing_even_after_a_pass(run, damage, message):
    run.build("cu128")
    damage(run.build("cu128", attempt=2))
    result = run.collect()

    assert (result.status, result.gate, result.wheels) == (1, "rerun", [wheel_of("cpu")])
    assert message in result.last(CUDA[0])["reason"]


@pytest.mark.parametrize("commit", ["f" * 40, None])
def test_a_record_of_another_commit_proves_nothing(run, commit):
    run.build("cu128", commit=commit)
    result = run.collect()

    assert (result.gate, result.wheels) == ("rerun", [wheel_of("cpu")])
    assert f"not {run.commit[:7]}" in result.summary


@pytest.mark.parametrize("conclusion", ["skipped", "cancelled", "pending", "unavailable", "neutral"])
def test_only_a_success_is_green(run, conclusion):
    edit(run.build("cu128"), conclusion=conclusion)
    result = run.collect()
    assert (result.status, result.wheels) == (1, [wheel_of("cpu")])


def test_an_optional_cell_may_be_unavailable(tmp_path, capsys):
    run = WorkflowRun(tmp_path, capsys, CONFIG + 'override = { match = { backend = "cuda" }, optional = true }\n')
    run.build("cpu")
    edit(run.build("cu128"), conclusion="unavailable", wheel=None)
    result = run.collect()
    assert (result.status, len(result.wheels)) == (0, 2)


def test_a_failure_without_a_base_says_why_there_is_none(run):
    run.build("cu128", COMPILE_ERROR)
    result = run.collect()

    assert (result.status, result.verdicts) == (1, {CUDA[0]: "unclassified"})
    assert "is not set" in result.summary


def test_broken_trunk_passes_the_gate_without_a_wheel(run, tmp_path, capsys):
    run.build("cu128", COMPILE_ERROR)
    result = run.collect("--base", base_with(tmp_path, capsys, COMPILE_ERROR))

    assert (result.status, result.verdicts, result.wheels) == (0, {CUDA[0]: "broken_trunk"}, [wheel_of("cpu")])
    (failed,) = [job for job in read_record(run.out / "base" / "run.json").jobs if job.conclusion == "failure"]
    assert COMPILE_ERROR in failed.log.read_text()


def test_the_history_is_used(run, tmp_path, capsys):
    run.build("cu128", COMPILE_ERROR)
    base = base_with(tmp_path, capsys, COMPILE_ERROR)
    later = base_with(tmp_path / "later", capsys)
    dated = json.loads(later.read_text()) | {"commit": "e" * 40, "committed_at": "2100-01-01T00:00:00Z"}
    later.write_text(json.dumps(dated))

    assert "Trunk fixed it in eeeeeee" in run.collect("--base", base, "--history", later).summary


def test_a_commit_is_not_its_own_base(run, tmp_path):
    run.build("cu128", COMPILE_ERROR)
    shutil.copytree(run.collect().out, tmp_path / "own")
    result = run.collect("--base", tmp_path / "own" / "run.json")

    assert (result.gate, result.verdicts) == ("fail", {CUDA[0]: "unclassified"})
    assert not (run.out / "base" / "run.json").exists()


def test_a_base_cannot_place_its_logs_outside_the_folder(run, tmp_path):
    (tmp_path / "log.txt").write_text("")
    jobs = [{"name": "../../x", "conclusion": "success", "attempt": 1, "log": "log.txt"}] * 2
    (tmp_path / "base.json").write_text(json.dumps({"commit": "f" * 40, "jobs": jobs}))
    run.collect("--base", tmp_path / "base.json")

    logs = {job.log for job in read_record(run.out / "base" / "run.json").jobs}
    assert [log.parent for log in logs] == [run.out / "base" / "logs"] * 2


def test_an_input_inside_the_output_is_refused_and_kept(run):
    run.collect()
    result = run.collect("--base", run.out / "run.json")

    assert result.status == 2
    assert "choose another --out" in result.errors
    assert result.record["jobs"]


def test_under_actions_it_writes_the_step_summary_and_annotations(run, tmp_path, monkeypatch):
    (tmp_path / "step.md").write_text("Earlier\n")
    variables = {"ACTIONS": "true", "STEP_SUMMARY": tmp_path / "step.md", "RUN_ID": 5, "REPOSITORY": "octo/demo"}
    for name, value in (variables | {"SERVER_URL": "https://hub.example.invalid"}).items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    run.build("cu128", COMPILE_ERROR)
    result = run.collect()

    assert (tmp_path / "step.md").read_text(encoding="utf-8") == f"Earlier\n{result.summary}"
    assert result.errors.startswith(f"::error title=Unclassified%3A {CUDA[0]},file=ops.cpp,line=12::")
    assert result.record["url"] == "https://hub.example.invalid/octo/demo/actions/runs/5"


@pytest.mark.parametrize("place", [0, 2])
def test_two_entries_of_one_attempt_are_no_rerun(run, place):
    file = run.build("cu128") / "run.json"
    record = json.loads(file.read_text())
    record["jobs"].insert(place, {"name": CUDA[0], "conclusion": "failure", "log": f"logs/{CUDA[0]}.txt"})
    file.write_text(json.dumps({**record, "jobs": [{**job, "attempt": 1} for job in record["jobs"]]}))

    result = run.collect()

    assert (result.gate, result.wheels) == ("fail", [wheel_of("cpu")])


@pytest.mark.parametrize(
    "claim",
    [
        {"conclusion": "unavailable", "optional": True},
        {"proof": "audited", "release_proof": "audited"},
        {"proof": None},
    ],
)
def test_a_record_cannot_grant_itself_an_allowance(run, claim):
    edit(run.build("cu128"), **claim)
    result = run.collect()
    assert (result.gate, result.wheels, result.judgement["release"]["ready"]) == ("fail", [wheel_of("cpu")], False)


def test_a_failure_on_a_gpu_stands_though_the_config_names_no_such_runner(run):
    run.build("cu128")
    run.gpu(COMPILE_ERROR)
    assert run.collect().gate == "fail"


def test_triage_takes_no_run_of_the_same_commit_for_the_base(run, capsys):
    record = str(run.build("cu128", COMPILE_ERROR) / "run.json")
    assert main(["triage", record, "--base", record]) == 1
    assert "cannot vouch for itself" in " ".join(capsys.readouterr().out.split())
