"""Finds the MSVC of a Windows host, and the variables with which it runs."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from wheelkiln.errors import StepError, UnavailableError
from wheelkiln.process import Log, capture
from wheelkiln.process.running import run_program
from wheelkiln.toolchain.host import tool_environment

_COMPONENT = "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
_YEARS = {1910: 2017, 1920: 2019, 1930: 2022, 1950: 2026}  # Visual Studio's, from each _MSC_VER on
_OF_EARLIER_ACTIVATION = ("VS[CI]*", "VC[IT]*", "INCLUDE", "LIB", "LIBPATH")
# Paths come as variables, since cmd.exe reads a script in the console's code page.
_ACTIVATE = """\
@call "%WHEELKILN_VCVARS%" x64 -vcvars_ver=%WHEELKILN_TOOLSET% 1>&2
@"%WHEELKILN_PYTHON%" -I -S -c "import json, os; print(json.dumps(dict(os.environ)))"
"""


@dataclass(frozen=True)
class Compiler:
    version: int | None  # _MSC_VER, such as 1944; None if it does not say
    studio: Path | None = None  # None for the one that the user has activated
    toolset: str = ""  # such as 14.44.35207

    def __str__(self) -> str:
        name = "MSVC" if self.version is None else f"MSVC {self.version / 100:.2f} ({studio_of(self.version)})"
        return f"{name} in {self.studio}" if self.studio else f"the activated {name}"


@dataclass(frozen=True)
class Msvc:
    """A compiler that is ready to run."""

    compiler: Compiler
    variables: Mapping[str, str]

    def make_import_library(self, dll: Path, exports: Iterable[str], library: Path, log: Log) -> None:
        definition = library.with_suffix(".def")
        definition.write_text("\n".join([f"LIBRARY {dll.name}", "EXPORTS", *sorted(exports), ""]), encoding="utf-8")
        if (tool := shutil.which("lib.exe", path=self.variables["PATH"])) is None:
            raise StepError(f"{self.compiler} has no lib.exe on its PATH, which is needed to make {library.name}")
        command = [tool, "/nologo", "/machine:x64", f"/def:{definition.name}", f"/out:{library.name}"]
        log.run(command, env=self.variables, cwd=library.parent)
        for suffix in (".def", ".exp"):
            library.with_suffix(suffix).unlink(missing_ok=True)


def studio_of(version: int) -> str:
    years = [year for first, year in _YEARS.items() if first <= version]
    return f"Visual Studio {years[-1]}" if years else "an old Visual Studio"


def find_compilers() -> list[Compiler]:
    """The one that the user has activated, else each that is installed, the newest first."""
    variables = tool_environment()
    if _is_activated(variables):
        return [Compiler(_activated_version(variables))]
    found = [
        Compiler(1900 + int(numbers[1]), studio, toolset.name)
        for studio in _studios(variables)
        for toolset in studio.glob("VC/Tools/MSVC/*")
        if (numbers := re.fullmatch(r"14\.(\d\d)\.\d+", toolset.name)) and (toolset / "bin/Hostx64/x64/cl.exe").exists()
    ]
    if not found:
        raise UnavailableError(
            'this host has no MSVC for x64; install Visual Studio 2022 or its Build Tools, with "Desktop development '
            'with C++"'
        )
    return sorted(found, key=lambda each: list(map(int, each.toolset.split("."))), reverse=True)


def activate(compiler: Compiler, work: Path) -> Msvc:
    variables = tool_environment()
    if compiler.studio:
        variables = _run_vcvars(compiler.studio, compiler.toolset, variables, work)
    # setuptools would activate the newest Visual Studio again, and the rules for logs know English messages.
    return Msvc(compiler, variables | {"DISTUTILS_USE_SDK": "1", "VSLANG": "1033"})


def _is_activated(variables: Mapping[str, str]) -> bool:
    return variables.get("VSCMD_ARG_TGT_ARCH", "").lower() == "x64" and bool(_cl_of(variables))


def _cl_of(variables: Mapping[str, str]) -> str | None:
    return shutil.which("cl.exe", path=variables.get("PATH", ""))


def _activated_version(variables: Mapping[str, str]) -> int | None:
    """The version in cl's banner, whose words are in the user's language."""
    banner = bytearray()
    run_program([str(_cl_of(variables))], env=variables, cwd=Path.cwd(), timeout=60, output=banner.extend)
    found = re.search(rb"\b(\d\d)\.(\d\d)\.\d+", banner)
    return int(found[1] + found[2]) if found else None


def _studios(variables: Mapping[str, str]) -> list[Path]:
    vswhere = Path(os.environ.get("PROGRAMFILES(X86)", "/"), "Microsoft Visual Studio", "Installer", "vswhere.exe")
    if not vswhere.is_file():  # which comes with every Visual Studio since 2017
        return []
    command = [str(vswhere), "-products", "*", "-requires", _COMPONENT, "-property", "installationPath", "-utf8"]
    try:
        return [Path(line) for line in capture(command, env=variables, cwd=vswhere.parent).splitlines() if line]
    except StepError as error:
        raise UnavailableError(f"vswhere cannot list the Visual Studios ({error}); repair their installer") from error


def _run_vcvars(studio: Path, toolset: str, given: Mapping[str, str], work: Path) -> dict[str, str]:
    vcvars = studio / "VC" / "Auxiliary" / "Build" / "vcvarsall.bat"
    kept = {
        name: value
        for name, value in given.items()
        if not ("VSCMD_VER" in given and any(fnmatchcase(name, pattern) for pattern in _OF_EARLIER_ACTIVATION))
    }
    told = {
        "WHEELKILN_VCVARS": str(vcvars),
        "WHEELKILN_TOOLSET": toolset,
        "WHEELKILN_PYTHON": sys.executable,
        "VSCMD_SKIP_SENDTELEMETRY": "1",
    }
    (work / "activate.bat").write_text(_ACTIVATE, encoding="ascii", newline="\r\n")
    output, words = bytearray(), bytearray()
    command = [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/c", r".\activate.bat"]
    run_program(command, env=kept | told, cwd=work, timeout=600, output=output.extend, errors=words.extend)
    variables = json.loads(output.splitlines()[-1]) if output.rstrip().endswith(b"}") else {}
    if not _is_activated(variables):  # its exit status does not always say so
        said = " ".join(words.decode(errors="replace").replace("*", "").split())[-500:]
        raise StepError(f"{vcvars} did not activate MSVC {toolset} for x64: {said or 'it gave no reason'}")
    return {name: value for name, value in variables.items() if not name.startswith("WHEELKILN_")}
