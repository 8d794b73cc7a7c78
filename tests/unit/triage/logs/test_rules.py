import re
from pathlib import Path

import pytest
from repositories import ROOT

from wheelkiln.errors import InputError
from wheelkiln.triage.logs import find_failures, load_rules
from wheelkiln.triage.logs.rules import Rule

RULES = load_rules()


@pytest.mark.parametrize("rule", RULES.all, ids=lambda rule: rule.name)
def test_a_rule_wins_its_examples_and_no_counter_example(rule: Rule) -> None:
    assert {example: getattr(RULES.match(example), "name", None) for example in rule.examples} == dict.fromkeys(
        rule.examples, rule.name
    )
    assert [text for text in rule.counter_examples if rule.matches(text)] == []
    assert [pattern for pattern in rule.patterns if not any(re.search(pattern, e) for e in rule.examples)] == []


def test_rules_refer_only_to_rules_and_categories_that_exist() -> None:
    names = [rule.name for rule in RULES.all]
    known = {*names, *(rule.category for rule in RULES.all)}
    assert len(names) == len(set(names))
    assert {other for rule in RULES.all for other in (*rule.follows, *rule.overcomes)} <= known


def test_no_pattern_repeats_a_group_possessively() -> None:
    """Python before 3.11.5, such as Debian 12's, matches those wrongly. An atomic group does the same job."""
    files = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".py", ".toml")]
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert [path.name for path in files if possessive.search(path.read_text(encoding="utf-8"))] == []


def test_only_trouble_outside_the_change_is_transient() -> None:
    assert {rule.category for rule in RULES.all if rule.transient} == {"network", "disk", "memory", "runner"}


def test_a_projects_rule_comes_before_the_packaged_ones(tmp_path: Path) -> None:
    (tmp_path / "rules.toml").write_text(
        "[licence]\nwords = 'seats'\npattern = 'all seats are taken'\ncategory = 'licence'\ntransient = true\n"
        "hint = 'Wait.'\nexamples = ['all seats are taken']"
    )
    (tmp_path / "log").write_text("error: all seats are taken\n")
    (failure,) = find_failures(tmp_path / "log", load_rules(tmp_path / "rules.toml"))
    assert (failure.category, failure.transient, failure.hint) == ("licence", True, "Wait.")


def test_a_projects_rule_replaces_the_packaged_one_of_its_name(tmp_path: Path) -> None:
    (tmp_path / "rules.toml").write_text("[disk-full]\nwords = 'quota'\npattern = 'over quota'")
    rule = load_rules(tmp_path / "rules.toml").match("OSError: [Errno 28] No space left on device")
    assert rule is not None
    assert not rule.transient


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a]\nwords = 'x'", "a.pattern: is missing"),
        ("[a]\npattern = 'x'", "a.words: is missing"),
        ("[a]\nwords = 'x'\npattern = '('", "is not a regular expression"),
        ("[a]\nwords = 'x'\npatern = 'x'", "did you mean 'pattern'"),
        ("[a]\nwords = 'x'\npattern = 'x'\nlevel = 'wraper'", "did you mean 'wrapper'"),
        ("[a]\nwords = 'x'\npattern = 'x'\nexamples = ['y']", "does not match the pattern"),
        ("[a]\nwords = 'z'\npattern = 'x'\nexamples = ['x']", "has none of the rule's words"),
        ("[a]\nwords = 'x'\npattern = 'x'\ncounter-examples = ['x y']", "matches the rule"),
        ("a = 1", "must be a table"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_cause(tmp_path: Path, text: str, message: str) -> None:
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_rules(tmp_path / "rules.toml")
