import os

import pytest

from wheelkiln.process import Log
from wheelkiln.toolchain.cache import Cache
from wheelkiln.toolchain.conda import conda_prefix


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """A folder with act, actionlint, shellcheck and jq."""
    log = Log(tmp_path_factory.mktemp("tools") / "install.txt")
    specs = ["act=0.2.87", "actionlint=1.7.12", "shellcheck=0.11", "jq=1"]
    return conda_prefix(Cache.from_environment(), log, "workflow-tools", specs) / "bin"


@pytest.fixture
def environment(tools):
    """Without the variables of a real workflow run, which these tests may be part of."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GITHUB_", "RUNNER_", "ACTIONS_", "GH_", "GIT_DIR"))
    }
    return inherited | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", "GITHUB_API_URL": ""}
