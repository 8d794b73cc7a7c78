"""Tells a build that needs more of ROCm than this host has from one that is at fault."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.errors import UnavailableError
from wheelkiln.matrix.backends import Backend

# The SDK's libraries, each of which has a folder of headers, a CMake package and perhaps a shared library.
_LIBRARIES = re.compile(
    r"(?i)hip(blas(lt|-common)?|cub|fft|rand|solver|sparse(lt)?)|miopen|rccl|thrust"
    r"|roc(blas|decode|fft|jpeg|prim|rand|solver|sparse|thrust|tracer|wmma)"
)
_RUNTIME = ("hip", "amdhip64")
_TORCHS_HIP = re.compile(r"(?:ATen|c10)/(?:[\w/]*/)?hip/")
_MISSING = re.compile(
    r"fatal error: '(?P<clang>[^']+)' file not found|fatal error: (?P<gcc>\S+): No such file or directory"
    r"|cannot find -l(?P<linker>[\w-]+)"
    r'|CMake Error at [^\n]*\(find_package\):\s+(?:By not providing "Find(?P<module>[\w-]+)\.cmake"'
    r'|Could not find a package configuration file provided by "(?P<package>[\w-]+)")'
)
# What compilers, linkers, CMake and Python say of a fault, but for the lines that only repeat that a tool failed.
_ERROR = re.compile(
    r"(?m)(?:^|: )(?:fatal )?error: (?!ld returned|linker command failed|[Cc]ommand )|CMake Error|undefined reference"
    r"|^(?!subprocess\.)[\w.]*(?:Error|Exception)\b(?!: Error compiling objects)"
)
_MOST_LOG_BYTES = 16 << 20


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a ROCm cell's build lacks here."""

    backend: Backend
    has_sdk: bool
    has_hip: bool  # its headers and runtime, be they a stand-in's
    stand_in_headers: Path | None  # torch's include folder, if that torch is a stand-in

    def check_failure(self, log: Path, start: int) -> None:
        """Raise UnavailableError if a failed build's output, from `start` on, has no error but what it lacks."""
        with log.open("rb") as file:
            file.seek(start)
            output = file.read(_MOST_LOG_BYTES + 1)
        if len(output) > _MOST_LOG_BYTES:
            return
        text = re.sub(r"\x1b\[[\d;]*[mK]", "", output.decode(errors="replace"))
        reasons = [self.reason_for(match[str(match.lastgroup)]) for match in _MISSING.finditer(text)]
        if reasons and all(reasons) and not _ERROR.search(_MISSING.sub("", text)):
            raise UnavailableError(reasons[0])

    def reason_for(self, name: str) -> str | None:
        """Why a header, library or CMake package cannot be had here. None if its absence is the project's fault."""
        if _TORCHS_HIP.match(name):
            # A ROCm torch's headers are made from the CUDA ones, so a name with no such twin is a mistake.
            twins = (name.replace("/hip/", "/cuda/").replace("HIP", word) for word in ("CUDA", "HIP"))
            if self.stand_in_headers and any((self.stand_in_headers / twin).is_file() for twin in twins):
                return lacks_torch(self.backend, name)
            return None
        owner = name.partition("/")[0]
        if not self.has_sdk and (_LIBRARIES.fullmatch(owner) or (owner.lower() in _RUNTIME and not self.has_hip)):
            return (
                f"the build needs {name} of the ROCm {self.backend.version} SDK, which this host lacks; install it "
                "and set ROCM_PATH, or build in a container with `--engine cibuildwheel`"
            )
        return None


def lacks_torch(backend: Backend, what: str) -> str:
    return (
        f"the build needs {what}, which only a ROCm torch has; set WHEELKILN_TORCH_INDEX to reach the {backend} build"
    )
