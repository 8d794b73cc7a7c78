"""Runs in the shape of PyTorch's Nova: a project's workflow calls shared ones, which call others."""

from pathlib import Path

from e2e.github.hub import HEAD

BUILD = "pytorch/vision / build-wheel-{}"
UPLOAD = "pytorch/vision / upload / upload-wheel-{}"
NO_ARTIFACT = "##[error]Unable to download artifact(s): Artifact not found for name: wheel_{}"

_WORKFLOWS = Path(__file__).parent / "workflows"
_SHARED_COMMIT = "5" * 40
_SHARED = ("plan.yml", "build.yml", "upload.yml", "script.yml")


def add_nova_run(hub, commit=HEAD, *, name="Build Windows Wheels", file="windows.yml", **fields):
    for path in _WORKFLOWS.iterdir():
        place = {"repository": "shared/infra", "commit": _SHARED_COMMIT} if path.name in _SHARED else {}
        hub.add_workflow(path.read_text(), path.name, **place)
    calls = [(f"shared/infra/.github/workflows/{each}@main", _SHARED_COMMIT) for each in _SHARED]
    return hub.add_run(commit, name=name, file=file, calls=calls, **fields)


def add_wheels_run(hub, commit, builds, uploads):
    """Both give each cell its error, or None."""
    run = add_nova_run(hub, commit, conclusion="failure" if any([*builds.values(), *uploads.values()]) else "success")
    hub.add_job(run, "generate-matrix / generate")
    for template, cells in ((BUILD, builds), (UPLOAD, uploads)):
        for cell, error in cells.items():
            hub.add_job(run, template.format(cell), error)
    return run
