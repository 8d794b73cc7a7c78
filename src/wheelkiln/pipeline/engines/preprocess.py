"""Runs a compiler's preprocessor for ccache, and prints all that decides the object file: preprocess.py COMMAND...

ccache's direct mode misses a header that appears or disappears. Its preprocessor mode misses comments and macros,
which can decide an error under -Werror, and all of nvcc's passes but the first. So this prints the text of every
pass, and a hash of the files that went into it. If it fails, ccache calls the compiler.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_ENTERED = re.compile(rb'^# [01] "((?:[^"\\\n]|\\.)*[^/])"', re.MULTILINE)
_JOINT_OF_STRINGS = re.compile(rb'"\s*(?:^# .*\s+)*"', re.MULTILINE)
_ASSEMBLERS_INCLUDE = re.compile(rb"\.include\b(?:(?<![\w)\]]\.include)|(?<=\\[nt]\.include))")  # and not a member


def _passes(command: list[str]) -> list[bytes]:
    if not command[0].endswith("nvcc"):
        return [subprocess.check_output(command)]
    with tempfile.TemporaryDirectory() as folder:
        # To list the dependencies, nvcc preprocesses for the host and for each architecture.
        listing = ["-M" if word == "-E" else word for word in command]
        subprocess.check_output([*listing, "--keep", f"--keep-dir={folder}"])
        return [file.read_bytes() for file in sorted(Path(folder).glob("*.ii"))]


def _main(command: list[str]) -> None:
    text = b"".join(_passes(command))
    joined = _JOINT_OF_STRINGS.sub(b"", text).lower()
    if not text or b"incbin" in joined or _ASSEMBLERS_INCLUDE.search(joined):  # files that only the assembler reads
        sys.exit(1)
    digest = hashlib.sha256()
    for name in dict.fromkeys(_ENTERED.findall(text)):
        path = Path(os.fsdecode(re.sub(rb"\\(.)", rb"\1", name)))
        if path.is_file():  # and not <built-in>, or what a #line names
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    sys.stdout.buffer.write(text + f"\n// {digest.hexdigest()}\n".encode())


if __name__ == "__main__":
    try:
        _main(sys.argv[1:])
    except subprocess.CalledProcessError:
        sys.exit(1)
