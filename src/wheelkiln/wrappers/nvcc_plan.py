"""Asks nvcc for the programs that it would run for a call, and reads the answer."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from wheelkiln.wrappers.settings import Settings

FOLDER = "@STAGES@/"  # stands for that of the files between stages
_FILE = re.compile(re.escape(FOLDER) + r"([^,]+)")
_DEPENDENCIES = "-- Filter Dependencies -- > "
_PROGRAMS = {"cudafe++": "cudafe++", "$CICC_PATH/cicc": "cicc", "ptxas": "ptxas", "fatbinary": "fatbinary"}
_NAMES_ONLY = ("--orig_src_file_name", "--orig_src_path_name")  # of the source, which the stage does not read
_NOT_FOR_STAGES = re.compile(
    r"--?(keep.*|save-temps|v|verbose|dryrun|time.*|objtemp|objdir-as-tempdir|fdevice-time-trace.*"
    r"|src-in-ptx|source-in-ptx)"
)
_PASSES_ON = re.compile(r"-X[a-z]+|--[a-z]+-options")  # the next word, as in -Xptxas -v
_TARGET = ("-MT", "--dependency-target-name")


class Stage(NamedTuple):
    """A program that reads and writes only files between stages. It runs in their folder."""

    program: str
    arguments: list[str]
    inputs: list[str]
    outputs: list[str]


class Plan(NamedTuple):
    variables: dict[str, str]
    messages: str  # nvcc's own warnings
    passes: dict[str, list[str]]  # the preprocessor's commands, by the file that each one's output is
    stages: list[Stage]
    host: list[str]  # the command that compiles the object file
    dependencies: tuple[str, str] | None  # the file for make, and its target


class UnusualCallError(Exception):
    """Only nvcc itself can do what a call asks. The message says why."""


def plan_of(settings: Settings, command: Sequence[str]) -> Plan:
    """The plan of a call that makes one object file from one CUDA source."""
    own = (word for before, word in pairwise(command) if not _PASSES_ON.fullmatch(before))
    if option := next(filter(_NOT_FOR_STAGES.fullmatch, own), None):
        raise UnusualCallError(f"it has {option}")
    asking = [*command, "--dryrun", "--keep", f"--keep-dir={FOLDER.rstrip('/')}"]
    last = f"{os.environ.get('NVCC_APPEND_FLAGS', '')} --threads=1"  # with more, a dry run fails
    done = subprocess.run(
        asking, env={**os.environ, "CCACHE_DISABLE": "1", "NVCC_APPEND_FLAGS": last}, capture_output=True
    )
    lines = [line for line in os.fsdecode(done.stderr).splitlines(keepends=True) if "option 'threads'" not in line]
    variables, commands, dependencies = dict(os.environ), [], None
    for line in (line[3:].rstrip("\n") for line in lines if line.startswith("#$ ")):
        if setting := re.fullmatch(r"(\w+)=(.*)", line):
            variables[setting[1]] = setting[2]
        elif line.startswith(_DEPENDENCIES):
            dependencies = line.removeprefix(_DEPENDENCIES)
        elif not line.startswith("rm "):
            commands.append(_words_of(line))
    if done.returncode:
        raise UnusualCallError("its dry run fails")
    host = commands.pop() if commands else []
    if not ("-c" in host and host[-2] == "-o" and host[-3].startswith(FOLDER)):
        raise UnusualCallError("")  # a link or a C++ file
    if not (shutil.which(host[0], path=variables.get("PATH")) or "").startswith(f"{settings.build}/engine/compilers/"):
        raise UnusualCallError(f"its host compiler is {host[0]}")
    passes = {each[-1].removeprefix(FOLDER): each[:-2] for each in commands if each[0] == host[0] and "-E" in each}
    stages = _stages_of([each for each in commands if each[:-2] not in passes.values()], set(passes))
    if [stage.program for stage in stages].count("cudafe++") != 1 or FOLDER in str(passes):
        raise UnusualCallError("it has other than one source")
    messages = "".join(line for line in lines if not line.startswith("#$ "))
    for_make = (dependencies, _target(command, host)) if dependencies else None
    return Plan(variables, messages, passes, stages, host, for_make)


def _words_of(line: str) -> list[str]:
    if not re.search(r"[$`]", line.removeprefix('"$CICC_PATH/')):
        with contextlib.suppress(ValueError):
            return shlex.split(line)
    raise UnusualCallError("an option needs a shell")


def _stages_of(commands: Sequence[list[str]], made: set[str]) -> list[Stage]:
    """The first command that names a file makes it. None may read or write any other file."""
    stages = []
    for program, *words in commands:
        if program not in _PROGRAMS:
            raise UnusualCallError(f"it runs {program}")
        options = [word for before, word in pairwise(["", *words]) if before not in _NAMES_ONLY]
        values = [value for word in options if not word.startswith("--ident=") for value in re.split("[=,]", word)]
        if other := next(filter(_is_other_file, values), None):
            raise UnusualCallError(f"{_PROGRAMS[program]} is given {other}")
        names = list(dict.fromkeys(name for word in words for name in _FILE.findall(word)))
        inputs, outputs = [name for name in names if name in made], [name for name in names if name not in made]
        stages.append(Stage(_PROGRAMS[program], [word.replace(FOLDER, "") for word in words], inputs, outputs))
        made.update(outputs)
    return stages


def _is_other_file(value: str) -> bool:
    return "/" in value.removeprefix(FOLDER) or os.path.isfile(value) or value in ("-optf", "--options-file")


def _target(command: Sequence[str], host: Sequence[str]) -> str:
    words = [part for word in command for part in (word.split("=", 1) if word.startswith(_TARGET) else [word])]
    named = [word for before, word in pairwise(words) if before in _TARGET]
    return named[-1] if named else host[-1].replace(" ", r"\ ")
