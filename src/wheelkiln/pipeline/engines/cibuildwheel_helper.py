"""Runs inside cibuildwheel's build environment, which has pip and build but not wheelkiln.

helper.py prepare | finish | install-torch | repair WHEEL DESTINATION
"""

import importlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).resolve().parent


def _run(*command: str, **variables: str) -> None:
    if status := subprocess.call(command, env={**os.environ, **variables}):
        sys.exit(status)


def _pip_install(*arguments: str, **variables: str) -> None:
    _run(sys.executable, "-m", "pip", "install", *arguments, **variables)


def _install_torch(order: dict[str, Any]) -> None:
    index = os.environ.get("WHEELKILN_TORCH_URL")
    _pip_install(f"torch=={order['torch']}.*", **({"PIP_INDEX_URL": index} if index else {}))


def _check_torch(order: dict[str, Any]) -> None:
    query = [sys.executable, "-W", "ignore", "-c", "import torch; print(torch.__version__)"]
    found = subprocess.check_output(query, text=True).strip()
    if not re.fullmatch(rf"{re.escape(order['torch'])}\.\d+\+{re.escape(order['backend'])}", found):
        sys.exit(f"[wheelkiln] error: the build needs the {order['backend']} torch {order['torch']}, but has {found}")


def _install_beside_torch(requirements: Iterable[str], order: dict[str, Any]) -> None:
    if others := sorted(text for text in requirements if not re.match(r"\s*torch(?![\w.-])", text, re.IGNORECASE)):
        _pip_install(f"torch=={order['torch']}.*", *others)


def _prepare(order: dict[str, Any]) -> None:
    if order["prefix"] and not Path(order["prefix"]).exists():  # in a container; the prefix names itself by its path
        Path(order["prefix"]).parent.mkdir(parents=True, exist_ok=True)
        Path(order["prefix"]).symlink_to(_FOLDER / "libraries")
    _install_torch(order)
    _pip_install("build", *order["undeclared"])
    _install_beside_torch(_builder(order).build_system_requires, order)


def _finish(order: dict[str, Any]) -> None:
    """Check torch and install what the backend asks for, after the project's own before-build."""
    _check_torch(order)
    _install_beside_torch(_builder(order).get_requires_for_build("wheel", order["config_settings"]), order)


def _builder(order: dict[str, Any]) -> Any:
    importlib.invalidate_caches()
    return importlib.import_module("build").ProjectBuilder(_FOLDER.parent / order["source"])


def _repair(order: dict[str, Any], wheel: str, destination: str) -> None:
    excluded = [f"--exclude={pattern}" for pattern in order["never_bundled"]]
    folders = os.pathsep.join(order["library_folders"])
    if os.name == "nt":
        _pip_install("delvewheel")
        options = ["--ignore-existing", f"--add-path={folders}", "-w", destination]
        _run(sys.executable, "-m", "delvewheel", "repair", *options, *excluded, wheel)
    else:
        _run("auditwheel", "repair", "-w", destination, *excluded, wheel, AUDITWHEEL_LD_LIBRARY_PATH=folders)


def _main(action: str, *paths: str) -> None:
    order = json.loads((_FOLDER / "order.json").read_text(encoding="utf-8"))
    if action == "repair":
        _repair(order, *paths)
    else:
        {"prepare": _prepare, "finish": _finish, "install-torch": _install_torch}[action](order)


if __name__ == "__main__":
    _main(*sys.argv[1:])
