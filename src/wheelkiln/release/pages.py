"""The pages that installers read: the simple repository API (PEP 503, 629, 658 and 714)."""

from collections import defaultdict
from collections.abc import Iterable
from html import escape
from urllib.parse import quote

from wheelkiln.release.catalog import Catalog, Entry


def simple_pages(catalog: Catalog) -> dict[str, str]:
    """Each page by its path, with a project's page before the page that links to it."""
    channels: defaultdict[str, defaultdict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in catalog.entries:
        channels[entry.channel][entry.project].append(entry)
    pages = {}
    for channel, projects in channels.items():
        for project, entries in projects.items():
            pages[f"{channel}/{project}/index.html"] = _page(f"{project} for {channel}", map(_file_link, entries))
        pages[f"{channel}/index.html"] = _page(channel, (_link(name, {"href": f"{name}/"}) for name in projects))
    return pages


def _file_link(entry: Entry) -> str:
    # Some static hosts read a bare + in a path as a space, so it is quoted.
    attributes = {"href": f"{entry.url or quote(entry.file)}#sha256={entry.sha256}"}
    if entry.requires_python:
        attributes["data-requires-python"] = entry.requires_python
    if entry.metadata_sha256:  # under its present name and its first one
        attributes["data-core-metadata"] = attributes["data-dist-info-metadata"] = f"sha256={entry.metadata_sha256}"
    return _link(entry.file, attributes)


def _link(text: str, attributes: dict[str, str]) -> str:
    written = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items())
    return f"<a {written}>{escape(text)}</a><br>"


def _page(title: str, links: Iterable[str]) -> str:
    head = f'<meta charset="utf-8"><meta name="pypi:repository-version" content="1.0"><title>{escape(title)}</title>'
    return "\n".join(["<!DOCTYPE html>", f'<html lang="en"><head>{head}</head><body>', *links, "</body></html>\n"])
