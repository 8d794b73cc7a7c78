"""The local engine's compile step: a PEP 517 build against exactly the cell's torch."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from build import BuildBackendException, BuildException, ProjectBuilder
from packaging.requirements import InvalidRequirement, Requirement
from pyproject_hooks import BuildBackendWarning

from wheelkiln.errors import StepError, WheelkilnError
from wheelkiln.matrix.platforms import Platform, require_host
from wheelkiln.pipeline.engines import build_watcher, numbered_folders
from wheelkiln.pipeline.engines.build_version import VARIABLE, labelled_version
from wheelkiln.pipeline.engines.engine import BuildRequest
from wheelkiln.pipeline.engines.variables import with_prefix
from wheelkiln.process import Log
from wheelkiln.process.deadline import Slots
from wheelkiln.toolchain.environment import Environment
from wheelkiln.toolchain.host import pip_variables
from wheelkiln.toolchain.tracing import tracing
from wheelkiln.wheel.requirements import is_torch_requirement


def compile_wheel(
    request: BuildRequest, environment: Environment, toolchain: Mapping[str, str], out: Path, log: Log
) -> Path:
    warnings.filterwarnings("ignore", category=BuildBackendWarning)  # the watcher has put them into the log
    settings = request.build.settings
    kind: Literal["sdist", "wheel"] = "sdist" if request.makes_sdist else "wheel"
    prefix = toolchain.get("WHEELKILN_PREFIX")
    own, config_settings = with_prefix(settings.environment, prefix), with_prefix(settings.config_settings, prefix)
    variables = {**toolchain, "VIRTUAL_ENV": str(environment.path), **own}
    if "LDFLAGS" in toolchain and "LDFLAGS" in own:
        variables["LDFLAGS"] = f"{toolchain['LDFLAGS']} {own['LDFLAGS']}"
    environment = replace(environment, held=(*environment.held, *settings.build_requires))

    def builder_with(more: Mapping[str, str]) -> ProjectBuilder:
        run_hook = partial(_run_hook, request, log, {**variables, **more})
        return ProjectBuilder(request.source, str(environment.python), run_hook)

    def install(requirements: Iterable[str]) -> None:
        environment.install([_marked_for_host(text, request.build.target.platform) for text in requirements], log)

    try:
        build_watcher.install(environment.site_packages)
        numbered_folders.install(environment.site_packages)
        install(request.added_requirements)  # first, so that a declared version wins over a guess
        if request.before_build:
            install(["pip", *_without_torch(builder_with({}).build_system_requires)])
            _run_before_build(request, environment, variables, log)
        builder = builder_with({})
        install(_without_torch(builder.build_system_requires))
        install(_without_torch(builder.get_requires_for_build(kind, config_settings)))
        if request.facts.reads_build_version:
            start = log.size
            version = labelled_version(builder_with, request.local_version, config_settings)
            log.rewind(start)  # an error of that trial is not the build's
            log.note(f"{VARIABLE} is {version}" if version else f"the project's version does not follow {VARIABLE}")
            builder = builder_with({VARIABLE: version} if version else {})
        return Path(builder.build(kind, out, config_settings))
    except BuildBackendException as error:
        if isinstance(error.exception, WheelkilnError):
            raise error.exception from None
        raise StepError(f"the build backend failed: {error}") from error
    except BuildException as error:
        raise StepError(str(error)) from error
    finally:
        environment.check_template()


def _run_hook(
    request: BuildRequest,
    log: Log,
    variables: Mapping[str, str],
    cmd: Sequence[str],
    cwd: str | None = None,
    extra_environ: Mapping[str, str] | None = None,
) -> None:
    from wheelkiln.wrappers.locks import close_slots  # which Windows cannot import, and `plan` runs there too

    messages = Path(cmd[-1])  # the folder through which the hook gets its arguments and answers
    caller = Path(cmd[1]).parent  # counts among wheelkiln's dependencies, and is touched when uv links it elsewhere
    with tracing(request.cache, log, {**variables, **(extra_environ or {})}, messages, caller) as traced:
        slots = Slots(partial(close_slots, str(request.locks)), request.seconds_lost) if request.locks else None
        log.run(cmd, env=traced, cwd=request.source, timeout=request.build.settings.build_timeout, slots=slots)


def _run_before_build(request: BuildRequest, environment: Environment, variables: Mapping[str, str], log: Log) -> None:
    def torches() -> list[tuple[str, int]]:
        records = environment.site_packages.glob("torch-*.dist-info/RECORD")
        return [(record.parent.stem, record.stat().st_ino) for record in records]

    settings, before = request.build.settings, torches()
    for command in settings.before_build:
        with tracing(request.cache, log, {**pip_variables(), **variables}) as traced:
            log.run(["/bin/sh", "-e", "-c", command], env=traced, cwd=request.root, timeout=settings.build_timeout)
    if (after := torches()) != before:
        raise StepError(
            f"before-build left {after[0][0] if after else 'no torch'} in place of the cell's own; "
            "install what needs torch with `pip install --no-deps`"
        )


def _marked_for_host(requirement: str, platform: Platform) -> str:
    """Swap the two CPUs in a cross-build's marker, so that this host's installer answers it as the target's would."""
    name, semicolon, marker = requirement.partition(";")
    if platform.is_emulated:
        swap = {platform.cpu: require_host().cpu, require_host().cpu: platform.cpu}
        marker = re.sub("|".join(swap), lambda cpu: swap[cpu[0]], marker)
    return name + semicolon + marker


def _without_torch(requirements: Iterable[str]) -> list[str]:
    try:
        return sorted(text for text in requirements if not is_torch_requirement(Requirement(text)))
    except InvalidRequirement as error:
        raise StepError(f"a build requirement is invalid: {error}") from error
