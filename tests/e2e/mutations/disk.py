"""Puts a project's files on disk."""

import subprocess

from e2e.mutations.project import OUTSIDE


def write_files(files, checkout, outside, *, before=None):
    """Writes those that differ from `before`, and removes those that are gone."""

    def path_of(name):
        return outside / name.removeprefix(OUTSIDE) if name.startswith(OUTSIDE) else checkout / name

    before = before or {}
    for name in before.keys() - files.keys():
        path_of(name).unlink()
    for name, text in files.items():
        if text != before.get(name):
            path = path_of(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace(OUTSIDE, f"{outside}/"), encoding="utf-8")
            if name.startswith(f"{OUTSIDE}lib"):
                _make_static_library(path)


def _make_static_library(source):
    subprocess.run(["gcc", "-c", "-fPIC", source.name], cwd=source.parent, check=True)
    subprocess.run(["ar", "rcs", f"{source.stem}.a", f"{source.stem}.o"], cwd=source.parent, check=True)
