"""What the front page offers for each torch and backend, and the commands that install it."""

import contextlib
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelkiln.matrix.axes import version_key
from wheelkiln.matrix.backends import Backend
from wheelkiln.release.catalog import Catalog, Entry
from wheelkiln.wheel.requirements import allowed_torch_versions

# Each tool's command, and its option that takes the place of PyPI.
INSTALLERS = {"pip": ("pip install", "--index-url"), "uv": ("uv pip install", "--default-index")}
_KEEP_TORCH = """torch==$(python -c "import importlib.metadata as m; print(m.version('torch'))")"""


@dataclass(frozen=True)
class Offer:
    """The newest release of one project in one channel."""

    wheels: tuple[Entry, ...]
    from_elsewhere: tuple[str, ...]  # its requirements, other than torch and the projects of this index
    from_this_index: tuple[str, ...]

    @property
    def first(self) -> Entry:
        return self.wheels[0]

    @property
    def torch(self) -> str:
        """Such as `2.10`, or `2.10 or newer`."""
        if not self.first.label.stable:
            return str(self.first.label.torch)
        # The commands check no requirement, so name the oldest torch that suits all of the wheels.
        oldest = [allowed[0] for each in self.wheels if (allowed := allowed_torch_versions(each.outline))]
        floor = max(oldest, key=version_key, default="1.0")
        return "of any version" if floor == "1.0" else f"{floor} or newer"

    def install_command(self, installer: str, index_url: str) -> str:
        """`--no-deps` keeps torch as it is. PyPI takes no local version, so nothing there can match the pin."""
        command, index_option = INSTALLERS[installer]
        channel, pin = f"{index_url}/{self.first.channel}/", f"{self.first.name_to_type}=={self.first.version}"
        return f"{command} --no-deps {index_option} {shlex.quote(channel)} {shlex.quote(pin)}"

    def requirements_command(self, installer: str) -> str | None:
        """Holds torch at the installed version, since one of the requirements may ask for another."""
        if not self.from_elsewhere:
            return None
        return f"{INSTALLERS[installer][0]} {shlex.join(self.from_elsewhere)} {_KEEP_TORCH}"


def list_offers(catalog: Catalog) -> list[Offer]:
    """By project, then with stable wheels and the newest torch first, then by backend."""
    folders: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in catalog.entries:
        folders[entry.folder].append(entry)
    projects = {entry.project for entry in catalog.entries}
    return sorted((_offer(entries, projects) for entries in folders.values()), key=_order)


def _offer(entries: list[Entry], projects: Collection[str]) -> Offer:
    newest = max((entry.version for entry in entries), key=_final_first)
    wheels = tuple(entry for entry in entries if entry.version == newest)
    needs = {str(each): canonicalize_name(each.name) for wheel in wheels for each in _requirements(wheel)}
    return Offer(
        wheels,
        from_elsewhere=tuple(text for text, name in needs.items() if name != "torch" and name not in projects),
        from_this_index=tuple(text for text, name in needs.items() if name in projects),
    )


def _requirements(entry: Entry) -> Iterator[Requirement]:
    """Those that need no extra."""
    for text in entry.requires:
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(text)
            if "extra" not in str(requirement.marker) and text.isprintable():
                yield requirement


def _final_first(version: Version) -> tuple[bool, Version]:
    return not version.is_prerelease, version


def _order(offer: Offer) -> tuple[object, ...]:
    label = offer.first.label
    newest_first = tuple(-number for number in version_key(label.torch or ""))
    backend = label.backend or ""
    return offer.first.project, not label.stable, newest_first, Backend(backend).family, version_key(backend)
