"""Compiling ahead, with real setuptools, torch 2.10's BuildExtension, ninja and gcc, on plain C and C++.

targets/check_compile_ahead.py compares whole wheels, with ccache and nvcc.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from wheelkiln.matrix.axes import Cell
from wheelkiln.pipeline.engines import compile_ahead
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.gcc import provide_build_tools
from wheelkiln.toolchain.torch import make_torch_environment

# Imports torch once, and runs each setup.py in a copy of itself.
SERVER = """
import json, os, runpy, signal, sys, traceback
from setuptools.command.build_ext import build_ext
import torch.utils.cpp_extension

for line in sys.stdin:
    folder, in_turn = json.loads(line)
    if not os.fork():
        os.chdir(folder)
        log = os.open("log.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1), os.dup2(log, 2)
        os.environ.update(PROJECT=folder, BUILD=str(os.getpid()))
        signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job ignores
        sys.argv = ["setup.py", "build_ext", "--build-lib=build/lib"]
        if in_turn:
            del build_ext._build_extensions_serial
        try:
            runpy.run_path(os.path.abspath("setup.py"))
        except BaseException as error:
            print(*traceback.format_exception_only(error), flush=True)
            os._exit(1)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
# Notes each compilation in `calls`. A source's line `// run: COMMAND` runs first, but only in one that was run ahead.
COMPILER = """#!/bin/sh
for word; do case $word in *.c|*.cpp) source=$word;; esac; done
[ "$source" ] || exec {real} "$@"
started() {{ timeout 60 sh -c "until grep -qs 'start $1' '$PROJECT/calls'; do sleep 0.02; done" || exit 9; }}
case $PWD,$(readlink /proc/$$/fd/2) in *-ahead,*|*deleted*) where=ahead;; *) where=in-turn;; esac
echo "start ${{source##*/}} $where" >> "$PROJECT/calls"
[ $where = in-turn ] || eval "$(sed -n 's|^// run: ||p' "$source")"
{real} -fdebug-prefix-map="$PWD"=. "$@" || exit
echo "end ${{source##*/}}" >> "$PROJECT/calls"
"""
SETUP = """
import os, setuptools, sysconfig
from setuptools import Extension
from setuptools.command.build_ext import build_ext
from torch.utils.cpp_extension import BuildExtension
Command = {command}
{more}
setuptools.setup(name="p", packages=[], ext_modules=[{extensions}], cmdclass={{"build_ext": Command}})
"""
COMMANDS = {"ninja": "BuildExtension", "torch": "BuildExtension.with_options(use_ninja=False)", "plain": "build_ext"}
each_way = pytest.mark.parametrize("way", COMMANDS)
TWO = 'Extension("a", ["a.cpp"]), Extension("b", ["b.cpp"])'
SOURCES = {"a.cpp": "int a;", "b.cpp": "int b;"}
SLEEPS = """// run: sh -c 'echo "start sleeping $$" >> "$PROJECT/calls"; exec sleep 600'"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, cache = tmp_path_factory.mktemp("ahead"), Cache.from_environment()
    log, cell = (
        Log(folder / "log.txt"),
        Cell(python="3.10", torch="2.10", backend="cu128", os="linux", pypi_backend="cu128"),
    )
    for name in ("gcc", "g++"):
        (folder / name).write_text(COMPILER.format(real=shutil.which(name)))
        (folder / name).chmod(0o755)
    (folder / "_in_process.py").write_text(SERVER)
    path = f"{folder}:{provide_build_tools(cache, log)}:{os.defpath}"
    variables = {"PATH": path, "CC": "gcc", "CXX": "g++", "MAX_JOBS": "2", "PYTHONUNBUFFERED": "1"}
    variables |= {"LDSHARED": "gcc -shared", "LDCXXSHARED": "g++ -shared"}
    with cache.workspace() as work:
        environment, _ = make_torch_environment(cache, log, cell, work / "env", with_own_headers=False)
        compile_ahead.install(environment.site_packages, 2)
        command, pipe = [environment.python, folder / "_in_process.py"], subprocess.PIPE
        with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, text=True) as process:
            yield process


class Project:
    def __init__(self, server, path):
        self.server, self.path = server, path

    def write(self, way, extensions, files, more=""):
        setup = SETUP.format(command=COMMANDS[way], extensions=extensions, more=more)
        for name, text in {**files, "setup.py": setup}.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(f"{text}\n")

    def build(self, *, in_turn=False):
        """The status, the log and the libraries."""
        shutil.rmtree(self.path / "build", ignore_errors=True)
        (self.path / "calls").write_text("")
        print(json.dumps([str(self.path), in_turn]), file=self.server.stdin, flush=True)
        status = int(self.server.stdout.readline())
        assert not list(self.path.glob("build/*-ahead"))
        log = re.sub(r"(?m)^creating .*\n", "", (self.path / "log.txt").read_text())
        return status, log, {file.name.split(".")[0]: file.read_bytes() for file in self.path.rglob("*.so")}

    def build_both_ways(self):
        expected = self.build(in_turn=True)
        assert self.build() == expected
        return expected

    def assert_sleeper_has_ended(self):
        (sleeper,) = [call.split()[-1] for call in self.calls if "sleeping" in call]
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            assert Path("/proc", sleeper, "stat").read_text().split()[2] in "RZX"  # dying, or dead

    @property
    def calls(self):
        return (self.path / "calls").read_text().splitlines()


@pytest.fixture
def project(server, tmp_path):
    return Project(server, tmp_path / "my é")


@each_way
def test_extensions_overlap_and_give_the_same_log_and_libraries(project, way):
    """Two compile one file under different macros, and the last links the first."""
    extensions = """
        Extension("a", ["src/a.cpp"]),
        Extension("b", ["src/twice.cpp"], define_macros=[("N", "1")]),
        Extension("c", ["src/twice.cpp"], define_macros=[("N", "2")], extra_link_args=[A]),
    """
    files = {
        "src/a.cpp": "// run: started twice.cpp\n#warning from a\nconst char* a() { return __FILE__; }",
        "src/twice.cpp": "#warning from the later ones\nint n() { return N; }",
    }
    project.write(way, extensions, files, """A = f'build/lib/a{sysconfig.get_config_var("EXT_SUFFIX")}'""")

    status, log, libraries = project.build_both_ways()

    assert (status, sorted(libraries)) == (0, ["a", "b", "c"]), log
    assert libraries["b"] != libraries["c"]
    assert "warning: #warning from the later ones" in log
    assert project.calls.index("start twice.cpp ahead") < project.calls.index("end a.cpp")
    assert len(project.calls) == 6


def test_without_ninja_the_files_of_one_extension_overlap(project):
    project.write("plain", 'Extension("a", ["a.c", "b.c"])', {"a.c": "// run: started b.c\nint a;", "b.c": "int b;"})

    assert project.build_both_ways()[0] == 0
    assert project.calls.index("start b.c ahead") < project.calls.index("end a.c")


@each_way
def test_a_file_with_the_same_flags_waits_for_its_first_compilation_which_fills_the_cache(project, way):
    extensions = 'Extension("a", ["a.cpp"]), Extension("again", ["a.cpp"]), Extension("b", ["b.cpp"])'
    project.write(way, extensions, SOURCES | {"a.cpp": "// run: started b.cpp\nint a;"})

    assert project.build()[0] == 0
    assert [call for call in project.calls if "a.cpp" in call] == ["start a.cpp ahead", "end a.cpp"] * 2


def test_without_ninja_an_object_is_not_written_over_before_it_is_linked(project):
    extensions = """
        Extension("a", ["n.c", "slow.c"], define_macros=[("N", "1")]),
        Extension("b", ["n.c"], define_macros=[("N", "2")]),
        Extension("c", ["last.c"]),
    """
    files = {"n.c": "int n = N;", "slow.c": "// run: started last.c\nint slow;", "last.c": "int last;"}
    project.write("plain", extensions, files)

    assert project.build_both_ways()[0] == 0
    assert "start n.c ahead" in project.calls[project.calls.index("end slow.c") :]


@each_way
def test_a_failure_is_reported_as_ever_and_ends_the_others(project, way):
    project.write(way, TWO, {"a.cpp": "// run: started sleeping\n#error broken", "b.cpp": SLEEPS})

    status, log, libraries = project.build_both_ways()

    assert (status, libraries) == (1, {})
    assert "error: #error broken" in log
    assert project.calls.count("start a.cpp ahead") == 1 == sum("a.cpp" in call for call in project.calls)
    project.assert_sleeper_has_ended()


@pytest.mark.parametrize("way", ["ninja", "plain"])
def test_ctrl_c_ends_what_was_started_ahead(project, way):
    project.write(way, TWO, {"a.cpp": "// run: started sleeping; kill -INT $BUILD; sleep 600", "b.cpp": SLEEPS})

    status, log, _ = project.build()

    assert (status, log.split()[-1]) == (1, "interrupted")
    project.assert_sleeper_has_ended()


@each_way
def test_an_optional_extension_fails_as_ever(project, way):
    """Under ninja, torch raises an error that `optional` does not cover."""
    extensions = 'Extension("a", ["a.cpp", "a2.cpp"], optional=True), Extension("b", ["b.cpp"])'
    files = SOURCES | {"a.cpp": "#error broken", "a2.cpp": ""}
    project.write(way, extensions.replace(', "a2.cpp"', "") if way == "ninja" else extensions, files)

    status, _, libraries = project.build_both_ways()

    assert (status, list(libraries)) == ((1, []) if way == "ninja" else (0, ["b"]))


OWN_STEP = """
class Command(Command):
    def build_extension(self, extension):
        open("name.h", "w").write(f"int {extension.name};")
        super().build_extension(extension)
"""
OWN_COMPILE_INSIDE_TORCHS = """
class Command(Command):
    def build_extensions(self):
        real = self.compiler._compile
        def compile(target, source, *more):
            open("name.h", "w").write(f"int {source[0]};")
            real(target, source, *more)
        self.compiler._compile = compile
        super().build_extensions()
"""
FILE_IN_BUILD_TEMP = """
class Command(Command):
    def run(self):
        os.makedirs(self.build_temp)
        open(f"{self.build_temp}/name.h", "w").write("int name;")
        self.include_dirs.append(self.build_temp)
        super().run()
"""
LOWER_LIMIT = 'os.environ["MAX_JOBS"] = "1"\nopen("name.h", "w").close()'


@pytest.mark.parametrize(
    ("way", "more"),
    [("ninja", OWN_STEP), ("torch", OWN_COMPILE_INSIDE_TORCHS), ("ninja", FILE_IN_BUILD_TEMP), ("ninja", LOWER_LIMIT)],
    ids=["own step", "own compile", "build_temp", "MAX_JOBS"],
)
def test_a_build_that_may_depend_on_its_order_stays_in_turn(project, way, more):
    project.write(way, TWO, dict.fromkeys(SOURCES, '#include "name.h"'), more)

    assert project.build()[0] == 0
    assert project.calls == ["start a.cpp in-turn", "end a.cpp", "start b.cpp in-turn", "end b.cpp"]


@pytest.mark.parametrize("odd", ['["../odd.cpp"]', '["odd.cpp"], extra_compile_args=["-gsplit-dwarf"]'])
def test_a_ninja_that_cannot_move_runs_in_its_place(project, odd):
    files = SOURCES | {"odd.cpp": "int odd;", "../odd.cpp": "int odd;"}
    project.write("ninja", f'Extension("odd", {odd}), {TWO}', files)

    assert project.build_both_ways()[0] == 0
    starts = {call for call in project.calls if call.startswith("start")}
    assert starts == {"start odd.cpp in-turn", "start a.cpp ahead", "start b.cpp ahead"}
