"""A project's native sources and CMake files, and what they use."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelkiln.project.files import CMAKE, COMPILED, HEADERS, read_code, walk

_OTHER_LANGUAGES = (".pyx", ".rs", ".i", ".f90")  # their bindings are generated, and cannot be read here


def _include(headers: str) -> str:
    return rf'#[ \t]*include[ \t]*[<"](?:{headers})'


_STABLE_HEADERS = r"torch/(?:csrc/stable/|headeronly/|csrc/inductor/aoti_torch/(?:c/|generated/c_shim))"
_IN_CODE = {
    "stable torch": _include(_STABLE_HEADERS),
    "classic torch": _include(rf"(?!{_STABLE_HEADERS})(?:torch|ATen|c10|THC?)/"),
    "bindings": _include(r"pybind11/|boost/python|torch/(?:extension|python)\.h") + "|PYBIND11_MODULE",
    "cpython": _include("nanobind/") + r"|Py(?<![A-Za-z0-9]Py)(?!Init_|MODINIT_FUNC|Object\b|_LIMITED_API)[A-Z_]",
    "limited api": r"#[ \t]*define[ \t]+Py_LIMITED_API",
}
_IN_CMAKE = {
    "cmake torch": r"(?i)find_package\s*\(\s*Torch\b",
    "cmake python": r"(?i)pybind11|nanobind|cython|swig|python3?_add_library|python3?::|python3?_libraries|soabi"
    r"|ext_suffix|torch_python",
    "limited api": r"USE_SABI|SABI_COMPONENT|SABIModule|STABLE_ABI\b|Py_LIMITED_API",
    "cuda required": r"(?i)project\s*\([^)]*\bCUDA\b",
    "reaches above": r"\.\./",
}


@dataclass(frozen=True)
class Source:
    path: Path  # relative to the folder that was searched
    uses: frozenset[str]  # keys of the tables above
    torch_target: str | None = None  # the oldest torch that it asks for


def read_sources(folder: Path) -> list[Source]:
    sources = []
    for file in walk(folder):
        path, name = file.relative_to(folder), file.name.lower().removesuffix(".in")
        if name.endswith(_OTHER_LANGUAGES):
            sources.append(Source(path, frozenset({"other language"})))
        elif name.endswith((*COMPILED, *HEADERS, *CMAKE)):
            sources.append(_read(path, read_code(file), _IN_CMAKE if name.endswith(CMAKE) else _IN_CODE))
    return sources


def torch_target_in(text: str) -> str | None:
    """The torch that TORCH_TARGET_VERSION or CMake's find_package names."""
    if match := re.search(r"TORCH_TARGET_VERSION[\s=,'\"(]+0x0?([1-9])([0-9a-fA-F]{2})0{12}", text):
        return f"{match[1]}.{int(match[2], 16)}"
    match = re.search(r"(?i)find_package\s*\(\s*Torch\s+(\d\.\d+)", text)
    return match and match[1]


def _read(path: Path, text: str, patterns: dict[str, str]) -> Source:
    uses = frozenset(name for name, pattern in patterns.items() if re.search(pattern, text))
    return Source(path, uses, torch_target_in(text))
