"""Runs a project's own pytest suite against the installed wheel."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from wheelkiln.errors import CommandError, CommandTimeoutError, InputError
from wheelkiln.pipeline.attempts import SuiteError
from wheelkiln.pipeline.smoke.outcomes import Outcomes, read_outcomes
from wheelkiln.pipeline.smoke.tree import Tree, take_modules_from_wheel
from wheelkiln.process import Log
from wheelkiln.toolchain.launcher import Interpreter

_TAKES_NO_VALUE = re.compile(r"-[qsvxl]+|--pyargs|--[\w-]+=.*|[^-].*|")


def check_test_paths(root: Path, arguments: Sequence[str]) -> None:
    """Refuse an argument that is surely a path and surely wrong. One after an option may be that option's value."""
    for before, argument in zip(("", *arguments), arguments, strict=False):
        if not _TAKES_NO_VALUE.fullmatch(before) or argument.startswith(("-", "@")):
            continue
        path = argument.partition("::")[0]
        if PureWindowsPath(path).anchor:
            raise InputError(f"`tests` names the absolute path {path}; give it from the config's folder, {root}")
        may_be_module = all(map(str.isidentifier, path.split("."))) and _may_name_modules(root, arguments)
        if not may_be_module and not (root / path).exists():
            raise InputError(f"`tests` names {root / path}, which does not exist; paths start at the config's folder")


def _may_name_modules(root: Path, arguments: Sequence[str]) -> bool:
    configs = [file for ending in ("ini", "toml", "cfg") for file in root.glob(f"*.{ending}") if file.is_file()]
    return "--pyargs" in arguments or any(b"--pyargs" in file.read_bytes() for file in configs)


@dataclass(frozen=True, kw_only=True)
class SuiteRun:
    arguments: Sequence[str]
    timeout: int
    tree: Tree
    top_level: Sequence[str]  # the names that must come from the wheel
    site_packages: Path
    python: Interpreter
    work: Path
    preload: Sequence[Path] = ()
    device: str | None = None

    def run(self, variables: Mapping[str, str], log: Log) -> Outcomes:
        """Run the suite in a process of its own. Raises SuiteError unless it passes."""
        events = self.work / "outcomes.jsonl"
        events.touch()
        command = ["-B", self.python.spell(self._install(events)), *self.arguments]
        ending = None
        try:
            replace(self.python, cwd=self.tree.cwd).run(command, log, variables, self.timeout)
        except CommandError as error:
            ending = error
        outcomes = read_outcomes(events, str(ending) if ending else None, self._folders(), self.top_level)
        suite = outcomes.suite
        log.note(f"the suite: {suite.counts}")
        if suite.problem and not outcomes.is_problem_logged:
            log.error(suite.problem)
        if suite.failed or suite.problem:
            raise SuiteError(suite, timed_out=isinstance(ending, CommandTimeoutError))
        return outcomes

    def _install(self, events: Path) -> Path:
        """Put the finder and the plugin into the environment, and give the plugin's file."""
        tree, site, spell = self.tree, self.site_packages, self.python.spell
        take_modules_from_wheel(tree, self.top_level, site)
        order = {
            "top": spell(tree.top),
            "top_level": list(self.top_level),
            "roots": sorted(map(spell, tree.roots)),
            "tests": {name: spell(folder) for name, folder in tree.tests.items()},
            "holders": sorted(tree.holders),
            "neighbours": {name: (spell(path), is_product) for name, (path, is_product) in tree.neighbours.items()},
            "preload": list(map(spell, self.preload)),
            "device": self.device,
            "events": spell(events),
        }
        (site / "_wheelkiln_finder.json").write_text(json.dumps(order), encoding="utf-8")
        shutil.copyfile(Path(__file__).with_name("finder.py"), site / "_wheelkiln_finder.py")
        (site / "wheelkiln.pth").write_text("import _wheelkiln_finder; _wheelkiln_finder.start()\n", encoding="utf-8")
        return shutil.copyfile(Path(__file__).with_name("plugin.py"), site / "_wheelkiln_plugin.py")

    def _folders(self) -> dict[str, str]:
        """What to call this attempt's folders, as they are written and as `repr` writes them."""
        inside_top = self.python.spell(self.tree.top / "x")[:-1]
        names = {self.python.spell(self.site_packages): "/site-packages", inside_top: ""}
        names[self.python.spell(self.work)] = "/work"
        return {form: name for folder, name in names.items() for form in (folder, repr(folder)[1:-1])}
