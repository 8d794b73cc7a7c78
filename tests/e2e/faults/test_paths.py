"""Spaces and non-ASCII letters in the project, the output folder and the cache, with real torch and no double."""

import shutil
from pathlib import Path

from e2e.builds import wheelkiln


def test_cmake_and_setuptools_projects_build_in_any_folder(cache, shared_cache, tmp_path):
    for downloads in ("uv", "conda"):
        (cache / downloads).symlink_to(shared_cache / downloads)
    for name, options in {"tiny": [], "legacy": ["--config=kiln.toml", "--smoke=smoke.py"]}.items():
        project = shutil.copytree(Path(__file__).parent.parent / "projects" / name, tmp_path / f"my {name} é")
        (project / "kiln.toml").write_text('python = 3.10\ntorch = 2.10\nnative-libraries = "libdeflate"\n')

        result = wheelkiln("build", project, project / "out 窯", *options, variables={"WHEELKILN_CACHE": str(cache)})

        assert (result.status, len(result.jobs), len(result.wheels)) == (0, 1, 1), result.logs
