"""The scripts that a Linux build calls as compilers. They add ccache, and keep the build's folder out of the wheel."""

from pathlib import Path
from shlex import quote

from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.inventory import stamp_of

_SCRIPT = """\
# torch's headers get one path for every Python, so that their object files are shared.
headers={headers} same_headers={same_headers}
for argument; do
  shift
  case $argument in *"$headers"*) argument=${{argument%%"$headers"*}}$same_headers${{argument#*"$headers"}};; esac
  set -- "$@" "$argument"
done
CCACHE_COMPILERCHECK=string:{identity} exec {ccache} {compiler} {options} "$@"\
"""


class CompilerScripts:
    def __init__(self, cache: Cache, work: Path, gcc: Path, tools: Path, torch: Path) -> None:
        self._cache, self._work, self._gcc, self._tools = cache, work, gcc, tools
        self._headers, self._same_headers = torch / "include", work / "torch" / "include"
        self._same_headers.parent.symlink_to(torch)

    def write_gcc(self) -> Path:
        """A folder for PATH."""
        maps = [f"-ffile-prefix-map={self._cache.root}=/wheelkiln", f"-ffile-prefix-map={self._work.parent}=/build"]
        options = " ".join([*map(quote, maps), '-fdebug-prefix-map="$PWD"=.'])
        for name, compiler in {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++"}.items():
            self._write(self._work / "compilers" / name, self._gcc / "path" / compiler, options, self._gcc)
        return self._work / "compilers"

    def write_nvcc(self, script: Path, nvcc: Path, prefix: Path) -> None:
        # Otherwise the names of its temporary files, which hold a process id, end up in the symbol table.
        self._write(script, nvcc, "--objdir-as-tempdir", self._gcc, prefix)

    def _write(self, script: Path, compiler: Path, options: str, *prefixes: Path) -> None:
        body = _SCRIPT.format(
            headers=quote(str(self._headers)),
            same_headers=quote(str(self._same_headers)),
            identity="-".join(str(stamp_of(prefix)) for prefix in prefixes),
            ccache=quote(str(self._tools / "ccache")),
            compiler=quote(str(compiler)),
            options=options,
        )
        write_script(script, body)
