"""The `backend` check: the wheel needs only the GPU libraries that its users' torch has."""

from collections import defaultdict
from collections.abc import Iterator

from wheelkiln.fields import Fields
from wheelkiln.matrix.backends import Backend
from wheelkiln.matrix.compatibility import load_compatibility
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.dependencies import copies_of, is_required, unnumbered
from wheelkiln.wheel.audit.model import Expectations, Finding, error_if, some_of, warning
from wheelkiln.wheel.binary import Binary
from wheelkiln.wheel.requirements import allowed_torch_versions, requirements_of, torch_specifiers


def check_backend(wheel: Wheel, expected: Expectations) -> Iterator[Finding]:
    backend = expected.label.backend
    if backend is None:
        yield from _check_unlabelled(wheel)
        return
    evidence = [(family, fact) for binary in wheel.binaries for family, fact in gpu_evidence(binary)]
    for family in providers.GPU_FAMILIES:
        if family != expected.family and (facts := [fact for found, fact in evidence if found == family]):
            yield Finding(
                "backend",
                f"the wheel is for {backend}, but {facts[0]}, so it can fail beside that torch; "
                f"turn {family} off in this build",
            )
    if cuda := Backend(backend).cuda:
        for binary in wheel.binaries:
            for library in (library for library in binary.needed if not _fits(library, cuda)):
                yield Finding(
                    "backend",
                    f"the wheel is for {backend}, but {binary.path} needs {library} of another CUDA, so it can fail "
                    f"to load beside that torch; build it with the CUDA {cuda} toolkit",
                )


def gpu_evidence(binary: Binary) -> Iterator[tuple[str, str]]:
    """Each GPU family that a binary is for, and what shows it."""
    if binary.gpu_code:
        family = binary.gpu_code.family
        yield family, f"{binary.path} holds {'CUDA' if family == 'cuda' else 'ROCm'} kernels"
    for library in binary.needed:
        if found := providers.gpu_family_of(library):
            yield found, f"{binary.path} needs {library}"


def _fits(library: str, cuda: str) -> bool:
    return providers.cuda_version_of(library) in (None, cuda, cuda.partition(".")[0])


def _check_unlabelled(wheel: Wheel) -> Iterator[Finding]:
    """With no backend in its name, a wheel gets PyPI's torch, or whichever the user has."""
    requirements = requirements_of(wheel)
    from_torch = {
        library
        for binary in wheel.binaries
        for library in binary.needed
        if providers.gpu_family_of(library)
        and (providers.is_torch(library) or providers.is_brought_by_torch(library, None))
        and not (copies_of(library, wheel) or is_required(library, requirements))
    }
    remedy = "put the backend into its version, as in +cu128, or load its GPU code only when that is used"
    if not torch_specifiers(wheel):
        if any(map(providers.is_torch, from_torch)):
            yield Finding(
                "backend",
                f"the wheel needs {some_of(from_torch, 6)}, but neither its version nor a requirement says so, so it "
                f"will fail to load beside a CPU torch or another GPU's; {remedy}",
            )
        return
    is_windows = any(map(providers.is_dll, from_torch))
    if lacking := {library for library in from_torch if is_windows or providers.gpu_family_of(library) != "cuda"}:
        yield warning(
            "backend",
            f"the wheel needs {some_of(lacking)}, but PyPI's torch for "
            f"{'Windows is the CPU' if is_windows else 'Linux is the CUDA'} build, so it loads only "
            f"for users who took torch from elsewhere; {remedy}",
        )
        from_torch -= lacking
    on_pypi = _pypi_cuda_versions(wheel)
    variants = defaultdict(list)  # a package with a library for each CUDA picks one at run time
    for binary in wheel.binaries:
        variants[unnumbered(str(binary.path))].append(from_torch.intersection(binary.needed))
    wrong = {
        torch
        for torch, cuda in on_pypi.items()
        for choices in variants.values()
        if not any(all(_fits(library, cuda) for library in needed) for needed in choices)
    }
    if wrong:
        yield error_if(
            len(wrong) == len(allowed_torch_versions(wheel)),
            "backend",
            f"the wheel needs {some_of(filter(providers.cuda_major_of, from_torch))}, but PyPI's torch "
            f"{some_of(wrong)} brings another CUDA, so it will fail to load beside that; build it for the CUDA of "
            f"the torch that it requires, or {remedy}",
        )


def _pypi_cuda_versions(wheel: Wheel) -> dict[str, str]:
    """For each known torch that the wheel allows."""
    known = load_compatibility(Fields({}, source="")).releases
    backends = {torch: known[torch].pypi_backend for torch in allowed_torch_versions(wheel) if torch in known}
    return {torch: cuda for torch, backend in backends.items() if backend and (cuda := Backend(backend).cuda)}
