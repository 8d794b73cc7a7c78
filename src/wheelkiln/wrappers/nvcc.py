"""Runs nvcc's stages itself: side by side, and each only if the cache does not have its output."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wheelkiln.wrappers.locks import job_slot, working_on
from wheelkiln.wrappers.lookups import recall
from wheelkiln.wrappers.nvcc_plan import FOLDER, Plan, Stage, UnusualCallError, plan_of
from wheelkiln.wrappers.preprocess import CompilerError, Preprocessed, preprocess
from wheelkiln.wrappers.settings import BUILD, CACHE, Settings
from wheelkiln.wrappers.store import drop, fetch, keep

_MESSAGES, _TEXT = "messages", "text"
_UNUSED = (".cudafe1.c", ".cudafe1.gpu", ".fatbin")
# Debug information and code for link-time optimization count the lines of Python's headers too, and a warning there
# may be an error.
_SEES_EVERY_HEADER = re.compile(r"-g(?!0|encode).*|-generate-line-info|-o?lto|--promote_warnings|--diag_error.*")
_MARKER_IN_STRING = re.compile(rb'R"(?<![A-KM-TV-Za-tv-z0-79_]R")([^\s()\\"]{0,16})\((?s:(?!\)\1").)*?\n# \d+ "')
_ID_WITH_PROCESS = re.compile(rb"(_[0-9a-f]{8}_\d+_\w+)_[0-9a-f]{8}_\d+")


class _Pass(NamedTuple):
    text_key: str  # under which the store has its whole text, until the stages have ended
    digest: str  # of what decides its stage's output
    depends_on: str | None  # what ties its device code to one Python
    files: list[str]
    messages: str


def compile_in_stages(settings: Settings, command: Sequence[str]) -> int | None:
    """Do what an nvcc command would, and give its exit status. None if only nvcc itself can."""
    try:
        plan = plan_of(settings, command)
        with tempfile.TemporaryDirectory(dir=f"{settings.build}/engine/tmp") as folder:
            return _Compilation(settings, plan, Path(folder)).run()
    except OSError as error:  # such as a full disk
        print(f"nvcc fatal   : {error.strerror}: {error.filename or command[-1]}", file=sys.stderr)
        return 1
    except UnusualCallError as error:
        if str(error) and {"-c", "-dc", "--compile", "--device-c"} & set(command) and "/CMakeFiles/" not in os.getcwd():
            print(f"[wheelkiln] note: this call of nvcc runs on one core, and is not cached: {error}", file=sys.stderr)
        return None


class _Compilation:
    def __init__(self, settings: Settings, plan: Plan, folder: Path) -> None:
        self._settings, self._plan, self._folder = settings, plan, folder
        self._source = next(iter(plan.passes.values()))[-1]
        self._passes: dict[str, _Pass] = {}
        self._makers: dict[str, Future[str]] = {}  # of each file between stages
        self._failed: set[int] = set()
        options = [*plan.host, *(word for stage in plan.stages if stage.program == "cicc" for word in stage.arguments)]
        self._debugging = next(filter(_SEES_EVERY_HEADER.fullmatch, options), None)

    def run(self) -> int:
        try:
            status = self._take_all()
        except Exception:  # but a call that is stopped leaves its texts, for the next attempt
            self._drop_texts()
            raise
        self._drop_texts()
        if status:
            return status
        if reason := next((each.depends_on for each in self._passes.values() if each.depends_on), None):
            self._say(f"[wheelkiln] note: each Python compiles the device code of {self._source} anew: {reason}\n")
        self._write_dependencies()
        return self._compile_host()

    def _drop_texts(self) -> None:
        for each in self._passes.values():
            drop(self._settings, each.text_key)

    def _take_all(self) -> int:
        """Give each pass and stage a thread, and report as if they had run in turn."""
        plan = self._plan
        self._say(plan.messages)
        with ThreadPoolExecutor(len(plan.passes) + len(plan.stages)) as threads:
            futures: list[Future[str]] = []

            def start(action: Callable[[], str], inputs: Sequence[str], outputs: Sequence[str]) -> None:
                futures.append(threads.submit(self._after, inputs, len(futures), action))
                self._makers |= dict.fromkeys(outputs, futures[-1])

            for name in plan.passes:
                start(partial(self._take_pass, name), [], [name])
            for stage in plan.stages:
                start(partial(self._take_stage, stage, len(futures)), stage.inputs, stage.outputs)
            try:
                for future in futures:
                    self._say(future.result())
            except CompilerError as error:
                self._say(error.messages)
                return error.status if error.status > 0 else 128 - error.status
        return 0

    def _after(self, inputs: Sequence[str], number: int, action: Callable[[], str]) -> str:
        try:
            for name in inputs:
                self._makers[name].result()
            return action()
        except BaseException:
            self._failed.add(number)
            raise

    def _take_pass(self, name: str) -> str:
        known = recall(self._settings, self._pass_command(name), self._debugging)
        self._passes[name] = _Pass(*known) if known else self._preprocess(name)
        return self._passes[name].messages

    def _pass_command(self, name: str) -> list[str]:
        return [*self._plan.passes[name], "-fno-working-directory"]

    def _preprocess(self, name: str) -> _Pass:
        """Make a pass's file."""
        from wheelkiln.wrappers import device_code  # whose patterns take time to compile

        is_device = any(stage.program == "cicc" and name in stage.inputs for stage in self._plan.stages)

        def summarize(source: Preprocessed) -> _Pass:
            if _MARKER_IN_STRING.search(source.text):
                raise UnusualCallError("a raw string in it has a line marker")
            text, digest, depends_on = source.text[1:], hashlib.sha256(source.text).hexdigest(), None
            (self._folder / name).write_bytes(text)
            keep(self._settings, text_key := self._settings.key(_TEXT, digest), {_TEXT: text}, compress=False)
            try:
                if is_device:
                    digest = device_code.digest_without_python(source.text, self._settings, self._debugging)
            except device_code.DependsOnPythonError as error:
                depends_on = str(error)
            files = [self._settings.portable(path) for path in source.files if os.path.isfile(path)]
            return _Pass(text_key, digest, depends_on, files, self._settings.portable(source.messages))

        variables = {**self._plan.variables, "CCACHE_DISABLE": "1"}
        summary: _Pass = preprocess(self._settings, self._pass_command(name), summarize, variables, self._debugging)
        return summary

    def _take_stage(self, stage: Stage, number: int) -> str:
        if stage.program == "fatbinary":  # whose output is large and quickly made
            return self._run(stage, number, None)
        inputs = [self._passes[name].digest if name in self._passes else self._digest(name) for name in stage.inputs]
        key = self._settings.key(stage.program, list(map(self._settings.portable, stage.arguments)), inputs)
        with working_on(self._settings, key) if self._settings.reuse else contextlib.nullcontext():
            if files := fetch(self._settings, key):
                for name in self._kept(stage):
                    (self._folder / name).write_bytes(files[name])
                self._log_call("stage_hit")
                return os.fsdecode(files[_MESSAGES])
            are_unchanged = all(map(self._provide, stage.inputs))
            return self._run(stage, number, key if are_unchanged else None)

    def _provide(self, name: str) -> bool:
        """Make the file of a pass that was only recalled. False if a header has changed since."""
        if (file := self._folder / name).exists():
            return True
        if files := fetch(self._settings, self._passes[name].text_key):
            file.write_bytes(files[_TEXT])
            return True
        return self._preprocess(name).digest == self._passes[name].digest

    def _run(self, stage: Stage, number: int, key: str | None) -> str:
        """Run a stage, and keep its output under `key`. Give what it printed."""
        with job_slot(self._settings):
            if min(self._failed, default=number) < number:
                return ""  # which nobody reads, since the earlier failure ends the report
            output = subprocess.PIPE
            command = [stage.program, *map(self._settings.portable, stage.arguments)]
            variables = {**self._plan.variables, "PWD": "/proc/self/cwd"}  # which debug information names
            done = subprocess.run(command, cwd=self._folder, env=variables, stdout=output, stderr=subprocess.STDOUT)
            messages = os.fsdecode(done.stdout)
            if done.returncode < 0:  # in nvcc's words, which triage knows
                messages += f"nvcc error   : '{stage.program}' died due to signal {-done.returncode}\n"
            if done.returncode:
                raise CompilerError(done.returncode, messages)
            if stage.program == "cudafe++" and "--device-c" not in stage.arguments:
                _drop_process_id([self._folder / name for name in self._kept(stage)])
            files = {name: (self._folder / name).read_bytes() for name in self._kept(stage)} if key else {}
            if key and keep(self._settings, key, {**files, _MESSAGES: done.stdout}):
                self._log_call("stage_miss")
        return messages

    def _compile_host(self) -> int:
        """Compile the object through ccache, from a folder that is named after its contents, for ccache to match."""
        used = [name for stage in self._plan.stages for name in self._kept(stage) if name.endswith((".c", ".cpp"))]
        key = self._settings.key([(name, self._digest(name)) for name in used])
        folder = self._folder.with_name(key[:32])
        with working_on(self._settings, self._settings.key(str(folder))):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for name in used:
                (self._folder / name).rename(folder / name)
            command = [word.replace(FOLDER, f"{folder}/") for word in self._plan.host]
            done = subprocess.run(command, env=self._plan.variables, stderr=subprocess.PIPE)
            shutil.rmtree(folder)
        self._say(os.fsdecode(done.stderr))
        return done.returncode if done.returncode >= 0 else 128 - done.returncode

    def _write_dependencies(self) -> None:
        if self._plan.dependencies:
            file, target = self._plan.dependencies
            paths = dict.fromkeys(self._real(path) for each in self._passes.values() for path in each.files)
            escaped = [re.sub(r"[ #]", r"\\\g<0>", path).replace("$", "$$") for path in paths]
            Path(file).write_bytes(os.fsencode(" \\\n    ".join([f"{target} :", *escaped]) + "\n"))

    def _say(self, messages: str) -> None:
        """Print a stage's messages, with paths that exist."""
        real = re.sub(rf"(?<![\w./-])(?:{BUILD}|{CACHE})/\w+/", lambda start: self._real(start[0]), messages)
        source = os.path.join(self._settings.build, "source", "")
        sys.stderr.buffer.write(
            os.fsencode(real.replace(source, os.path.join(os.path.relpath(source), "").removeprefix("./")))
        )
        sys.stderr.flush()

    def _real(self, path: str) -> str:
        for name, folder in ((BUILD, self._settings.build), (CACHE, self._settings.cache)):
            if path.startswith(f"{name}/") and os.path.exists(real := folder + path.removeprefix(name)):
                return real
        return path

    def _digest(self, name: str) -> str:
        with (self._folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _kept(self, stage: Stage) -> list[str]:
        return [name for name in stage.outputs if not name.endswith(_UNUSED)]

    def _log_call(self, counter: str) -> None:
        with open(os.environ.get("CCACHE_STATSLOG", os.devnull), "ab", buffering=0) as file:
            file.write(os.fsencode(f"# {self._source}\n{counter}\n"))


def _drop_process_id(outputs: Sequence[Path]) -> None:
    """Take the time and cudafe++'s process id out of the module's name, where a file with no external symbol has them.

    The name need only be unique where device code is linked across files.
    """
    contents = {file: file.read_bytes() for file in outputs}
    names = [_ID_WITH_PROCESS.fullmatch(content) for file, content in contents.items() if file.suffix == ".module_id"]
    if names and names[0] and all(content.count(names[0][0]) <= 1 for content in contents.values()):
        for file, content in contents.items():
            file.write_bytes(content.replace(names[0][0], names[0][1] + b"_00000000"))
