"""What a project's files say about its build, read without running them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.project.files import COMPILED, read_code, walk
from wheelkiln.project.gpu import find_gpu_use
from wheelkiln.project.setup_script import SetupScript

# FORCE_BUILD keeps the projects that have it from downloading a prebuilt wheel instead.
_SWITCH = re.compile(r"""["'](\w*FORCE_CUDA\w*|\w+_FORCE_BUILD)["'](?:[^\n]*?==\s*["'](\w+)["'])?""")
_PROBES_GPU = re.compile(r"cuda\.(is_available|device_count|get_device_capability|get_device_properties)\(")
_READS_ARCHITECTURES = re.compile(r"""(?:getenv|get)\(["']TORCH_CUDA_ARCH_LIST|TORCH_CUDA_ARCH_LIST["'] in """)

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
class ProjectFacts:
    source_count: int = 0
    kernels: frozenset[str] = frozenset()  # the families of backends for which the build compiles GPU sources
    needs_toolkit: bool = False  # even without those
    needs_nvcc: bool = False
    switches: Mapping[str, str] = field(default_factory=dict)  # the project's own, with the value that turns each on
    asks_for_gpu: bool = False  # it builds GPU code only where it sees a GPU, and has no switch for that
    undeclared_requirements: tuple[str, ...] = ()
    reads_build_version: bool = False

    def under(self, settings: BuildSettings) -> "ProjectFacts":
        """The facts for one build, whose `gpu-code` replaces the guess."""
        if settings.gpu_code is None:
            return self
        with_sycl = ["xpu"] if settings.sycl else []  # since most projects' GPU code is not for Intel's
        kernels = self.kernels.union(("cuda", "rocm"), with_sycl) if settings.gpu_code else frozenset()
        return replace(self, kernels=kernels, needs_nvcc=settings.gpu_code or self.needs_toolkit)


def read_facts(source: Path) -> ProjectFacts:
    setup, gpu = SetupScript(source).text, find_gpu_use(source)
    switches = {name: value for name, value in _SWITCH.findall(setup) if value not in ("0", "FALSE", "OFF")}
    statements = re.findall(r"^\s*(?:from\s+(\w+)|import\s+(.+))", setup, re.MULTILINE)
    imported = {name for statement in statements for name in re.findall(r"(?:^|,\s*)(\w+)", "".join(statement))}
    return ProjectFacts(
        source_count=sum(file.suffix in (*COMPILED, ".pyx") for file in walk(source)),
        kernels=gpu.kernels | {"rocm"} if gpu.can_hipify else gpu.kernels,
        needs_toolkit=gpu.needs_toolkit,
        needs_nvcc=gpu.needs_toolkit or gpu.may_need_nvcc,
        switches={name: value or "1" for name, value in switches.items()},
        asks_for_gpu=bool(_PROBES_GPU.search(setup))
        and not (_READS_ARCHITECTURES.search(setup) or any("CUDA" in name for name in switches)),
        reads_build_version=any(
            re.search(r"\bBUILD_VERSION\b", text)
            for text in (setup, *(read_code(file) for file in walk(source, depth=2) if file.suffix in (".py", ".toml")))
        ),
        undeclared_requirements=tuple(
            requirement
            for module, requirement in _UNDECLARED.items()
            if module in imported and not (source / module).exists()
        ),
    )
