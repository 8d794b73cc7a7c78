"""The manual stays true to the code."""

import argparse
import ast
import importlib
import json
import re
import shlex
import tomllib

import pytest
from repositories import ROOT

from wheelkiln.cli import _COMMANDS, _make_parser
from wheelkiln.matrix.config import SCHEMA_FILE
from wheelkiln.matrix.plan import make_plan
from wheelkiln.matrix.selection import Selection
from wheelkiln.matrix.settings import AUDIT_CHECKS, SETTING_KEYS

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
CONFIG_PAGE, COMMANDS_PAGE, AUDIT_PAGE = (
    (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8") for name in ("config", "commands", "audit")
)
CONFIG_EXAMPLES = re.findall(r"```toml\n(.*?)```", CONFIG_PAGE, re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if f"]({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_every_setting_is_described():
    assert [key for key in SETTING_KEYS if f"`{key}`" not in CONFIG_PAGE] == []


def test_every_key_has_an_example():
    """test_schema.py gives each example to the real reader."""
    keys = {*SETTING_KEYS, *json.loads(SCHEMA_FILE.read_text(encoding="utf-8"))["properties"]}
    assert keys == {key for example in CONFIG_EXAMPLES for key in tomllib.loads(example)}


def test_every_audit_check_has_a_section():
    assert sorted(re.findall(r"^### `(.*)`\n\n\w", AUDIT_PAGE, re.MULTILINE)) == sorted(AUDIT_CHECKS)


def test_the_example_configs_give_their_cells(tmp_path):
    counts = []
    for example in (each for each in CONFIG_EXAMPLES if "torch" in tomllib.loads(each)):
        (tmp_path / "kiln.toml").write_text(example)
        counts.append(len(make_plan(Selection(project=tmp_path, config=tmp_path / "kiln.toml")).cells))
    assert counts == [12, 1]


def usage_of(command):
    """The first block of the command's section, with the shared groups of options written out."""
    usage = re.search(rf"^## `{command}`\n\n```text\nwheelkiln {command} (.*?)```", COMMANDS_PAGE, re.M | re.S)[1]
    for group, options in re.findall(r"`([A-Z]+)` .*:\n\n```text\n([^`]*)```", COMMANDS_PAGE):
        usage = usage.replace(f"[{group}]", options)
    return usage


def test_the_commands_are_those_of_the_parser():
    assert sorted(re.findall(r"^## `(.*)`", COMMANDS_PAGE, re.MULTILINE)) == sorted(_COMMANDS)


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_and_option_is_described(command):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"wheelkiln.cli.{command}").add_arguments(parser)
    usage = usage_of(command)
    options = {option for action in parser._actions for option in action.option_strings}
    assert set(re.findall(r"--[\w-]+", usage)) == options
    for action in parser._actions:
        if action.choices:
            assert " ".join([*action.option_strings, "|".join(action.choices)]) + "]" in usage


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
