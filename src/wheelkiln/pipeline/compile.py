"""The compile step: a PEP 517 build against exactly the cell's torch."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from build import BuildBackendException, BuildException, ProjectBuilder
from packaging.requirements import InvalidRequirement, Requirement

from wheelkiln.errors import StepError, WheelkilnError
from wheelkiln.matrix.settings import BuildSettings
from wheelkiln.pipeline.workshop import Workshop
from wheelkiln.process import Log
from wheelkiln.wheel.relabel import is_torch_requirement

_FLAGS_THAT_ADD_UP = ("LDFLAGS",)


def compile_wheel(source: Path, out: Path, workshop: Workshop, settings: BuildSettings, log: Log) -> Path:
    variables = {**workshop.variables, **settings.environment}
    for name in _FLAGS_THAT_ADD_UP:
        if name in workshop.variables and name in settings.environment:
            variables[name] = f"{workshop.variables[name]} {settings.environment[name]}"

    def run_hook(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
        log.run(cmd, env={**variables, **(extra_environ or {})}, cwd=source, timeout=settings.build_timeout)

    try:
        with warnings.catch_warnings():  # the backend's own, which the log has no use for
            warnings.simplefilter("ignore")
            builder = ProjectBuilder(source, str(workshop.environment.python), run_hook)
            workshop.environment.install(_without_torch(builder.build_system_requires), log)
            more = builder.get_requires_for_build("wheel", settings.build_settings)
            workshop.environment.install(_without_torch(more), log)
            return Path(builder.build("wheel", out, settings.build_settings))
    except BuildBackendException as error:
        if isinstance(error.exception, WheelkilnError):
            raise error.exception from None
        raise StepError(f"the build backend failed: {error}") from error
    except BuildException as error:
        raise StepError(str(error)) from error


def _without_torch(requirements: Iterable[str]) -> list[str]:
    try:
        return sorted(text for text in requirements if not is_torch_requirement(Requirement(text)))
    except InvalidRequirement as error:
        raise StepError(f"a build requirement is invalid: {error}") from error
