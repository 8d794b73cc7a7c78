"""What a project's files say about its build, read without running them."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".pyx", ".sycl")
_HEADERS = (".h", ".hpp", ".cuh")
_BUILD_FILES = ("setup.py", "setup.cfg", "pyproject.toml", "CMakeLists.txt", "meson.build")
_LARGEST_READ = 1 << 20

_ASKS_FOR_NVCC = re.compile(
    r"\bCUDAExtension\b|\w\.cu\b|\*\.cu\b|(?i:(?:project|enable_language|check_language)\s*\([^)]*\s?)\bCUDA\b"
)
_INCLUDES_TORCHS_CUDA = re.compile(r"#\s*include\s*[<\"](?:ATen|c10)/cuda/")
# FORCE_BUILD keeps the projects that have it from downloading a prebuilt wheel instead.
_SWITCH = re.compile(r"""["'](\w*FORCE_CUDA\w*|\w+_FORCE_BUILD)["'](?:[^\n]*?==\s*["'](\w+)["'])?""")

# What a setup.py expects of the environment that torch was installed in, by the module that it imports.
_UNDECLARED = {
    "Cython": "cython",
    "ninja": "ninja",
    "numpy": "numpy",
    "packaging": "packaging",
    "pkg_resources": "setuptools<81",
    "psutil": "psutil",
    "pybind11": "pybind11",
    "wheel": "wheel",
}


@dataclass(frozen=True, kw_only=True)
class Survey:
    source_count: int = 0
    has_cuda_sources: bool = False
    needs_nvcc: bool = False
    switches: Mapping[str, str] = field(default_factory=dict)  # the project's own, with the value that turns each on
    asks_for_gpu: bool = False  # it builds GPU code only where it sees a GPU, and has no switch for that
    undeclared_requirements: tuple[str, ...] = ()


def survey_project(source: Path) -> Survey:
    files = list(_files(source))
    setup = _read(source / "setup.py")
    build_text = "\n".join(_read(file) for file in files if file.name in _BUILD_FILES or file.suffix == ".cmake")
    has_cuda_sources = any(file.suffix == ".cu" for file in files)
    native = (file for file in files if file.suffix in (*_COMPILED, *_HEADERS))
    switches = {name: value for name, value in _SWITCH.findall(setup) if value not in ("0", "FALSE", "OFF")}
    statements = re.findall(r"^\s*(?:from\s+(\w+)|import\s+(.+))", setup, re.MULTILINE)
    imported = {name for statement in statements for name in re.findall(r"(?:^|,\s*)(\w+)", "".join(statement))}
    return Survey(
        source_count=sum(file.suffix in _COMPILED for file in files),
        has_cuda_sources=has_cuda_sources,
        needs_nvcc=has_cuda_sources
        or bool(_ASKS_FOR_NVCC.search(re.sub(r"(?m)^\s*#.*", "", build_text)))
        or any(_INCLUDES_TORCHS_CUDA.search(_read(file)) for file in native),
        switches={name: value or "1" for name, value in switches.items()},
        asks_for_gpu=bool(re.search(r"cuda\.(is_available|device_count|get_device_capability)\(", setup))
        and not re.search(r"FORCE_CUDA|TORCH_CUDA_ARCH_LIST", setup),
        undeclared_requirements=tuple(
            requirement
            for module, requirement in _UNDECLARED.items()
            if module in imported and not (source / module).exists()
        ),
    )


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names)


def _read(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        return stream.read(_LARGEST_READ).decode(errors="replace")
