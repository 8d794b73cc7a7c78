"""Compiles side by side what setuptools would compile in turn: extensions under ninja, and else single files.

A rehearsal lists the compiling commands, which are then started ahead, each ninja in a sibling of `build_temp`. The
build goes on as ever. When it is about to run one of those commands, it gets that run's output, files and status.

setuptools' own `parallel` is no substitute, since extensions share build.ninja and the paths of their objects.

A .pth file starts this in the build's Python, which does not have wheelkiln.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import types
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

_POLL_SECONDS = 0.02
_POPEN = subprocess.Popen
_KNOWN_CODE = re.compile(r"(setuptools|distutils|Cython)\..*|torch\.utils\.cpp_extension")
_NINJA_EDGE = re.compile(r"^build (.+?): (\w+) (.*)$", re.MULTILINE)
# With these, a compiler reads a file beside the object, or may write its folder into it.
_USES_ITS_FOLDER = re.compile(
    r"-f(auto-)?profile|-fbranch-prob|-coverage|-gsplit-dwarf|-line-?info|-device-debug|\s-G\s|rule cuda_devlink"
)
_NAME_MACRO = re.compile(r"-DTORCH_EXTENSION_NAME=\S+")


def install(site_packages: Path, slots: int) -> None:
    shutil.copyfile(__file__, site_packages / "_wheelkiln_ahead.py")
    line = f"import sys; '_in_process.py' in str(sys.argv[:1]) and __import__('_wheelkiln_ahead').start({slots})\n"
    (site_packages / "wheelkiln-ahead.pth").write_text(line, encoding="utf-8")


def start(slots: int) -> None:
    """Wrap setuptools' loop over the extensions, once the build imports it."""

    def find_spec(name: str, path: Any, target: Any = None) -> Any:
        spec: Any = name == "setuptools.command.build_ext" and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        load = spec.loader.exec_module

        def load_and_wrap(module: Any) -> None:
            load(module)

            def build_in_turn(command: Any) -> None:
                with _compiling_ahead(command, slots):
                    super(module.build_ext, command)._build_extensions_serial()

            module.build_ext._build_extensions_serial = build_in_turn

        spec.loader.exec_module = load_and_wrap
        return spec

    sys.meta_path.insert(0, types.SimpleNamespace(find_spec=find_spec))


class _Call(NamedTuple):
    """All that decides what a compiling command does."""

    words: list[str]
    variables: dict[str, str]
    ninja_file: str  # empty if the command is a compiler's


class _Job:
    """One call. It runs just as the build gives it, unless it is ninja's and can move to a folder of its own."""

    def __init__(self, call: _Call, build_temp: str, number: int) -> None:
        self.call, self._build_temp, self._mark = call, Path(build_temp).absolute(), f".wheelkiln-{number}-ahead"
        self.process: subprocess.Popen[bytes] | None = None
        self._output: Any = None
        self.sources: dict[str, str] = {}  # with their flags
        if call.ninja_file:
            edges = _NINJA_EDGE.findall(call.ninja_file)
            objects = [target.replace("$ ", " ") for target, _, _ in edges]
            for _, rule, source in edges:
                flags = re.findall(f"(?m)^{rule.removesuffix('compile')}(?:post_)?cflags = .*", call.ninja_file)
                self.sources[source] = _NAME_MACRO.sub("", " ".join(flags))
        else:
            place = call.words.index("-o")
            objects = [call.words[place + 1]]
            self.sources[call.words[place - 1]] = _NAME_MACRO.sub("", " ".join(call.words))
        self.objects = {os.path.relpath(each, build_temp) for each in objects}
        is_inside = bool(objects) and not any(each.startswith("../") for each in self.objects)  # unlike that of ../a.c
        self.moves = bool(call.ninja_file) and is_inside and not _USES_ITS_FOLDER.search(call.ninja_file)
        # At the same depth, since ccache makes paths relative to ninja's folder, and `__FILE__` shows them.
        self._folder = Path(f"{self._build_temp}{self._mark}") if self.moves else self._build_temp

    @property
    def status(self) -> int | None:
        return self.process.poll() if self.process else None

    @property
    def files_left(self) -> int:
        with contextlib.suppress(OSError):
            if self.moves:  # ninja's log has a heading, and a line for each file that is done
                return max(1, len(self.objects) + 1 - (self._folder / ".ninja_log").read_bytes().count(b"\n"))
        return len(self.objects)

    def start(self) -> None:
        if self.moves:
            old = str(self._build_temp).replace(" ", "$ ")
            text = _NINJA_EDGE.sub(lambda edge: edge[0].replace(f"{old}/", f"{old}{self._mark}/"), self.call.ninja_file)
            self._folder.mkdir()
            (self._folder / "build.ninja").write_bytes(os.fsencode(text))
        folder, self._output = self._folder if self.call.ninja_file else None, tempfile.TemporaryFile()  # noqa: SIM115
        # It stays in the build's session, which Ctrl-C and a time limit end.
        self.process = _POPEN(
            self.call.words, cwd=folder, env=self.call.variables, stdout=self._output, stderr=self._output
        )

    def follow(self, meanwhile: Callable[[], None]) -> None:
        """Print its output as it comes, with the paths of the real `build_temp`, until it has ended."""
        position, rest, has_ended = 0, b"", False
        while not has_ended:
            has_ended = self.status is not None
            meanwhile()
            while self._output and (chunk := os.pread(self._output.fileno(), 1 << 20, position)):
                position += len(chunk)
                lines, newline, rest = (rest + chunk).rpartition(b"\n")
                self._print(lines + newline)
            time.sleep(0 if has_ended else _POLL_SECONDS)
        self._print(rest)

    def _print(self, text: bytes) -> None:
        with open(1, "wb", closefd=False) as output:
            output.write(text.replace(self._mark.encode(), b""))

    def hand_over(self) -> None:
        """Move its files into the real `build_temp`."""
        for file in list(self._folder.rglob("*")) if self.moves else ():
            if file.is_file() and file != self._folder / "build.ninja":
                target = self._build_temp / file.relative_to(self._folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)

    def discard(self) -> None:
        if self.process and self.status is None:
            _kill_tree(self.process.pid)
            self.process.wait()
        if self._output:
            self._output.close()
        if self.moves:
            shutil.rmtree(self._folder, ignore_errors=True)


class _Queue:
    """The jobs that the build has yet to ask for, in its order."""

    def __init__(self, jobs: list[_Job], slots: int) -> None:
        self.jobs, self._slots = jobs, slots
        # A job waits for the first that has one of its files with the same flags, and then finds it in the cache.
        first: dict[tuple[str, str], _Job] = {}
        self._waits_for = {job: {first.setdefault(each, job) for each in job.sources.items()} - {job} for job in jobs}
        # One that would write over another's object, or needs the real build.ninja, starts when the build asks for it.
        self._in_turn: set[_Job] = set()
        written: set[str] = set()
        for job in jobs:
            if not job.moves and (job.call.ninja_file or job.objects & written):
                self._in_turn.add(job)
            written |= job.objects

    def answer(self, call: _Call) -> int | None:
        """The status of a call that was run ahead, or None if the build has to run it."""
        job = next((each for each in self.jobs if each.call == call), None)
        if not job:  # the rehearsal was wrong, and a job might write over this call's objects
            self.close()
            return None
        while self.jobs[0] is not job:  # the rest of an optional extension that failed
            self._drop_first()
        try:
            job.follow(self._start_more)
            job.hand_over()
            return job.status
        except OSError:  # such as a missing compiler, which the build reports in its own way
            self.close()
            return None
        finally:
            self._drop_first()

    def close(self) -> None:
        while self.jobs:
            self._drop_first()

    def _drop_first(self) -> None:
        if self.jobs:
            self._waits_for.pop(job := self.jobs.pop(0))
            job.discard()

    def _start_more(self) -> None:
        while True:
            running = [job for job in self.jobs if job.process and job.status is None]
            if self.jobs[0].process and sum(job.files_left for job in running) >= self._slots:
                return
            if not (job := self._choose(running)):
                return
            job.start()

    def _choose(self, running: list[_Job]) -> _Job | None:
        """The next job. One whose file is being compiled with other flags comes last, as it may get a cache hit."""
        busy, fallback = {source for job in running for source in job.sources}, None
        for job in self.jobs:
            if job.status:  # the build probably ends here
                break
            waits = any(each in self._waits_for and each.status is None for each in self._waits_for[job])
            if job.process or waits or (job in self._in_turn and job is not self.jobs[0]):
                continue
            if job is self.jobs[0] or busy.isdisjoint(job.sources):
                return job
            fallback = fallback or job
        return fallback


@contextlib.contextmanager
def _compiling_ahead(command: Any, slots: int) -> Iterator[None]:
    build_temp = os.path.normpath(command.build_temp)
    calls = _rehearse(command, build_temp) if _is_suitable(command, Path(build_temp), slots) else []
    jobs = [_Job(call, build_temp, number) for number, call in enumerate(calls)]
    if len(jobs) < 2:
        yield
        return
    with contextlib.closing(_Queue(jobs, slots)) as queue, _answering(build_temp, queue.answer):
        yield


def _is_suitable(command: Any, build_temp: Path, slots: int) -> bool:
    """Whether the loop only compiles and links files that exist already, and nobody has asked for fewer jobs."""
    limit = os.environ.get("MAX_JOBS", "")
    if slots < 2 or (limit.isdecimal() and int(limit) < slots):
        return False
    if len(command.extensions) < 2 and getattr(command, "use_ninja", False):
        return False
    if command.shlibs:  # which have a compiler and a linker of their own
        return False
    if build_temp.is_symlink() or any(build_temp.glob("*")):  # the path to a file there differs in a sibling
        return False
    steps = {
        command: ("build_extension", "swig_sources"),
        command.compiler: ("compile", "_compile", "spawn", "call", "link", "link_shared_object"),
    }
    for owner, names in steps.items():
        for scope in map(vars, (owner, *type(owner).__mro__)):
            modules = (getattr(scope[name], "__globals__", {}).get("__name__", "") for name in names if name in scope)
            if not all(map(_KNOWN_CODE.fullmatch, modules)):  # another may generate files, or run CMake
                return False
    sources = [Path(source) for extension in command.extensions for source in extension.sources]
    headers = [Path(header) for extension in command.extensions for header in extension.depends]
    is_compiled = all(source.suffix in command.compiler.src_extensions for source in sources)  # not SWIG or Cython
    return is_compiled and all(map(Path.exists, sources + headers))


def _rehearse(command: Any, build_temp: str) -> list[_Call]:
    """The calls that the loop will make. A silent copy of this process goes through it, and runs none of them."""
    calls: list[_Call] = []

    def note(call: _Call) -> int:
        calls.append(call)
        return 0

    def end_at_projects_code(frame: types.FrameType, event: str, argument: object) -> None:
        """It may write what a later file includes. A method such as `get_ext_filename` only answers."""
        file = str(frame.f_globals.get("__file__") or sys.prefix)
        if not (file.startswith((sys.prefix, sys.base_prefix, __file__)) or frame.f_code.co_name.startswith("get_")):
            os._exit(0)

    reader, writer = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of torch's threads, which the copy does not need
        child = os.fork()
    if not child:
        try:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            command.compiler.link_shared_object = lambda *arguments, **options: None
            sys.setprofile(end_at_projects_code)
            with _answering(build_temp, note):
                for extension in command.extensions:
                    with contextlib.suppress(Exception):  # the build will meet it too
                        command.build_extension(extension)
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(calls, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as answer:
        data = answer.read()
    os.waitpid(child, 0)
    return pickle.loads(data) if data else []


@contextlib.contextmanager
def _answering(build_temp: str, answer: Callable[[_Call], int | None]) -> Iterator[None]:
    """Let `answer` give the status of each compiling command, in place of running it. With None, it runs."""

    class Popen(_POPEN):  # type: ignore[type-arg]
        def __init__(self, args: Any, *more: Any, **options: Any) -> None:
            call = None if more else _read_call(args, options, build_temp)
            if call and (status := answer(call)) is not None:
                super().__init__(":", shell=True)
                self.wait()
                self.args, self.returncode = args, status
            else:
                super().__init__(args, *more, **options)

    before, subprocess.Popen = subprocess.Popen, Popen  # type: ignore[misc]
    try:
        yield
    finally:
        subprocess.Popen = before  # type: ignore[misc]


def _read_call(args: Any, options: dict[str, Any], build_temp: str) -> _Call | None:
    """A command as a call, if it is torch's ninja or distutils' compiler, and prints into the log."""
    others = {name: value for name, value in options.items() if value and name != "env"}
    if not isinstance(args, list):
        return None
    words, variables = list(map(os.fsdecode, args)), dict(options.get("env") or os.environ)
    as_torch_does = {"cwd": str(Path(build_temp).absolute()), "stdout": 1, "stderr": subprocess.STDOUT}
    if words[:1] == ["ninja"] and others == as_torch_does:
        return _Call(words, variables, os.fsdecode(Path(build_temp, "build.ninja").read_bytes()))
    return _Call(words, variables, "") if not others and "-c" in words and "-o" in words[:-1] else None


def _kill_tree(root: int) -> None:
    """Kill a process and its descendants. Each is stopped first, so that it starts no more."""
    tree: set[int] = set()
    found = {root}
    while found:
        _signal(found, signal.SIGSTOP)
        tree |= found
        found = set()
        for file in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if int((file / "stat").read_bytes().rpartition(b")")[2].split()[1]) in tree:
                    found |= {int(file.name)} - tree
    _signal(tree, signal.SIGKILL)


def _signal(processes: set[int], number: int) -> None:
    for process in processes:
        with contextlib.suppress(OSError):
            os.kill(process, number)
