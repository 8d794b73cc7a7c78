"""Runs a preprocessor, and gives its text as it is in every build and cache."""

import functools
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from wheelkiln.wrappers import lookups
from wheelkiln.wrappers.locks import job_slot
from wheelkiln.wrappers.settings import Settings

MARKER = re.compile(rb'\n# (\d+) "([^\n]*)"((?: \d)*)(?=\n)')  # the line, file and flags of what follows


class CompilerError(Exception):
    def __init__(self, status: int, messages: str) -> None:
        self.status, self.messages = status, messages


class Preprocessed(NamedTuple):
    text: bytes  # starts with a line break, as each marker does
    files: list[str]  # that the markers name, as the preprocessor spelt them
    messages: str


def preprocess(
    settings: Settings,
    command: Sequence[str],
    summarize: Callable[[Preprocessed], Any],
    variables: Mapping[str, str] = os.environ,
    context: object = None,
) -> Any:
    """Run a command that prints preprocessed text. Give its summary, and remember that for `lookups.recall`.

    `context` is whatever else decides the summary.
    """
    with job_slot(settings), tempfile.TemporaryDirectory() as folder:
        lookups.start_trace(trace := os.path.join(folder, "lookups"))
        with open(os.path.join(folder, "text"), "w+b") as output:  # a pipe would wake this process for every page
            traced = {**variables, lookups.VARIABLE: trace}
            done = subprocess.run(command, env=traced, stdout=output, stderr=subprocess.PIPE)
            output.seek(0)
            printed = output.read()
        if done.returncode:
            raise CompilerError(done.returncode, os.fsdecode(done.stderr))
        files: list[str] = []

        @functools.cache
        def portable(name: bytes) -> bytes:
            if name.startswith(b"<"):  # such as <built-in>
                return name
            files.append(os.fsdecode(re.sub(rb"\\(.)", rb"\1", name)))
            return re.sub(rb'["\\]', rb"\\\g<0>", os.fsencode(settings.portable(os.path.abspath(files[-1]))))

        text = MARKER.sub(lambda each: b'\n# %s "%s"%s' % (each[1], portable(each[2]), each[3]), b"\n" + printed)
        summary = summarize(Preprocessed(text, files, os.fsdecode(done.stderr)))
        lookups.remember(settings, command, trace, text, summary, context)
        return summary
