"""A loopback index that has one package: a torch that is a version number, a table and an empty library."""

import contextlib
import functools
import http.server
import subprocess
import threading

from wheel.wheelfile import WheelFile

_RELEASES = [("2.9.0+cpu", "cp310"), ("2.10.0+cpu", "cp310")]
_RELEASES += [(version, python) for version in ("2.11.0+cu128", "2.10.0+cu130") for python in ("cp310", "cp314")]
_INIT = """
import os
from torch import cuda
from torch.version import __version__

with open(os.path.join(__path__[0], "lib", "table"), "rb") as table:
    assert not any(table.read()), "this torch is spoilt"
"""


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving_torch(folder):
    """Yields the value for WHEELKILN_TORCH_INDEX."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gcc", "-shared", "-nostdlib", "-xc", "/dev/null", "-o", folder / "empty.so"], check=True)
    for version, python in _RELEASES:
        page, tag = folder / version.partition("+")[2] / "torch", f"{python}-{python}-linux_x86_64"
        page.mkdir(parents=True, exist_ok=True)
        with WheelFile(page / f"torch-{version}-{tag}.whl", "w") as wheel:
            wheel.writestr("torch/__init__.py", _INIT)
            wheel.writestr("torch/lib/table", bytes(1 << 16))
            wheel.writestr("torch/cuda.py", "def is_available(): return False\n")
            wheel.writestr("torch/version.py", f"__version__ = '{version}'\n")
            wheel.write(folder / "empty.so", "torch/lib/libtorch_cpu.so")
            info = f"torch-{version}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Handler, directory=folder)) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05})
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{{backend}}"
        finally:
            server.shutdown()
            thread.join()
