"""The scripts that a local build calls as compilers. They add the caches and the job slots of `wrappers`.

They also keep the build's folder out of the wheel.
"""

import json
import shlex
import shutil
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from wheelkiln import wrappers
from wheelkiln.pipeline.engines.engine import OBJECTS_LOG, BuildRequest
from wheelkiln.toolchain.cuda import Toolkit
from wheelkiln.toolchain.files import write_script
from wheelkiln.toolchain.store import identity_of
from wheelkiln.wrappers.settings import BUILD, CACHE, LOCKS_DESCRIPTOR, Settings

_WRAPPERS = sorted(Path(wrappers.__file__).parent.glob("*.py"))
# Neither changes an object file. Each saves nearly a tenth on torch's headers, the first for 0.3 GB more memory.
_GCC_TUNING = "--param=ggc-min-heapsize=1000000"
_HUGE_PAGES = "export GLIBC_TUNABLES=glibc.malloc.hugetlb=1"
# Only a compilation waits for a slot, and not one that nvcc's wrapper has started in its own.
_IN_A_SLOT = """\
[ -z "${{WHEELKILN_IN_SLOT-}}" ] && for word; do [ "$word" = -c ] && exec {slot} "$@" {tuning}; done
exec "$@"\
"""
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
        self._request, self._work, self._tools, self._torch = request, request.work, tools, torch
        self._helpers, self._locks = request.work / "helpers", request.locks or request.work / "compilers.lock"
        # No cache can see what the scripts and the wrappers do, so they count as a part of the compiler.
        own_code = zlib.crc32(b"".join(file.read_bytes() for file in (Path(__file__), *_WRAPPERS)))
        self._identity = f"{own_code}-{identity_of(gcc)}"
        (request.work / "torch").symlink_to(torch)
        (package := self._helpers / "wheelkiln" / "wrappers").mkdir(parents=True)
        for file in _WRAPPERS:
            shutil.copyfile(file, (self._helpers if file.stem == "main" else package) / file.name)
        self._write_settings(self._identity)
        write_script(self._helpers / "wheelkiln-digest", f'exec {self._wrapper("digest")} "$@"')
        in_a_slot = _IN_A_SLOT.format(slot=self._wrapper("slot"), tuning=_GCC_TUNING)
        write_script(self._helpers / "wheelkiln-slot", in_a_slot)
        # A project that calls ccache itself would do so in an unsound mode, and around these scripts.
        real = quote(str(tools / "ccache"))
        write_script(request.work / "compilers" / "ccache", f'case $1 in -*) exec {real} "$@";; esac\nexec "$@"')

    def write_gcc(self, compilers: Mapping[str, Path]) -> Path:
        """A folder for PATH, with a script of each name."""
        request = self._request
        settings = {
            "compiler_check": f"string:{self._identity}",
            "cache_dir": request.cache.objects / "ccache",
            "temporary_dir": self._work / "tmp",
            "direct_mode": "false",
            "prefix_command_cpp": "wheelkiln-digest",  # by name, since ccache would split a path at its spaces
            "prefix_command": "wheelkiln-slot",
            # Every build has a folder of its own, which must not count as a difference.
            "base_dir": self._work.parent,
            "hash_dir": "false",
            "sloppiness": "include_file_ctime",  # which changes whenever another cell links the file
            **({} if request.reuse else {"recache": "true"}),
        }
        ccache = [self._tools / "ccache", *(f"{name}={value}" for name, value in settings.items())]
        maps = [f"-ffile-prefix-map={request.cache.root}={CACHE}", f"-ffile-prefix-map={self._work.parent}={BUILD}"]
        for name, compiler in compilers.items():
            command = (
                f"exec {LOCKS_DESCRIPTOR}>>{quote(str(self._locks))}\n"
                f'PATH="$PATH":{quote(str(self._helpers))} exec {shlex.join(map(str, [*ccache, compiler, *maps]))}'
                ' -fdebug-prefix-map="$PWD"=.'
            )
            self._write_compiler(self._work / "compilers" / name, command)
        return self._work / "compilers"

    def write_nvcc(self, toolkit: Toolkit) -> None:
        self._write_settings(f"{self._identity}-{identity_of(toolkit.prefix)}")
        self._write_compiler(toolkit.home / "bin/nvcc", f"exec {self._wrapper('nvcc')} {quote(str(toolkit.nvcc))}")
        for script, program in toolkit.front_ends.items():  # which put a hash of the source's path into symbols
            command = f"exec {quote(str(program))}"
            self._write_rewriting(script, self._work.parent, Path(BUILD), command, after="--orig_src_path_name")

    def _wrapper(self, job: str) -> str:
        return shlex.join([sys.executable, "-E", "-S", str(self._helpers / "main.py"), job])

    def _write_settings(self, identity: str) -> None:
        request = self._request
        own_jobs = request.build.settings.environment.get("MAX_JOBS", "")  # the project knows what memory it needs
        settings = Settings(
            build=str(self._work.parent),
            cache=str(request.cache.root),
            stages=str(request.cache.objects / "stages"),
            locks=str(self._locks),
            identity=identity,
            cell=request.build.target.id,
            jobs=min(request.jobs, max(1, int(own_jobs))) if own_jobs.isdecimal() else request.jobs,
            reuse=request.reuse,
        )
        (self._helpers / "settings.json").write_text(json.dumps(settings._asdict()), encoding="utf-8")

    def _write_compiler(self, script: Path, command: str) -> None:
        # The probes of CMake and Meson are not the project's files.
        log = f"export CCACHE_STATSLOG={quote(str(self._work / OBJECTS_LOG))}"
        command = f"case $PWD in */CMakeFiles/*|*/meson-private/*) ;; *) {log};; esac\n{_HUGE_PAGES}\n{command}"
        # torch's headers get one path for every Python, so that their object files are shared.
        self._write_rewriting(script, self._torch / "include", self._work / "torch" / "include", command)

    def _write_rewriting(self, script: Path, old: Path, new: Path, command: str, *, after: str = "*") -> None:
        """Write a script that replaces a path in each argument, or in the one `after` an option, and runs a command."""
        paths = {"old": quote(str(old)), "new": quote(str(new))}
        cpu = self._request.build.target.platform.baseline_cpu
        write_script(script, _SCRIPT.format(**paths, after=after, cpu=cpu, command=command))
