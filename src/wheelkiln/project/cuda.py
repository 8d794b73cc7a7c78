"""Whether a project has CUDA code, and whether its build compiles it."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.project.files import (
    CMAKE,
    COMPILED,
    HEADERS,
    is_aside,
    is_test_or_example,
    reaches_above,
    read_code,
    walk,
)
from wheelkiln.project.setup_script import SetupScript

_BUILD_FILES = (*CMAKE, "setup.cfg", "pyproject.toml", "meson.build")
_NAMES_CU = re.compile(r"""[\w*}"']\.cu\b""")
_TURNS_CUDA_ON = re.compile(r"\bCUDAExtension\b|(?i:project|enable_language|check_language)\s*\([^)]*\bCUDA\b")
_PLAIN_IMPORT = re.compile(r"(?m)^\s*from \S+ import (?!.*Extension as ).*")
_INCLUDES_CUDA = re.compile(r'#[ \t]*include[ \t]*[<"](?:((?:ATen|c10)/cuda/)|cuda(?:_runtime(?:_api)?)?\.h)')
# What copies files into the wheel, or their text into the code.
_DATA = re.compile(
    r"(?i)\b(?:(?:package[_-]data|data_files)'?\s*[=:]\s*(?:\{[^}]*\}|\[.*?\]\s*(?=[,)]))"
    r"|(?:install|configure_file|file(?=\s*\(\s*(?:READ|COPY)\b))\s*\([^)]*\))"
    r"|(?<!exclude)[._]package[_-]data\](?:\n(?!\[).*)*"
)
# What only fills the sdist, or keeps files out of the wheel.
_LISTING = re.compile(r"(?i)(?:exclude[\w-]*|sdist\.include)\s*=\s*(?:\[[^\]]*\]|\{[^}]*\})")


@dataclass(frozen=True, kw_only=True)
class CudaUse:
    compiles_kernels: bool  # so a wheel for CUDA must hold some
    needs_nvcc: bool  # or may, for torch's CUDA headers or for a library that it vendors
    is_for_cuda: bool  # so a wheel for CUDA differs from one for the CPU


def find_cuda_use(folder: Path) -> CudaUse:
    paths = [path for file in walk(folder) if not is_test_or_example(path := file.relative_to(folder))]
    own = [path for path in paths if not is_aside(path)]
    build_files = {path: read_code(folder / path) for path in paths if path.name.lower().endswith(_BUILD_FILES)}
    script = _PLAIN_IMPORT.sub("", SetupScript(folder).text)
    own_build = _LISTING.sub("", "\n[\n".join([script, *(build_files[path] for path in own if path in build_files)]))
    ships_cu = any(map(_NAMES_CU.search, _DATA.findall(own_build)))
    own_build = _DATA.sub("", own_build)
    names_cu, turns_on = bool(_NAMES_CU.search(own_build)), bool(_TURNS_CUDA_ON.search(own_build))

    def is_compiled(cu: Path) -> bool:
        """Whether the build compiles a file. One that goes into the wheel as it is, is compiled at run time."""
        in_package = any((folder / parent / "__init__.py").is_file() for parent in cu.parents[:-1])
        return names_cu or (not is_aside(cu) and not ships_cu and (turns_on or not in_package))

    includes: set[tuple[bool, bool]] = set()  # whether by someone else's code, and whether of torch's CUDA headers
    uses_nvrtc = False
    for path in (path for path in paths if path.suffix in (*COMPILED, *HEADERS) and path.suffix != ".cu"):
        code = read_code(folder / path)
        includes |= {(is_aside(path), bool(of_torch)) for of_torch in _INCLUDES_CUDA.findall(code)}
        uses_nvrtc = uses_nvrtc or (not is_aside(path) and "nvrtc" in code.lower())
    takes_cu = any(is_compiled(path) for path in paths if path.suffix == ".cu")
    asks = takes_cu or names_cu or (reaches_above(own_build) and _checkout_has_cu(folder))
    vendored_asks = any(_TURNS_CUDA_ON.search(text) for path, text in build_files.items() if is_aside(path))
    has_hip = any(path.suffix == ".hip" for path in own)  # CUDAExtension builds those too
    return CudaUse(
        compiles_kernels=takes_cu and ("CUDAExtension" in own_build or not uses_nvrtc),  # else they may be embedded
        needs_nvcc=asks or turns_on or vendored_asks or any(of_torch for _, of_torch in includes),
        is_for_cuda=asks or (turns_on and not has_hip) or any(not aside for aside, _ in includes),
    )


def _checkout_has_cu(folder: Path) -> bool:
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    outside = (file for file in walk(top) if file.suffix == ".cu" and not file.is_relative_to(folder))
    return any(not is_aside(file.relative_to(top)) for file in outside)
