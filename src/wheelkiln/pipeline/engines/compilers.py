"""The scripts that a local build calls as compilers. They add ccache, and keep the build's folder out of the wheel."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.cuda import Toolkit
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.inventory import stamp_of

_SCRIPT = """\
old={old} new={new} previous=
for argument; do
  shift
  case $previous,$argument in {after},*"$old"*) argument=${{argument%%"$old"*}}$new${{argument#*"$old"}};; esac
  case $argument in -march=native) argument=-march=x86-64;; esac  # the builder's CPU is not the user's
  set -- "$@" "$argument"
  previous=$argument
done
{command} "$@"\
"""


class CompilerScripts:
    def __init__(self, cache: Cache, work: Path, gcc: Path, tools: Path, torch: Path) -> None:
        self._cache, self._work, self._gcc, self._tools, self._torch = cache, work, gcc, tools, torch
        (work / "torch").symlink_to(torch)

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
            _write_rewriting(script, self._work.parent, Path("/build"), command, after="--orig_src_path_name")

    def _write_cached(self, script: Path, compiler: Path, options: str, *prefixes: Path) -> None:
        # ccache cannot see what these scripts do, so this file counts as a part of the compiler.
        identity = "-".join(map(str, [zlib.crc32(Path(__file__).read_bytes()), *map(stamp_of, prefixes)]))
        programs = f"{quote(str(self._tools / 'ccache'))} {quote(str(compiler))}"
        command = f"CCACHE_COMPILERCHECK=string:{identity} exec {programs} {options}"
        # torch's headers get one path for every Python, so that their object files are shared.
        _write_rewriting(script, self._torch / "include", self._work / "torch" / "include", command)


def _write_rewriting(script: Path, old: Path, new: Path, command: str, *, after: str = "*") -> None:
    """The script replaces a path in each argument, or in the one `after` an option, and runs the command."""
    write_script(script, _SCRIPT.format(old=quote(str(old)), new=quote(str(new)), after=after, command=command))
