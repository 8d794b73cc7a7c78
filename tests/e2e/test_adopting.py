"""docs/adopting.md as written, with a wheelkiln that was installed from its wheel outside this checkout."""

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

WRITE, BUILD, RELEASE = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/adopting.md").read_text(encoding="utf-8"), re.S)


def test_from_nothing_to_a_wheel_that_a_user_installs_from_the_index(tiny, tmp_path):
    uv = find_uv_bin()
    subprocess.run([uv, "build", "--quiet", "--out-dir", tmp_path / "dist", ROOT], check=True)
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "tool"], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "--python", tmp_path / "tool", *tmp_path.glob("dist/*.whl")], check=True
    )
    tiny.git("rm", "-r", "matrix")
    tiny.replace("pyproject.toml", '["torch"]', '["torch==2.10.*"]\nrequires-python = "==3.10.*"')  # one cell
    variables = os.environ | {"PATH": f"{tmp_path / 'tool' / 'bin'}{os.pathsep}{os.defpath}"}
    variables.pop("UV_PYTHON", None)  # nox's own environment

    def shell(commands):
        done = subprocess.run(["sh", "-ec", commands], cwd=tiny.path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    shell(WRITE[WRITE.index("wheelkiln init") :])
    assert "cell(py3.10-torch2.10-cpu-linux)" in shell("nox --list")
    assert "gate: pass" in shell(re.sub(r".*if it has CUDA code.*", "", BUILD))

    tiny.append("matrix/matrix.toml", "release-stand-ins = true\n")  # the tests do not reach PyTorch's index
    tiny.commit({".gitignore": "wheelhouse/\nsite/\n__pycache__/\n"})
    cache, log = Cache.from_environment(), Log(tmp_path / "log.txt")
    with serving(tiny.path / "site") as (url, _), cache.workspace() as work:
        shell(RELEASE.replace("https://example.org/whl", url))
        commands = Html((tiny.path / "site/index.html").read_text(encoding="utf-8")).commands["stable/cpu/tiny"]
        user, _ = make_torch_environment(cache, log, Cell("3.10", "2.10", "cpu", "linux", "cu128"), work / "env")
        variables |= {"PATH": f"{user.python.parent}:{variables['PATH']}", "VIRTUAL_ENV": str(user.path)}
        shell(next(command for command in commands if command.startswith("uv")))
        check = "import tiny, torch; print(tiny.__file__, tiny.channels_first(torch.zeros(1, 2, 3)).shape)"
        assert re.search(r"site-packages.*\[3, 1, 2\]", shell(f"python -I -B -c '{check}'"))
