"""The matrix that init proposes for a project, with the widest ABIs that its sources show to be true."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from wheelkiln.errors import InputError
from wheelkiln.matrix.axes import host_python, version_key
from wheelkiln.matrix.backends import Backend
from wheelkiln.matrix.compatibility import Compatibility
from wheelkiln.matrix.platforms import PLATFORMS, Platform, host_platform
from wheelkiln.project.files import is_aside
from wheelkiln.project.gpu import find_gpu_use
from wheelkiln.scaffold.project import Project, torch_target_in
from wheelkiln.wheel.requirements import allows_minor

_OLDEST_PROPOSED_TORCH = "2.10"  # the first with a complete stable ABI; older ones only if the project demands them


@dataclass(frozen=True)
class Suggestion:
    value: str | None  # None where the sources leave doubt
    reason: str


@dataclass(frozen=True, kw_only=True)
class Proposal:
    first_python: str
    pythons: list[str]
    torches: list[str]  # the oldest and the newest
    other_torches: list[str]
    backends: list[str]  # the first suits the oldest torch
    platform: Platform
    python_abi: Suggestion
    torch_abi: Suggestion


def propose(project: Project, compatibility: Compatibility) -> Proposal:
    pythons_by_torch = _usable_versions(project, compatibility)
    recent = [torch for torch in pythons_by_torch if version_key(torch) >= version_key(_OLDEST_PROPOSED_TORCH)]
    candidates = recent or list(pythons_by_torch)
    torches = list(dict.fromkeys((candidates[0], candidates[-1])))
    with_oldest, with_newest = pythons_by_torch[torches[0]], pythons_by_torch[torches[-1]]
    with_both = [python for python in with_oldest if python in with_newest] or with_oldest
    pythons = sorted({*with_oldest, *with_newest}, key=version_key)
    backends = _backends(project, [compatibility.releases[torch].pypi_backend for torch in torches])
    platform = _platform(backends)
    backends = [backend for backend in backends if Backend(backend).family in platform.backends]
    built = project.built_for({Backend(backend).family for backend in backends})
    return Proposal(
        first_python=host_python() if host_python() in with_both else with_both[0],
        pythons=pythons,
        torches=torches,
        other_torches=[torch for torch in pythons_by_torch if torch not in torches],
        backends=backends,
        platform=platform,
        python_abi=_suggest_python_abi(built, pythons[0], torches[0]),
        torch_abi=_suggest_torch_abi(built),
    )


def _usable_versions(project: Project, compatibility: Compatibility) -> dict[str, list[str]]:
    """For each torch that the project allows, oldest first, the Pythons that both allow."""
    declarations = project.declarations
    known = sorted(compatibility.releases, key=version_key)
    targets = [source.torch_target for source in project.sources if not is_aside(source.path)]
    floor = max(filter(None, [*targets, torch_target_in(declarations.script.text), "0.0"]), key=version_key)
    required = declarations.requires_torch
    torches = [torch for torch in known if version_key(torch) >= version_key(floor) and _allow(required, torch)]
    if not torches:
        wanted = " or ".join(map(str, required)) or f">={floor}"
        raise InputError(
            f"the project requires torch{wanted}, and wheelkiln knows torch {known[0]} to {known[-1]}; widen the "
            "requirement, or write a config that describes the version under [compatibility]"
        )
    if not required:  # a build requirement is a hint only, since every build gets its cell's torch
        lower_bounds = [
            SpecifierSet(f">={clause.version.removesuffix('.*').partition('+')[0]}")
            for bounds in declarations.builds_with_torch
            for clause in bounds
            if clause.operator in (">=", "==", "~=")
        ]
        torches = [torch for torch in torches if _allow(lower_bounds, torch)] or torches

    python = declarations.requires_python
    usable = {
        torch: [each for each in compatibility.releases[torch].pythons if each[-1] != "t" and _allow([python], each)]
        for torch in torches
    }
    if not any(usable.values()):
        raise InputError(
            f"the project requires Python {python}, for which torch {', '.join(torches)} has no build; "
            "widen the requirement"
        )
    return {torch: pythons for torch, pythons in usable.items() if pythons}


def _allow(alternatives: Sequence[SpecifierSet], minor: str) -> bool:
    return not alternatives or any(allows_minor(bounds, minor) for bounds in alternatives)


def _backends(project: Project, cuda_backends: Sequence[str]) -> list[str]:
    """The backends that the project has code for. `cuda_backends` are those that `pip install torch` gives."""
    classes = project.declarations.script.extension_classes()
    gpu = find_gpu_use(project.folder)
    cuda, rocm, xpu = gpu.is_for_cuda, "rocm" in gpu.kernels, "xpu" in gpu.kernels or "SyclExtension" in classes
    only_gpu_classes = classes and classes <= {"CUDAExtension", "SyclExtension"}
    gpu_only = only_gpu_classes or (cuda and project.file_using("cuda required", own=True))
    return [
        *([] if gpu_only else ["cpu"]),
        *(dict.fromkeys(cuda_backends) if cuda else []),
        *(["rocm"] if rocm else []),
        *(["xpu"] if xpu else []),
    ]


def _platform(backends: Sequence[str]) -> Platform:
    """This host's, unless torch has none of the project's backends for it."""
    host = host_platform()
    return host if host and any(Backend(each).family in host.backends for each in backends) else PLATFORMS["linux"]


def _suggest_torch_abi(project: Project) -> Suggestion:
    stable = project.file_using("stable torch", own=True)
    classic = project.file_using("classic torch")
    if classic and stable:
        return Suggestion(None, f"{stable} uses torch's stable ABI, but {classic} includes its other headers")
    if classic:
        return Suggestion("classic", f"{classic} includes headers outside torch's stable ABI")
    if not stable:
        return Suggestion(None, "no source here includes a header of torch")
    return _unless_unseen(project, Suggestion("stable", "the sources include only torch's stable headers"))


def _suggest_python_abi(project: Project, oldest_python: str, oldest_torch: str) -> Suggestion:
    declarations = project.declarations
    tag = declarations.python_tag
    if tag and tag.startswith("py") and not project.file_using("bindings", "cpython", "other language", own=True):
        return Suggestion("none", f"the build tags its wheels {tag}-none, and none of its own sources calls CPython")
    switches = declarations.script.extension_switches("py_limited_api")
    limited_extensions = bool(switches) and all(_is_on(each, oldest_python, oldest_torch) for each in switches)
    if bindings := project.file_using("bindings"):
        reason = f"{bindings} uses pybind11 or torch's Python headers"
        return (
            Suggestion(None, f"{reason}, yet the build tags its wheels {tag}") if tag else Suggestion("cpython", reason)
        )
    if generated := project.file_using("other language"):
        return Suggestion(None, f"the bindings for {generated} are generated by the build")

    caller = project.file_using("cpython")
    if caller is None and not project.file_using("stable torch", "classic torch"):
        return Suggestion(None, "the extension's sources are not here")
    # setuptools puts the Python version into a library's name by default. CMake does so only on request.
    plain_cmake = declarations.uses_cmake_alone and not project.file_using("cmake python")
    if caller is None and (limited_extensions or plain_cmake):
        return _unless_unseen(project, Suggestion("none", "no source calls CPython"))

    # torch's BuildExtension defines Py_LIMITED_API. With any other builder, the project must.
    enforced = project.file_using("limited api", own=True) or any(
        word in declarations.script.text for word in ("BuildExtension", "Py_LIMITED_API")
    )
    if enforced and (limited_extensions or (declarations.uses_cmake_alone and tag and tag.startswith("cp"))):
        floor = f"3.{tag[3:]}" if tag and tag.startswith("cp3") else oldest_python
        if version_key(floor) > version_key(oldest_python):
            return Suggestion(None, f"the build gives abi3 from Python {floor} on, but {oldest_python} is allowed")
        return _unless_unseen(project, Suggestion("abi3", "the build keeps to CPython's limited API"))
    if caller is None:
        return Suggestion(None, "no source calls CPython, but the build may tie its libraries to one Python")
    if tag or project.file_using("limited api") or "py_limited_api" in declarations.script.text:
        return Suggestion(None, f"{caller} uses CPython, and the build may not always keep to its limited API")
    return Suggestion("cpython", f"{caller} uses CPython, and the build does not ask for its limited API")


def _is_on(switch: bool | str, oldest_python: str, oldest_torch: str) -> bool:
    """Whether py_limited_api is on in every proposed cell.

    Projects turn it off where it cannot work: under an old torch or Python, or without the GIL. None of those is
    proposed, so a switch counts as on if it asks about nothing else and names no later version.
    """
    if isinstance(switch, bool):
        return switch
    oldest = {"2": oldest_torch, "3": oldest_python}
    versions = re.findall(r"(?<![\w.])([23])(?:\.|, )(\d+)", switch)
    return (
        bool(versions or "GIL" in switch)
        and not re.search(r"environ|getenv|argv", switch)
        and all(version_key(f"{major}.{minor}") <= version_key(oldest[major]) for major, minor in versions)
    )


def _unless_unseen(project: Project, suggestion: Suggestion) -> Suggestion:
    if project.absent_submodules:
        return Suggestion(None, f"the submodule {project.absent_submodules[0]} is not checked out")
    return suggestion
