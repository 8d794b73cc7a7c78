"""docs/tutorial.md as written, with a wheelkiln that was installed from its wheel outside this checkout."""

import os
import re
import subprocess
import sys

from repositories import ROOT
from unit.release.releases import Html, serving
from uv import find_uv_bin

from wheelkiln.matrix.axes import Cell
from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.torch import make_torch_environment

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"^`([^`]+)`[^\n]*:\n\n```\w+\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))
INSTALL, START, INIT, COMMIT, BUILD, RELEASE = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
INIT_OUTPUT, BUILD_OUTPUT, RELEASE_OUTPUT = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)


def assert_shows(printed, shown):
    """`...` on the page stands for lines that it leaves out."""
    assert re.search(".*".join(map(re.escape, shown.split("...\n"))), printed, re.DOTALL), printed


def test_from_nothing_to_a_wheel_that_a_user_installs_from_the_index(tmp_path):
    uv = find_uv_bin()
    subprocess.run([uv, "build", "--quiet", "--out-dir", tmp_path / "dist", ROOT], check=True)
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "tool"], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "--python", tmp_path / "tool", *tmp_path.glob("dist/*.whl")], check=True
    )
    variables = os.environ | {"PATH": f"{tmp_path / 'tool' / 'bin'}{os.pathsep}{os.defpath}"}
    variables.pop("UV_PYTHON", None)  # nox's own environment
    variables.pop("PYTHONPATH", None)
    variables = {name: value for name, value in variables.items() if not name.startswith("GIT_")}
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    variables["GIT_CONFIG_GLOBAL"] = str(tmp_path / "gitconfig")
    project = tmp_path / "home é" / "twice"

    def shell(commands, folder=project):
        done = subprocess.run(["sh", "-ec", commands], cwd=folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "pip install PATH_TO_CLONE\n" in INSTALL  # done above, from the wheel
    project.parent.mkdir()
    shell(START, project.parent)
    for name, text in FILES.items():
        (project / name).write_text(text, encoding="utf-8")
    assert_shows(shell(INIT), INIT_OUTPUT)
    shell(COMMIT)
    assert "cell(py3.10-torch2.10-cpu-linux)" in shell("nox --list")
    built = shell(BUILD)
    assert "gate: pass" in built
    assert_shows(built, BUILD_OUTPUT)
    assert '"tests/smoke.py"' in (project / "wheelhouse" / "run.json").read_text(encoding="utf-8")

    cache, log = Cache.from_environment(), Log(tmp_path / "log.txt")
    with serving(project / "site") as (url, _), cache.workspace() as work:
        assert_shows(shell(RELEASE.replace("https://example.org/whl", url)), RELEASE_OUTPUT)
        commands = Html((project / "site/index.html").read_text(encoding="utf-8")).commands["stable/cpu/twice"]
        user, _ = make_torch_environment(cache, log, Cell("3.10", "2.10", "cpu", "linux", "cu128"), work / "env")
        variables |= {"PATH": f"{user.python.parent}:{variables['PATH']}", "VIRTUAL_ENV": str(user.path)}
        shell(next(command for command in commands if command.startswith("uv")))
        check = "import torch, twice; print(twice.__file__, twice.twice(torch.tensor([3.0])).tolist())"
        assert re.search(r"site-packages.*\[6\.0\]", shell(f"python -I -B -c '{check}'"))
