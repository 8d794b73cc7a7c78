"""The `backend` check: the wheel holds its backend's GPU code, and no other's."""

from collections.abc import Iterator

from wheelkiln.matrix.axes import cuda_version
from wheelkiln.wheel import providers
from wheelkiln.wheel.archive import Wheel
from wheelkiln.wheel.audit.model import Finding, Promise, some_of, warning
from wheelkiln.wheel.binary import Binary


def check_backend(wheel: Wheel, promise: Promise) -> Iterator[Finding]:
    backend = promise.label.backend
    if backend is None:
        return
    evidence = [(family, fact) for binary in wheel.binaries for family, fact in _gpu_evidence(binary)]
    for family in providers.GPU_FAMILIES:
        facts = [fact for found, fact in evidence if found == family]
        if facts and family != promise.family:
            yield Finding(
                "backend",
                f"the wheel is for {backend}, but {facts[0]}, so it can fail beside that torch; "
                f"turn {family} off in this build",
            )
        # An xpu wheel may be CPU code that was built against XPU torch.
        elif not facts and family == promise.family != "xpu":
            message = (
                f"the wheel is for {backend} but holds no {family} code, so users' GPUs would go unused; "
                f"make the build turn {family} on, or drop this backend"
            )
            yield Finding("backend", message) if promise.from_build else warning("backend", message)
    if cuda := cuda_version(backend):
        yield from _check_cuda_version(wheel, backend, cuda)


def _gpu_evidence(binary: Binary) -> Iterator[tuple[str, str]]:
    if binary.has_gpu_code:
        yield "cuda", f"{binary.path} holds CUDA kernels"
    for library in binary.needed:
        if family := providers.gpu_family_of(library):
            yield family, f"{binary.path} needs {library}"


def _check_cuda_version(wheel: Wheel, backend: str, cuda: str) -> Iterator[Finding]:
    remedy = f"build it with the CUDA {cuda} toolkit"
    for binary in wheel.binaries:
        for library in binary.needed:
            if providers.cuda_major_of(library) not in (None, cuda.partition(".")[0]):
                yield Finding(
                    "backend",
                    f"the wheel is for {backend}, but {binary.path} needs {library} of another CUDA; {remedy}",
                )
    releases = {release for binary in wheel.binaries for release in binary.cuda_releases}
    if releases and cuda not in releases:
        yield Finding(
            "backend",
            f"the wheel is for {backend}, but its kernels come from CUDA {some_of(releases)}, "
            f"so they may not run where that torch does; {remedy}",
        )
