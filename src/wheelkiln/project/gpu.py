"""Whether a project has GPU code, and whether its build compiles it."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.project.extent import files_of_project
from wheelkiln.project.files import CMAKE, COMPILED, HEADERS, backend_family_of, is_aside, is_test_or_example, read_code
from wheelkiln.project.setup_script import SetupScript

_BUILD_FILES = (*CMAKE, "setup.cfg", "pyproject.toml", "meson.build")
_SPEAKS_OF = {
    ".cu": re.compile(r"(?i)cuda|nvcc"),
    ".hip": re.compile(r"(?i)(?<![a-z])hip|rocm"),
    ".sycl": re.compile(r"(?i)sycl|icpx"),
}
_TURNS_SYCL_ON = re.compile(r"\bSyclExtension\b|-fsycl|add_sycl_to_target")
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
class GpuUse:
    kernels: frozenset[str]  # the families of backends whose wheels must hold some
    can_hipify: bool  # its CUDA kernels become ROCm's where torch is for that
    needs_toolkit: bool  # with or without kernels, for CUDAExtension, CMake's CUDA or torch's CUDA headers
    may_need_nvcc: bool  # for .cu files, be they only named, or a vendored library's
    is_for_cuda: bool  # so a wheel for CUDA differs from one for the CPU


def find_gpu_use(folder: Path) -> GpuUse:
    script = SetupScript(folder).text
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    reached = [path for path in files_of_project(folder, top, script) if not is_test_or_example(path)]
    paths = [path for path in reached if path.parts[0] != ".."]
    build_files = {path: read_code(folder / path) for path in paths if path.name.lower().endswith(_BUILD_FILES)}
    own_files = (text for path, text in build_files.items() if not is_aside(path))
    build = _LISTING.sub("", "\n[\n".join([_PLAIN_IMPORT.sub("", script), *own_files]))
    data, build = " ".join(_DATA.findall(build)), _DATA.sub("", build)
    turns_on = bool(_TURNS_CUDA_ON.search(build))

    def leaves_out(suffix: str) -> bool:
        """Whether the build names its C++ sources, and has no word of this kind of GPU."""
        return _names_files(build, ".cpp", ".cc") and not (
            _names_files(build, suffix) or _SPEAKS_OF[suffix].search(build)
        )

    def compiles(suffix: str) -> bool:
        """Whether the build compiles such files. One that goes into the wheel as it is, is compiled at run time."""
        files = [path for path in paths if path.suffix == suffix]
        if _names_files(build, suffix):
            return bool(files)
        own = [] if leaves_out(suffix) or _names_files(data, suffix) else [file for file in files if not is_aside(file)]
        is_on = _TURNS_SYCL_ON.search(build) if suffix == ".sycl" else turns_on
        return any(is_on or not _is_in_package(folder, file) for file in own)

    includes: set[tuple[bool, bool]] = set()  # whether by code that says little, and whether of torch's CUDA headers
    uses_nvrtc, leaves_cuda_out = False, leaves_out(".cu")
    for path in (path for path in paths if path.suffix in (*COMPILED, *HEADERS) and path.suffix != ".cu"):
        code, aside = (
            read_code(folder / path),
            is_aside(path) or (leaves_cuda_out and backend_family_of(path) == "cuda"),
        )
        includes |= {(aside, bool(of_torch)) for of_torch in _INCLUDES_CUDA.findall(code)}
        uses_nvrtc = uses_nvrtc or (not aside and "nvrtc" in code.lower())
    takes_cu, takes_hip = compiles(".cu"), compiles(".hip")
    may_embed = uses_nvrtc and "CUDAExtension" not in build
    above = any(path.suffix == ".cu" and path.parts[0] == ".." and not is_aside(path) for path in reached)
    asks = takes_cu or above or _names_files(build, ".cu")
    return GpuUse(
        kernels=frozenset(["cuda"] * (takes_cu and not may_embed) + ["rocm"] * takes_hip + ["xpu"] * compiles(".sycl")),
        can_hipify=takes_cu and "CUDAExtension" in build,
        needs_toolkit=turns_on or any(of_torch for _, of_torch in includes),
        may_need_nvcc=asks or any(_TURNS_CUDA_ON.search(text) for path, text in build_files.items() if is_aside(path)),
        # CUDAExtension builds .hip files too.
        is_for_cuda=asks or (turns_on and not takes_hip) or any(not aside for aside, _ in includes),
    )


def _names_files(text: str, *suffixes: str) -> bool:
    """Whether a build's text has a file or a pattern with such a suffix. `torch.version.hip` is neither."""
    return any(re.search(rf"""[\w*}}"'](?<!\.version){re.escape(suffix)}\b""", text) for suffix in suffixes)


def _is_in_package(folder: Path, file: Path) -> bool:
    return any((folder / parent / "__init__.py").is_file() for parent in file.parents[:-1])
