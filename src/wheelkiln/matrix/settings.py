"""What a config can say about a cell, and how the layers of a config combine."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from wheelkiln.fields import Fields, suggest
from wheelkiln.matrix.backends import FAMILIES
from wheelkiln.matrix.label_template import read_local_version

ENGINES = ("local", "cibuildwheel")
_CUDA_LIBRARIES = ("cublas", "cufft", "curand", "cusolver", "cusparse", "npp", "nvjitlink", "nvjpeg", "nvrtc")
_UNITS = {"max-wheel-mib": "MiB", "parallel-jobs": "jobs"}
_IMAGE_FIELDS = ("{backend}", "{backend_tag}", "{cuda}", "{torch}")
AUDIT_CHECKS = (
    *("extensions", "torch-abi", "torch-pin", "python-abi", "pyinit", "dependencies"),
    *("rpath", "bundled", "backend", "glibc", "tags", "size"),
)

_PYTEST_COMMAND = re.compile(r"\s*(?:python[\d.]*\s+-m\s+)?py\.?test(?:\s+(.*))?")

Layer = Mapping[str, Any]


@dataclass(frozen=True)
class Waiver:
    """Accepts the findings of one check of the audit whose message holds the text `about`."""

    check: str
    about: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class BuildSettings:
    """What shapes a wheel. Cells that share a build must agree on all of it."""

    engine: str
    python_abi: str = "cpython"
    torch_abi: str = "classic"
    local_version: bool | str = True  # a string is a template
    extensions: tuple[str, ...] = ()
    stable_extensions: tuple[str, ...] = ()
    native_libraries: tuple[str, ...] = ()
    external_libraries: tuple[str, ...] = ()
    cuda_libraries: tuple[str, ...] = ()
    gpu_code: bool | None = None  # None leaves it to the project's files
    sycl: bool = False  # the user accepts the licence of Intel's compiler, for xpu cells
    pure_python: bool = False
    sdist: bool = False
    gpu_architectures: tuple[str, ...] = ()
    max_wheel_mib: int | None = None
    waivers: tuple[Waiver, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    config_settings: Mapping[str, str] = field(default_factory=dict)
    build_requires: tuple[str, ...] = ()
    before_build: tuple[str, ...] = ()
    build_timeout: int = 6 * 3600
    container: str | None = None
    runner: tuple[str, ...] = ()
    gpu_runner: tuple[str, ...] = ()
    parallel_jobs: int = 20  # on GitHub's free plan


@dataclass(frozen=True, kw_only=True)
class CellSettings:
    """How one cell is proven."""

    smoke: str | None = None
    smoke_requires: tuple[str, ...] = ()
    smoke_timeout: int = 600
    tests: tuple[str, ...] = ()  # pytest's arguments
    tests_timeout: int = 3600
    optional: bool = False
    release_proof: str = "ran"
    release_stand_ins: bool = False


def _read_positive(table: Fields, key: str) -> int:
    number = table.require(key, int)
    if number < 1:
        table.fail(key, f"must be a positive number of {_UNITS.get(key, 'seconds')}")
    return number


def _read_waiver(entry: Fields) -> Waiver:
    entry.allow_only(("check", "about", "reason"))
    for key in ("check", "about", "reason"):
        if not entry.require(key, str).strip():
            entry.fail(key, "is empty; a waiver names a check, a text from the finding, and why it does no harm")
    return Waiver(str(entry.choice("check", AUDIT_CHECKS)), entry.require("about", str), entry.require("reason", str))


def _read_text_table(table: Fields, key: str) -> dict[str, str]:
    """Read a table as text, numbers and booleans too. Unquoted dotted keys stay one key."""
    values = table.table(key).flattened()
    for name, value in values.items():
        if key == "environment" and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            table.fail(key, f"{name!r} cannot name an environment variable")
        if "\0" in value:
            table.fail(key, f"the value of {name} holds a NUL character")
    return values


def _read_image(table: Fields, key: str) -> str:
    for word in re.findall(r"\{[^{}]*\}?|\}", image := table.require(key, str)):
        if word not in _IMAGE_FIELDS:
            table.fail(key, f"{word!r:.60} cannot be replaced; {suggest(word, _IMAGE_FIELDS)}")
    return image


def _parse_cuda_library(text: str) -> str:
    if text.lower() not in _CUDA_LIBRARIES:
        raise ValueError(f"unknown CUDA library {text!r}; {suggest(text, _CUDA_LIBRARIES)}")
    return text.lower()


def _read_architectures(table: Fields, key: str) -> tuple[str, ...]:
    """Read a list, or one text as in TORCH_CUDA_ARCH_LIST, into the compilers' spelling."""
    names = [word.lower().replace("+ptx", "+PTX") for word in re.findall(r"[^;,\s]+", " ".join(table.strings(key)))]
    for name in names:
        if not any(re.fullmatch(family.architecture_pattern or "", name) for family in FAMILIES.values()):
            table.fail(key, f"{name!r:.60} is not a GPU architecture, such as 8.0, 9.0a+PTX or gfx942")
    return tuple(dict.fromkeys(names))


def _parse_requirement(text: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*", text):
        return text
    from packaging.requirements import InvalidRequirement, Requirement  # slow to import, and a bare name needs none

    try:
        return str(Requirement(text))
    except InvalidRequirement:
        raise ValueError(f"{text!r} is not a requirement, such as 'numpy' or 'pillow>=10'") from None


def _parse_build_requirement(text: str) -> str:
    if package_of(requirement := _parse_requirement(text)) == "torch":
        raise ValueError(f"{text!r} would replace the cell's torch; choose its version with the `torch` key")
    return requirement


def package_of(requirement: str) -> str:
    """The normalised name that a requirement starts with."""
    return re.sub(r"[._-]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def _read_smoke(table: Fields, key: str) -> str | None:
    path = table.relative_path(key)
    if pytest := _PYTEST_COMMAND.fullmatch(path or ""):
        table.fail(key, f"names a script, not a command; to run pytest, write {_as_tests(pytest[1] or 'tests')}")
    if re.match(r"python[\d.]*\s", path or ""):
        table.fail(key, "names a script, not a command; give its path alone")
    return path


def _read_tests(table: Fields, key: str) -> tuple[str, ...]:
    """Read pytest's arguments. A command line in their place would be taken for one file's name."""
    arguments = table.sequence(key)
    if pytest := _PYTEST_COMMAND.fullmatch(" ".join(arguments)):
        table.fail(key, f"lists only pytest's arguments; write {_as_tests(pytest[1] or 'tests')}")
    if len(arguments) == 1 and re.search(r"\s-\S", arguments[0]):
        table.fail(key, f"takes each argument by itself; write {_as_tests(arguments[0])}")
    return arguments


def _as_tests(command_line: str) -> str:
    words = re.findall(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""", command_line)
    return "tests = " + json.dumps([re.sub(r"""(["'])(.*?)\1""", r"\2", word) for word in words], ensure_ascii=False)


_READERS: dict[str, Callable[[Fields, str], object]] = {
    "engine": lambda table, key: table.choice(key, ENGINES),
    "python-abi": lambda table, key: table.choice(key, ("cpython", "abi3", "none")),
    "torch-abi": lambda table, key: table.choice(key, ("classic", "stable")),
    "local-version": read_local_version,
    "extensions": Fields.strings,
    "stable-extensions": Fields.strings,
    "native-libraries": Fields.strings,
    "external-libraries": Fields.strings,
    "gpu-code": lambda table, key: table.require(key, bool),
    "sycl": lambda table, key: table.require(key, bool),
    "pure-python": lambda table, key: table.require(key, bool),
    "sdist": lambda table, key: table.require(key, bool),
    "cuda-libraries": lambda table, key: table.strings(key, _parse_cuda_library),
    "gpu-architectures": _read_architectures,
    "max-wheel-mib": _read_positive,
    "waiver": lambda table, key: tuple(map(_read_waiver, table.tables(key))),
    "environment": _read_text_table,
    "config-settings": _read_text_table,
    "build-requires": lambda table, key: table.strings(key, _parse_build_requirement),
    "before-build": Fields.sequence,
    "build-timeout": _read_positive,
    "container": _read_image,
    "runner": Fields.strings,
    "gpu-runner": Fields.strings,
    "parallel-jobs": _read_positive,
    "smoke": _read_smoke,
    "smoke-requires": lambda table, key: table.strings(key, _parse_requirement),
    "smoke-timeout": _read_positive,
    "tests": _read_tests,
    "tests-timeout": _read_positive,
    "optional": lambda table, key: table.require(key, bool),
    "release-proof": lambda table, key: table.choice(key, ("audited", "ran", "ran-on-device")),
    "release-stand-ins": lambda table, key: table.require(key, bool),
}
SETTING_KEYS = tuple(_READERS)
_LISTS_THAT_ADD_UP = ("native_libraries", "external_libraries", "cuda_libraries", "smoke_requires", "waivers")


def read_layer(table: Fields) -> Layer:
    """The settings that one table gives, by their field names."""
    names = {key: "waivers" if key == "waiver" else key.replace("-", "_") for key in _READERS if key in table}
    return {name: _READERS[key](table, key) for key, name in names.items()}


def combine(layers: Iterable[Layer]) -> tuple[BuildSettings, CellSettings]:
    """Combine layers. Later ones win, except that tables merge and lists of packages and waivers add up."""
    values: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if isinstance(value, dict):
                values[name] = {**values.get(name, {}), **value}
            elif name in _LISTS_THAT_ADD_UP:
                values[name] = tuple(dict.fromkeys((*values.get(name, ()), *value)))
            elif name == "build_requires":  # a later pin of a package replaces an earlier one
                named = set(map(package_of, value))
                values[name] = (*(each for each in values.get(name, ()) if package_of(each) not in named), *value)
            else:
                values[name] = value
    cell_values = {each.name: values.pop(each.name) for each in fields(CellSettings) if each.name in values}
    return BuildSettings(**values), CellSettings(**cell_values)
