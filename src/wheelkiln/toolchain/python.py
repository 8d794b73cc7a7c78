"""CPython from conda-forge, made to behave like the one that a user has."""

from pathlib import Path

from wheelkiln.matrix.platforms import Platform, require_host
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import conda_prefix, conda_recipe, remove_compiler_runtime
from wheelkiln.toolchain.files import remove_tree, replace_text

# Added to Python's build settings, which setuptools passes on to the compiler.
_DROP_FLAGS_INTO_PREFIX = """
import re as _re

_flag = _re.compile(r"(?:-isystem |-I|-B |-L|-Wl,-rpath(?:-link)?,)" + _re.escape({prefix!r}) + r"\\S*")
build_time_vars.update({{key: _flag.sub("", text) for key, text in build_time_vars.items() if isinstance(text, str)}})
"""


def provide_python(cache: Cache, log: Log, version: str, platform: Platform) -> Path:
    """The prefix of a Python such as 3.12 or 3.14t."""
    finish = _hide_dependencies if platform.has_venv else _remove_unix_lib
    return conda_prefix(cache, log, f"cpython{version}", _specs(version), platform=platform, finish=finish)


def python_of(cache: Cache, version: str) -> Path:
    """Where the host's own interpreter of a version is, once it has been provided."""
    host = require_host()
    return cache.store.path_of(f"cpython{version}", conda_recipe(_specs(version), host)) / host.python


def _specs(version: str) -> list[str]:
    number = version.removesuffix("t")
    return [f"python={number}", f"python_abi {number}.* *_cp{version.replace('.', '')}"]


def _hide_dependencies(prefix: Path) -> None:
    """Keep a build from the libraries that Python itself uses. Those flags also break on a space in the path."""
    remove_compiler_runtime(prefix)
    for settings in {file.resolve() for file in prefix.glob("lib/python3*/_sysconfigdata*.py")}:
        addition = _DROP_FLAGS_INTO_PREFIX.format(prefix=str(prefix))
        replace_text(settings, settings.read_text(encoding="utf-8") + addition)


def _remove_unix_lib(prefix: Path) -> None:
    """Remove a `lib` beside `Lib`, which Python under Wine takes for its own."""
    if "lib" in (folder.name for folder in prefix.iterdir()):
        remove_tree(prefix / "lib")
