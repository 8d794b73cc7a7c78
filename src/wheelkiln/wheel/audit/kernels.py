"""The part of the `backend` check that looks at GPU code: it is there, and for the GPUs that the config names."""

import re
from collections.abc import Collection, Iterator

from wheelkiln.matrix.backends import Backend
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.backend import gpu_evidence
from wheelkiln.wheel.audit.model import Expectations, Finding, error_if, some_of
from wheelkiln.wheel.binary import Binary
from wheelkiln.wheel.gpu_code import in_order


def check_kernels(wheel: Wheel, expected: Expectations) -> Iterator[Finding]:
    backend, family = expected.label.backend, expected.family
    if backend is None or family not in ("cuda", "rocm"):  # an xpu wheel may be CPU code built against XPU torch
        return
    own = [binary.gpu_code for binary in wheel.binaries if not _is_vendors(binary)]
    codes = [code for code in own if code and code.family == family]
    remedy = f"make the build turn {family} on, or drop this backend"
    if not any(found == family for binary in wheel.binaries for found, _ in gpu_evidence(binary)):
        yield error_if(
            expected.from_build,
            "backend",
            f"the wheel is for {backend} but holds no {family} code, so users' GPUs would go unused; {remedy}",
        )
    elif not codes and expected.has_cuda_sources and family == "cuda":
        yield Finding(
            "backend",
            f"the project compiles .cu files, but the wheel for {backend} holds no kernel, so its operators would "
            f"fail on a GPU or run on the CPU; {remedy}",
        )
    releases = {release for code in codes for release in code.cuda_releases}
    if releases and Backend(backend).cuda not in releases:
        yield Finding(
            "backend",
            f"the wheel is for {backend}, but its kernels come from CUDA {some_of(releases)}, so they may not run "
            f"where that torch does; build it with the CUDA {Backend(backend).cuda} toolkit",
        )
    if codes and all(code.architectures for code in codes):
        present = {name for code in codes for name in code.architectures}
        for entry in expected.gpu_architectures:
            if shortfall := (_cuda_shortfall if family == "cuda" else _rocm_shortfall)(entry, present):
                is_certain, outcome = shortfall
                yield error_if(
                    is_certain,
                    "backend",
                    f"gpu-architectures has {entry}, but the wheel has {' '.join(in_order(present))}, so {outcome}; "
                    "make the build follow the list, or take that out of it",
                )


def _is_vendors(binary: Binary) -> bool:
    name = binary.path.name
    return providers.is_grafted(binary.path) or bool(providers.gpu_family_of(name) and not providers.is_torch(name))


def _cuda_shortfall(entry: str, present: Collection[str]) -> tuple[bool, str] | None:
    """Whether users are certain to fail for want of this entry, and how. None if it is served, or is not CUDA's."""
    wanted = re.fullmatch(r"(\d+)\.(\d)([af]?)(\+PTX)?", entry)
    if not wanted:
        return None
    number = int(wanted[1] + wanted[2])
    kinds = set()
    for kind, digits, suffix in re.findall(r"(\w+)_(\d+)([af]?)", " ".join(present)):
        in_family = int(digits) // 10 == number // 10
        if suffix == "a" or wanted[3] == "a":  # for that one GPU
            fits = int(digits) == number and suffix == "a"
        else:
            fits = int(digits) <= number and (in_family or (kind == "compute" and not suffix))
        if fits:
            kinds.add(kind)
    if not kinds:
        return True, "that GPU will fail with 'no kernel image is available'"
    if wanted[4] and not any(name.startswith("compute") for name in present):
        return True, "newer GPUs will find no PTX to compile"
    return None if "sm" in kinds else (False, "that GPU will compile PTX at its first call, which is slow")


def _rocm_shortfall(entry: str, present: Collection[str]) -> tuple[bool, str] | None:
    if not entry.startswith("gfx") or entry.partition(":")[0] in present:
        return None
    return not any(name.endswith("generic") for name in present), "that GPU may find no kernel that it can run"
