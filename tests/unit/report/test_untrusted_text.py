"""Whatever a record or a log holds stays inert in every report."""

import datetime
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unit.report.rendering import Page
from unit.triage.runs import Runs, cell, job, judged, run

from wheelkiln.report.json_report import dump_json, to_json
from wheelkiln.report.markdown import render_markdown
from wheelkiln.report.markup import code, link
from wheelkiln.report.terminal import print_judgement
from wheelkiln.report.text import inert_for_terminal
from wheelkiln.triage.known_flakes import KnownFlake

PIECES = [
    *("`", "``", "```", "`" * 90, "~~~", "\\", "\\|", "|", "\n", "\r\n", " ", "[", "]", "]: x", "(", ")", "*", "_"),
    *("<img src=x>", "</details>", "</code>", "<!--", "&#64;octocat", "~~gone~~", "\n# title", "\n> quote", "$x$"),
    *("[x](https://evil.example)", "![x](y)", "www.evil.example", "https://evil.example", "me@evil.example"),
    *("@octocat", "#123", "GH-123", ":tada:", "\x1b[31m", "\x1b]8;;x\x07", "\x9b2J", "\u202e", "\u2028", "\x00"),
    *("\n::error::x", "::stop-commands::x", "##[error]x", "[red]x[/red]", "https://me:hunter2secret@host.example/ "),
]
OWN_TAGS = {"h2", "p", "ul", "li", "strong", "em", "b", "code", "pre", "br", "hr", "sub", "details", "summary"}
OWN_TAGS |= {"blockquote", "table", "thead", "tbody", "tr", "th", "td", "a"}
URL = "https://ci.example/1"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return Runs(tmp_path_factory.mktemp("logs"))


def judgement_with(runs, text):
    """A run with every verdict, and this text in every field."""
    fields = {"step": text, "reproduce": text, "url": URL, "stand_ins": (text,)}
    old = runs.failed(f"KeyError: {text}", name=f"{text} old", **fields)
    head = run(
        old,
        runs.failed(f"ValueError: {text}", f"TypeError: {text}", name=text, axes={"os": text, text: text}, **fields),
        runs.failed("IndexError: wobbly", name=f"{text} flaky", **fields),
        job("skipped", f"{text} blocked", needs=(text,), url=text.replace("https:", "ftp:")),
        job("unavailable", f"{text} unavailable", reason=text, axes={"backend": text}),
        cell(f"{text} green", wheel=text, axes={"os": "linux"}),
        cell(f"{text} withheld", wheel=None, reason=text),
        commit=text,
    )
    base = run(old, job(name=text), commit=f"{text} base")
    flakes = [KnownFlake(text="wobbly", reason=text, expires=datetime.date.max)]
    return judged(head, base, [base, run(job(name=old.name), commit=f"{text} fix")], flakes)


def assert_inert_when_printed(output):
    assert all(line.isprintable() for line in output.split("\n"))
    assert not re.search(r"^\s*::|##\[", output, re.MULTILINE)
    assert "hunter2secret" not in output


def assert_inert_comment(runs, text):
    comment = render_markdown(judgement_with(runs, text), base_branch=text, notes=[text])
    page = Page(comment)
    assert page.tags <= OWN_TAGS
    assert page.unclosed == []
    assert set(page.links) == {URL}
    assert not re.search(r"[@#$<|]|GH-\d|:tada:|www\.", page.live_text)
    assert "Wheels: 1 made" in page.live_text
    assert_inert_when_printed(comment)


@pytest.mark.parametrize("text", PIECES, ids=ascii)
def test_every_report(runs, capsys, text):
    assert_inert_comment(runs, text)
    judgement = judgement_with(runs, text)
    print_judgement(judgement, base_branch=text, notes=[text])
    assert_inert_when_printed(capsys.readouterr().out)
    printed = dump_json(to_json(judgement))
    assert_inert_when_printed(printed)
    assert json.loads(printed) == to_json(judgement)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES[:-1]), min_size=2, max_size=6).map("".join))
def test_combinations_in_the_comment(runs, text):
    assert_inert_comment(runs, text)


@pytest.mark.parametrize("text", ["a `b` c", "`", "<b>&amp;</b>", "x | y", "C:\\dir\\", "std::vector<int>"])
def test_code_is_shown_as_written(text):
    assert Page(code(text)).text == f"{text}\n"


@pytest.mark.parametrize(
    "url",
    [
        "javascript:alert(1)",
        "//host.example",
        "https://me:pw@host.example/",
        "https://a.example/ x",
        "https://a.example/\n",
    ],
)
def test_an_odd_address_is_not_linked(url):
    assert link("job", url) == "job"


def test_an_address_cannot_leave_its_link():
    page = Page(link("job", 'https://ci.example/a)[x](y)"<b>|`'))
    assert (page.text, len(page.links)) == ("job\n", 1)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("aten::permute in größe.cpp", "aten::permute in größe.cpp"),
        ("\x1b[1;31mred\x1b[0m\tand\u202e on\nmore", "red and on more"),
        ("#\x00#[error]x", "## [error]x"),
        (" :\u200b:error::x", " :·:error::x"),
    ],
)
def test_inert_for_terminal(text, shown):
    assert inert_for_terminal(text) == shown
