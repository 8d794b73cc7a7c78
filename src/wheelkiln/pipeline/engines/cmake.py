"""What the local engine tells CMake."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelkiln.matrix.axes import version_key
from wheelkiln.matrix.platforms import require_host

# Projects name host folders outright, as in find_library(... PATHS /usr/local/lib).
_HIDE_THE_HOST = """\
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
file(GLOB wheelkiln_host_prefixes /usr /usr/local /usr/local/cuda* /opt/cuda* /opt/local)
list(APPEND CMAKE_IGNORE_PREFIX_PATH ${wheelkiln_host_prefixes})
foreach(prefix IN LISTS wheelkiln_host_prefixes)
  foreach(folder bin include lib lib64 include/${wheelkiln_multiarch} lib/${wheelkiln_multiarch})
    list(APPEND CMAKE_IGNORE_PATH ${prefix} ${prefix}/${folder})
  endforeach()
endforeach()
"""

_TORCH_PACKAGE = """\
set(TORCH_INCLUDE_DIRS "${TORCH_INSTALL_PREFIX}/include" "${TORCH_INSTALL_PREFIX}/include/torch/csrc/api/include")
set(TORCH_LIBRARIES torch)
set(TORCH_FOUND TRUE)
set(TORCH_CXX_FLAGS "")
if(NOT TARGET torch)
  foreach(name c10 torch_cpu torch)
    find_library(wheelkiln_${name} ${name} PATHS "${TORCH_INSTALL_PREFIX}/lib" NO_DEFAULT_PATH REQUIRED)
    add_library(${name} UNKNOWN IMPORTED)
    set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${wheelkiln_${name}}")
    target_include_directories(${name} INTERFACE ${TORCH_INCLUDE_DIRS})
    target_compile_features(${name} INTERFACE cxx_std_${wheelkiln_standard})
  endforeach()
  target_link_libraries(torch_cpu INTERFACE c10 ${CMAKE_DL_LIBS})
  target_link_libraries(torch INTERFACE torch_cpu)
  foreach(name torch_cpu torch)
    add_library(${name}_library INTERFACE IMPORTED)
    target_link_libraries(${name}_library INTERFACE ${name})
  endforeach()
endif()
"""

_TORCH_PACKAGE_VERSION = """\
if(NOT PACKAGE_VERSION VERSION_LESS "${PACKAGE_FIND_VERSION}")
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
"""


def write_toolchain_file(
    folder: Path,
    prefixes: Sequence[Path],
    settings: Mapping[str, str | Path],
    defaults: Mapping[str, str] | None = None,
) -> Path:
    lines = [f"list(APPEND CMAKE_PREFIX_PATH {_quoted(prefix)})\n" for prefix in prefixes]
    lines += [f'set({name} {_quoted(value)} CACHE STRING "" FORCE)\n' for name, value in settings.items()]
    for name, value in (defaults or {}).items():
        lines.append(f'if(NOT DEFINED {name})\n  set({name} {_quoted(value)} CACHE STRING "")\nendif()\n')
    file = folder / "toolchain.cmake"
    multiarch = f"set(wheelkiln_multiarch {require_host().multiarch})\n"
    file.write_text(multiarch + _HIDE_THE_HOST + "".join(lines), encoding="utf-8")
    return file


def write_torch_package(folder: Path, torch: Path, release: str) -> Path:
    """A `find_package(Torch)` for torch's CPU libraries, where torch's own would need nvcc or MSVC."""
    folder.mkdir(parents=True)
    standard = 20 if version_key(release) >= version_key("2.13") else 17
    facts = f"set(TORCH_INSTALL_PREFIX {_quoted(torch)})\nset(wheelkiln_standard {standard})\n"
    files = {
        "TorchConfig.cmake": facts + _TORCH_PACKAGE,
        "TorchConfigVersion.cmake": f"set(PACKAGE_VERSION {_quoted(release)})\n{_TORCH_PACKAGE_VERSION}",
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _quoted(value: str | Path) -> str:
    return f"[==[{value}]==]"
