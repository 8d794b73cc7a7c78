"""The quickest real build: one C file. Like many builds, it writes into its source folder."""

import base64
import hashlib
import os
import random
import subprocess
import zipfile
from pathlib import Path

NAME = "probe-1.0-py3-none-linux_x86_64.whl"


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    subprocess.run([os.environ["CC"], "-shared", "-fPIC", "-o", "probe/libanswer.so", "answer.c"], check=True)
    files = {str(file): file.read_bytes() for file in sorted(Path("probe").iterdir())}
    files["probe/ballast"] = random.Random(0).randbytes(1 << 20)  # more than a small disk holds
    files["probe-1.0.dist-info/METADATA"] = b"Metadata-Version: 2.1\nName: probe\nVersion: 1.0\n"
    files["probe-1.0.dist-info/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"
    record = "probe-1.0.dist-info/RECORD,,\n"
    with zipfile.ZipFile(Path(wheel_directory, NAME), "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            record += f"{name},sha256={digest},{len(content)}\n"
        wheel.writestr("probe-1.0.dist-info/RECORD", record)
    return NAME
