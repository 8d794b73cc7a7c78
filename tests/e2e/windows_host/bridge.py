"""Doubles for the Windows programs that cannot be had, or do not work under Wine. Each is a copy of bridge.c."""

import contextlib
import os
import re
import socketserver
import struct
import subprocess
import threading
from pathlib import Path, PureWindowsPath

from uv import find_uv_bin

_BANNER = b"Microsoft (R) C/C++ Optimizing Compiler Version 19.42.0 for x64\r\n"


class Bridge(socketserver.ThreadingTCPServer):
    def __init__(self, drive_c, gcc, python):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._drives, self._gcc, self._python = {"C": drive_c, "Z": ""}, gcc, python

    def compile_program(self, file):
        options = ["-municode", f"-DPORT={self.server_address[1]}", "-static", "-lws2_32"]
        subprocess.run([self._gcc, Path(__file__).with_suffix(".c"), "-o", file, *options], check=True)

    def answer(self, folder, variables, program, *arguments):
        """The output, the errors and the exit status."""
        name = PureWindowsPath(program).stem.lower()
        if name == "where":
            files = (PureWindowsPath(each, f"{arguments[0]}.exe") for each in variables["PATH"].split(";") if each)
            found = [f"{file}\r\n" for file in files if Path(self._on_linux(str(file))).exists()]
            return "".join(found).encode(), b"", 0 if found else 1
        if name == "cl" and not arguments:
            return b"", _BANNER, 0
        command = {"cl": self._cl, "link": self._link, "uv": self._uv}[name](arguments)
        of_uv = {key: self._on_linux(value) for key, value in variables.items() if key.startswith("UV_")}
        done = subprocess.run(command, cwd=self._on_linux(folder), env=os.environ | of_uv, capture_output=True)
        return done.stdout, done.stderr, done.returncode

    def _cl(self, arguments):
        return [self._gcc, "-c", *self._translate(arguments, {"I": "-I", "D": "-D", "Tc": "", "Fo": "-o"})]

    def _link(self, arguments):
        words = self._translate(arguments, {"LIBPATH:": "-L", "OUT:": "-o"})
        return [self._gcc, "-shared", *words, "-lpython310"]  # which MSVC takes from a pragma

    def _uv(self, arguments):
        """Linux uv, which asks a Linux Python of the same version."""
        return [find_uv_bin(), *(self._python if w.endswith("python.exe") else self._on_linux(w) for w in arguments)]

    def _translate(self, arguments, options):
        """gcc's words for the files and for these options. Other options are dropped."""
        for word in arguments:
            if not word.startswith(("/", "-")):
                yield self._on_linux(word)
            for option, for_gcc in options.items():
                if word[0] in "/-" and word[1:].startswith(option):
                    yield for_gcc + self._on_linux(word[1 + len(option) :])

    def _on_linux(self, text):
        return re.sub(r"\b([CZ]):(?=\\)", lambda drive: str(self._drives[drive[1]]), text).replace("\\", "/")


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        folder, *rest, _ = self.rfile.read().decode("utf-16-le").split("\0")
        end = rest.index("")
        variables = {name.upper(): value for name, _, value in (each.partition("=") for each in rest[:end])}
        *streams, status = self.server.answer(folder, variables, *rest[end + 1 :])
        self.wfile.write(b"".join(struct.pack("<i", len(each)) + each for each in streams) + struct.pack("<i", status))


@contextlib.contextmanager
def serving_bridge(drive_c, gcc, python):
    with Bridge(drive_c, gcc, python) as bridge:
        thread = threading.Thread(target=bridge.serve_forever)
        thread.start()
        try:
            yield bridge
        finally:
            bridge.shutdown()
            thread.join()
