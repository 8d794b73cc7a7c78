"""Nothing of the change reaches the plan of the merge base."""

import pytest

from wheelkiln.flows.base.build import plan_on_base
from wheelkiln.matrix.selection import Selection


@pytest.fixture
def plan(tmp_path):
    head, base = tmp_path / "head", tmp_path / "base"

    def make(base_config, **selection):
        (base / "matrix").mkdir(parents=True)
        (base / "matrix" / "matrix.toml").write_text(f'torch = "2.10"\n{base_config}')
        return plan_on_base(Selection(project=head, **selection), head, base)

    return make


def test_a_cell_that_the_change_adds_is_not_planned(plan):
    assert [cell.python for cell in plan("python = 3.10", axes={"python": ("newest",)}).cells] == ["3.10"]


def test_absolute_paths_into_the_checkout_lead_to_the_bases_files(plan, tmp_path):
    result = plan(f'source = "{tmp_path}/head/native"\nsmoke = "{tmp_path}/head/smoke.py"')
    assert result.config.source == tmp_path / "base" / "native"
    assert [settings.smoke for settings in result.cells.values()] == [str(tmp_path / "base" / "smoke.py")]


def test_a_script_that_the_change_adds_is_not_run(plan, tmp_path):
    (settings,) = plan("", smoke=tmp_path / "head" / "added.py").cells.values()
    assert settings.smoke is None
