"""Puts untrusted text into GitHub's Markdown.

Escaping is not enough there: GitHub finds mentions, issue numbers and addresses in the rendered text.
It leaves code alone, so whatever is not a plain word goes into a code span.
"""

import html
import re
from collections.abc import Sequence
from urllib.parse import quote

from wheelkiln.report.text import safe
from wheelkiln.triage.logs import mask_secrets

_TOKEN = re.compile(r"`[^`]+`[,.;:]?(?!\S)|\S+")
_PLAIN_WORD = re.compile(r"(?!.*(?:www\.|gh-\d))\(?[a-z0-9][a-z0-9'+.-]*\)?[,.;:?]?", re.IGNORECASE | re.ASCII)
_WEB_ADDRESS = re.compile(r"https?://[a-z0-9.-]+(?::\d+)?(?:[/?#][!-~]*)?", re.IGNORECASE | re.ASCII)
_LONGEST_ADDRESS = 500
_LONG_BACKTICK_RUN = re.compile(r"`{9,}")  # parsers give up on very long delimiters


def code(text: str, limit: int = 200) -> str:
    shown = _LONG_BACKTICK_RUN.sub("`…`", safe(text, limit)).strip() or "?"
    delimiter = _delimiter(shown, shortest=1)
    padding = " " if len(delimiter) > 1 else ""
    return f"{delimiter}{padding}{shown}{padding}{delimiter}"


def prose(text: str, limit: int = 500) -> str:
    """Render a sentence with untrusted parts. It must not start a line, where `1.` would open a list."""
    return " ".join(_word(token, limit) for token in _TOKEN.findall(safe(text, limit)))


def table_cell(markdown: str) -> str:
    """Replace the pipes in a table's cell, which would end it even inside a code span."""
    return markdown.replace("|", "\N{BROKEN BAR}")


def code_block(lines: Sequence[str], language: str = "text", limit: int = 200) -> str:
    body = _LONG_BACKTICK_RUN.sub("`…`", "\n".join(safe(line, limit) for line in lines))
    fence = _delimiter(body, shortest=3)
    return f"{fence}{language}\n{body}\n{fence}"


def html_code(text: str, limit: int = 200) -> str:
    """Render code for the summary of `details`, where Markdown is not read."""
    return f"<code>{html.escape(safe(text, limit))}</code>"


def link(label: str, url: str | None) -> str:
    """Link a label, which is Markdown, if the address is a plain web address without credentials."""
    if not url or len(url) > _LONGEST_ADDRESS or not _WEB_ADDRESS.fullmatch(url) or mask_secrets(url) != url:
        return label
    return f"[{label}]({quote(url, safe=':/?#=&%+,;~')})"


def details(summary: str, body: str, *, is_open: bool = False) -> str:
    """Fold a body under a summary. That is HTML, so what is untrusted in it goes through `html_code`."""
    return f"<details{' open' if is_open else ''}><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _word(token: str, limit: int) -> str:
    if _PLAIN_WORD.fullmatch(token):
        return token
    word, punctuation = (token[:-1], token[-1]) if len(token) > 1 and token[-1] in ",.;:" else (token, "")
    is_quoted = len(word) > 2 and word[0] == word[-1] == "`"
    return code(word[1:-1] if is_quoted else word, limit) + punctuation


def _delimiter(text: str, *, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall(r"`+", text))])
