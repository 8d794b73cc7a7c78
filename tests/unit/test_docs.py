"""The manual stays true to the code."""

import argparse
import ast
import importlib
import re
import shlex

import pytest
from repositories import ROOT

from wheelkiln.cli import _COMMANDS, _make_parser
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


def options_of(parser):
    for action in parser._actions:
        yield from (option for option in action.option_strings if option.startswith("--") and option != "--help")


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_and_option_is_described(command):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    parser = argparse.ArgumentParser()
    importlib.import_module(f"wheelkiln.cli.{command}").add_arguments(parser)
    assert f"`{command}" in (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [option for option in options_of(parser) if not re.search(rf"{option}(?![\w-])", manual)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_real_parser_takes_every_example_command(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
    for line in re.findall(r"^\s*wheelkiln ([^&|>\n]*)", blocks.replace("\\\n", ""), re.MULTILINE):
        arguments = shlex.split(line, comments=True)
        assert _make_parser(arguments[0]).parse_args(arguments).run


@pytest.mark.parametrize("script", sorted(ROOT.glob("benchmarks/*.py")), ids=lambda script: script.name)
def test_what_a_benchmark_imports_of_wheelkiln_exists(script):
    for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("wheelkiln"):
            module = importlib.import_module(node.module)
            assert [each.name for each in node.names if not hasattr(module, each.name)] == []
