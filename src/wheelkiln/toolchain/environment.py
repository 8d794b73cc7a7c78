"""Clean Python environments, each made for one use from a cached template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelkiln.errors import StepError
from wheelkiln.matrix.platforms import host_system
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.files import link_tree
from wheelkiln.toolchain.python import provide_python, python_of
from wheelkiln.toolchain.uv import WINDOWS_WHEELS, resolve, run_uv, run_uv_offline

# PyPI has these for its own torch's backend only.
_BUILT_FOR_ONE_TORCH = re.compile(r"(?i)torch(vision|audio|codec)(?![\w.-])")
_BY_URL = re.compile(r"\s*([\w.-]+)[^;]*@")


@dataclass(frozen=True)
class Environment:
    """A virtual environment on Linux. On Windows, a whole copy of CPython."""

    cache: Cache
    path: Path
    os: str
    installer_python: Path  # of the same version, and able to run on this host
    held: tuple[str, ...] = ()  # requirements that no install may change
    torch_index: str | None = None  # where torch came from, unless that is PyPI
    template: "Environment | None" = None  # what this one is a copy of

    @property
    def python(self) -> Path:
        return self.path / ("python.exe" if self.os == "windows" else "bin/python")

    @property
    def site_packages(self) -> Path:
        return next(self.path.glob("Lib/site-packages" if self.os == "windows" else "lib/python*/site-packages"))

    @property
    def uv_options(self) -> tuple[str, ...]:
        if self.os == "windows":
            return "--python", str(self.installer_python), "--target", str(self.site_packages), *WINDOWS_WHEELS
        return "--python", str(self.python)

    @property
    def _headers(self) -> list[Path]:
        return [*self.site_packages.glob("torch/include"), *self.site_packages.glob("nvidia/*/include")]

    def create(self, log: Log, version: str) -> None:
        if self.os == "windows":
            link_tree(provide_python(self.cache, log, version, self.os), self.path)
        else:
            options = ["--relocatable", "--no-project", f"--python={self.installer_python}"]
            run_uv(self.cache, log, ["venv", *options, self.path])

    def copy(self, path: Path, *, with_own_headers: bool = True) -> "Environment":
        """Mostly hard links. torch's sources and headers, which projects are known to patch, are real copies."""
        torch = str(self.site_packages / "torch")
        endings = (".py", ".h", ".cuh", ".cmake") if with_own_headers else (".py",)
        shared = [] if with_own_headers or host_system() == "windows" else list(map(str, self._headers))
        link_tree(self.path, path, copied=lambda file: file.startswith(torch) and file.endswith(endings), shared=shared)
        return replace(self, path=path, template=self)

    def install(self, requirements: Sequence[str], log: Log, wheel: Path | None = None) -> None:
        """With `wheel`, the requirements must hold those of that wheel, so that their versions are tracked."""
        if not requirements and not wheel:
            return
        if self.torch_index and (companions := list(filter(_BUILT_FOR_ONE_TORCH.match, requirements))):
            self.cache.used.untracked = True
            arguments = ["pip", "install", "--link-mode=copy", *self.uv_options, "--", *self.held, *companions]
            run_uv(self.cache, log, arguments, {"UV_INDEX": self.torch_index})
        question = (*(self.template or self).uv_options, "--", *self.held, *sorted(requirements))
        resolution = resolve(self.cache, question) if requirements else None
        if resolution:
            self.cache.used.resolutions[question] = resolution.changes
        if requirements and (resolution is None or any("@" in text for text in requirements)):  # a URL can change
            self.cache.used.untracked = True
        # Copied, so that nothing done to these packages reaches uv's cache.
        packages = [*self.held, *requirements, *([str(wheel)] if wheel else [])]
        # uv would reuse what it built from a folder until that folder's pyproject.toml changes.
        fresh = [f"--reinstall-package={url[1]}" for text in requirements if (url := _BY_URL.match(text))]
        arguments = ["pip", "install", "--link-mode=copy", *fresh, *self.uv_options, "--", *packages]
        # The index was asked just now, so it has nothing to add if the packages are in the cache.
        if not (resolution and run_uv_offline(self.cache, log, arguments)):
            run_uv(self.cache, log, arguments)

    def check_template(self) -> None:
        """Call it after use: what ran here may have written through a link."""
        if self.template and (changed := self.cache.discard_if_changed(self.template.path)):
            raise StepError(
                f"{changed[0].relative_to(self.template.path)} was changed in place, and other cells share that file; "
                "write a new file instead, and move it over the old one"
            )


def make_empty_environment(cache: Cache, log: Log, python: str, path: Path, os: str = "linux") -> Environment:
    installer = installer_python(cache, log, python)
    template = cache.entry(
        f"py{python}-{os}", installer, lambda folder: Environment(cache, folder, os, installer).create(log, python)
    )
    return Environment(cache, template, os, installer).copy(path)


def installer_python(cache: Cache, log: Log, version: str) -> Path:
    provide_python(cache, log, version, host_system())
    return python_of(cache, version)
