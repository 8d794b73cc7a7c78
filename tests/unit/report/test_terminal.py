import itertools

import pytest
from unit.triage.runs import COMPILE, Runs, cell, job, judged

from wheelkiln.report.terminal import print_judgement


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def show(judgement, **options):
        print_judgement(judgement, **options)
        return capsys.readouterr().out

    return show


def test_a_wide_matrix_fits_80_columns(tmp_path, printed):
    axes = itertools.product(("3.10", "3.14"), ("2.10", "2.11"), ("cpu", "cu126", "cu128", "cu130", "rocm7.1", "xpu"))
    jobs = [
        job("unavailable", f"py{python}-torch{torch}-{backend}-linux", proof="audited", reason="No such device. " * 12)
        for python, torch, backend in axes
    ]
    output = printed(judged(jobs))
    assert max(map(len, output.splitlines())) <= 80
    assert output.count("unavailable (audited)") == 24


def test_errors_and_commands_stay_on_one_line(tmp_path, printed):
    command = "wheelkiln build" + " --python 3.12" * 10
    failed = Runs(tmp_path).failed("compiling", COMPILE, reproduce=command, step="compile")
    lines = printed(judged([failed], [job()])).splitlines()
    assert {f"  {COMPILE}", f"  Reproduce: {command}", f"  Log: {failed.log}:2", "    build (compile step)"} <= {*lines}
    assert lines[-2].startswith("Can I merge?   No.")


def test_a_green_build_shows_its_wheel_and_stand_ins(printed):
    output = printed(judged([cell(wheel="demo.whl", stand_ins=("Wine stood in for Windows",))]), notes=["No base"])
    for expected in ("ran*", "demo.whl", "Wine stood in for Windows", "Note: No base", "1 job passed (gate: pass)"):
        assert expected in output
