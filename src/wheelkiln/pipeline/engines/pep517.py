"""The local engine's compile step: a PEP 517 build against exactly the cell's torch."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from build import BuildBackendException, BuildException, ProjectBuilder
from packaging.requirements import InvalidRequirement, Requirement
from pyproject_hooks import BuildBackendWarning

from wheelkiln.errors import StepError, WheelkilnError
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.process import Log
from wheelkiln.toolchain.environment import Environment
from wheelkiln.toolchain.tracing import tracing
from wheelkiln.wheel.requirements import is_torch_requirement


def compile_wheel(
    request: BuildRequest, environment: Environment, toolchain: Mapping[str, str], out: Path, log: Log
) -> Path:
    warnings.filterwarnings("ignore", category=BuildBackendWarning)  # the project's own, which are of no use here
    source, settings = request.source, request.build.settings
    variables = {**toolchain, **settings.environment}
    if "LDFLAGS" in toolchain and "LDFLAGS" in settings.environment:
        variables["LDFLAGS"] = f"{toolchain['LDFLAGS']} {settings.environment['LDFLAGS']}"

    def run_hook(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
        messages = Path(cmd[-1])  # the folder through which the hook gets its arguments and answers
        with tracing(request.cache, log, {**variables, **(extra_environ or {})}, messages) as traced:
            log.run(cmd, env=traced, cwd=source, timeout=settings.build_timeout)

    try:
        builder = ProjectBuilder(source, str(environment.python), run_hook)
        environment.install(request.facts.undeclared_requirements, log)  # first, so that a declared version wins
        environment.install(_without_torch(builder.build_system_requires), log)
        environment.install(_without_torch(builder.get_requires_for_build("wheel", settings.config_settings)), log)
        return Path(builder.build("wheel", out, settings.config_settings))
    except BuildBackendException as error:
        if isinstance(error.exception, WheelkilnError):
            raise error.exception from None
        raise StepError(f"the build backend failed: {error}") from error
    except BuildException as error:
        raise StepError(str(error)) from error
    finally:
        environment.check_template()


def _without_torch(requirements: Iterable[str]) -> list[str]:
    try:
        return sorted(text for text in requirements if not is_torch_requirement(Requirement(text)))
    except InvalidRequirement as error:
        raise StepError(f"a build requirement is invalid: {error}") from error
