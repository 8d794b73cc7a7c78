"""The scripts that a local build calls as compilers. They add ccache, and keep the build's folder out of the wheel."""

import shlex
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.toolchain.cuda import Toolkit
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.store import identity_of

_PREPROCESS = Path(__file__).with_name("preprocess.py")
_PREPROCESS_COMMAND = "wheelkiln-preprocess"
_SCRIPT = """\
old={old} new={new} previous=
for argument; do
  shift
  case $previous,$argument in {after},*"$old"*) argument=${{argument%%"$old"*}}$new${{argument#*"$old"}};; esac
  case $argument in  # the builder's CPU is not the user's
    -march=native*) argument=-march={cpu}${{argument#-march=native}};;
    -mcpu=native*|-mtune=native) argument=-mtune=generic;;
  esac
  case $argument in *.s) export CCACHE_DISABLE=1;; esac  # what plain assembly includes is not listed
  set -- "$@" "$argument"
  previous=$argument
done
{command} "$@"\
"""


class CompilerScripts:
    def __init__(self, request: BuildRequest, gcc: Path, tools: Path, torch: Path) -> None:
        self._cache, self._work, self._gcc, self._tools, self._torch = request.cache, request.work, gcc, tools, torch
        self._reuse, self._cpu = request.reuse, request.build.target.platform.baseline_cpu
        (request.work / "torch").symlink_to(torch)
        preprocess = shlex.join([sys.executable, "-I", "-S", "-B", str(_PREPROCESS)])
        write_script(request.work / "helpers" / _PREPROCESS_COMMAND, f'exec {preprocess} "$@"')
        # A project that calls ccache itself would do so in an unsound mode, and around these scripts.
        real = quote(str(tools / "ccache"))
        write_script(request.work / "compilers" / "ccache", f'case $1 in -*) exec {real} "$@";; esac\nexec "$@"')

    def write_gcc(self, compilers: Mapping[str, Path]) -> Path:
        """A folder for PATH, with a script of each name."""
        maps = [f"-ffile-prefix-map={self._cache.root}=/wheelkiln", f"-ffile-prefix-map={self._work.parent}=/build"]
        options = " ".join([*map(quote, maps), '-fdebug-prefix-map="$PWD"=.'])
        for name, compiler in compilers.items():
            self._write_cached(self._work / "compilers" / name, compiler, options, self._gcc)
        return self._work / "compilers"

    def write_nvcc(self, toolkit: Toolkit) -> None:
        # Otherwise the names of its temporary files, which hold a process id, end up in the symbol table.
        self._write_cached(toolkit.home / "bin/nvcc", toolkit.nvcc, "--objdir-as-tempdir", self._gcc, toolkit.prefix)
        for script, program in toolkit.front_ends.items():  # which put a hash of the source's path into symbols
            command = f"exec {quote(str(program))}"
            self._write_rewriting(script, self._work.parent, Path("/build"), command, after="--orig_src_path_name")

    def _write_cached(self, script: Path, compiler: Path, options: str, *prefixes: Path) -> None:
        # ccache cannot see what these scripts do, so this file counts as a part of the compiler.
        identity = "-".join(map(str, [zlib.crc32(Path(__file__).read_bytes()), *map(identity_of, prefixes)]))
        settings = {
            "compiler_check": f"string:{identity}",
            "cache_dir": self._cache.objects / "ccache",
            "temporary_dir": self._work / "tmp",
            "direct_mode": "false",
            "prefix_command_cpp": _PREPROCESS_COMMAND,  # by name, since ccache would split a path at its spaces
            # Every build has a folder of its own, which must not count as a difference.
            "base_dir": self._work.parent,
            "hash_dir": "false",
            "sloppiness": "include_file_ctime",  # which changes whenever another cell links the file
            **({} if self._reuse else {"recache": "true"}),
        }
        words = [self._tools / "ccache", *(f"{name}={value}" for name, value in settings.items()), compiler]
        command = f'PATH="$PATH":{quote(str(self._work / "helpers"))} exec {shlex.join(map(str, words))} {options}'
        # The probes of CMake and Meson are not the project's files.
        log = f"export CCACHE_STATSLOG={quote(str(self._work / 'objects.log'))}"
        command = f"case $PWD in */CMakeFiles/*|*/meson-private/*) ;; *) {log};; esac\n{command}"
        # torch's headers get one path for every Python, so that their object files are shared.
        self._write_rewriting(script, self._torch / "include", self._work / "torch" / "include", command)

    def _write_rewriting(self, script: Path, old: Path, new: Path, command: str, *, after: str = "*") -> None:
        """Write a script that replaces a path in each argument, or in the one `after` an option, and runs a command."""
        paths = {"old": quote(str(old)), "new": quote(str(new))}
        write_script(script, _SCRIPT.format(**paths, after=after, cpu=self._cpu, command=command))
