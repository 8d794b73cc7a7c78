"""The manual stays true to the code."""

import re

import pytest
from repositories import ROOT

from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.matrix.settings import SETTING_KEYS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIG_PAGE = (ROOT / "docs" / "config.md").read_text(encoding="utf-8")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_every_setting_is_described():
    assert [key for key in SETTING_KEYS if f"`{key}`" not in CONFIG_PAGE] == []


def test_the_example_configs_give_their_cells(tmp_path):
    counts = []
    for example in re.findall(r"```toml\n(.*?)```", CONFIG_PAGE, re.DOTALL):
        (tmp_path / "kiln.toml").write_text(example)
        counts.append(len(make_plan(Selection(project=tmp_path, config=tmp_path / "kiln.toml")).cells))
    assert counts == [12, 1]
