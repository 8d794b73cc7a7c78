"""Renders a comment with GitHub's Markdown, and takes the page apart."""

from html.parser import HTMLParser

import cmarkgfm


class Page(HTMLParser):
    def __init__(self, markdown: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.links: list[str] = []
        self.text = ""
        self.live_text = ""  # outside code, where GitHub looks for mentions and issue numbers
        self.visible_text = ""  # outside collapsed sections
        self.unclosed: list[str] = []
        # Raw HTML is let through, so that nothing depends on GitHub's sanitiser.
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=cmarkgfm.Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "a":
            self.links.append(dict(attrs)["href"])
        if tag not in ("br", "hr"):
            self.unclosed.append("collapsed" if tag == "details" and not attrs else tag)

    def handle_endtag(self, tag):
        if tag not in ("br", "hr"):
            assert self.unclosed.pop().replace("collapsed", "details") == tag

    def handle_comment(self, data):
        self.tags.add("comment")

    def handle_data(self, data):
        self.text += data
        self.live_text += " " if "code" in self.unclosed else data
        if self.unclosed.count("collapsed") <= ("summary" in self.unclosed):
            self.visible_text += data
