"""A project, and what its workflow's jobs upload."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from repositories import Repository
from unit.release.releases import extension

from wheelkiln.cli import main

CONFIG = """
python = ["3.10", "3.11"]
torch = ["2.10"]
backend = ["cpu", "cu128"]
os = ["linux"]
python-abi = "none"
"""
GPU = 'gpu-runner = ["gpu"]\n'
COMPILE_ERROR = "/cache/work/tmp0a1b2c3d/source/ops.cpp:12:5: error: 'axes' was not declared in this scope"
KERNEL_ERROR = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NETWORK_ERROR = "curl: (6) Could not resolve host: mirror.example.invalid"


def cells_of(backend):
    return [f"py{python}-torch2.10-{backend}-linux" for python in ("3.10", "3.11")]


def wheel_of(backend):
    return f"demo-1.0+{backend}.torch2.10-py3-none-manylinux_2_28_x86_64.whl"


@dataclass
class Collected:
    status: int
    judgement: dict
    errors: str
    out: Path

    @property
    def gate(self):
        return self.judgement["gate"]

    @property
    def verdicts(self):
        return {job["name"]: job["verdict"] for job in self.judgement["jobs"]}

    @property
    def record(self):
        return json.loads((self.out / "run.json").read_text())

    @property
    def summary(self):
        return (self.out / "summary.md").read_text(encoding="utf-8")

    @property
    def wheels(self):
        return sorted(path.name for path in self.out.glob("*.whl"))

    def history(self, cell):
        return [(job["attempt"], job["conclusion"]) for job in self.record["jobs"] if job["name"] == cell]

    def last(self, cell):
        return [job for job in self.record["jobs"] if job["name"] == cell][-1]


class WorkflowRun:
    def __init__(self, folder, capsys, config=CONFIG):
        self.project = Repository(folder / "project")
        self.commit = self.project.commit({"matrix/matrix.toml": config, "ops.cpp": ""})
        self.results, self.out, self._capsys = folder / "results", folder / "out", capsys

    def build(self, backend, *errors, attempt=1, **changes):
        """Each cell passes, unless `errors` has a log line in its place."""
        folder = self.results / "build" / f"py3-torch2.10-{backend}-linux" / str(attempt)
        self._write(folder, backend, errors, "ran", self.wheel(backend, attempt), changes)
        if not any(errors):
            (folder / wheel_of(backend)).write_bytes(self.wheel(backend, attempt))
        return folder

    def gpu(self, *errors, attempt=1, of_attempt=1, proof="ran-on-device", **changes):
        folder = self.results / "gpu" / "py3-torch2.10-cu128-linux" / str(attempt) / "1"
        self._write(folder, "cu128", errors, proof, self.wheel("cu128", of_attempt), changes)
        return folder

    def wheel(self, backend, attempt):
        """Each attempt's has other bytes."""
        folder = self.results.parent / "wheels" / str(attempt)
        if not (folder / wheel_of(backend)).exists():
            extension(folder, backend=backend, name="demo", tag="py3-none-manylinux_2_28_x86_64", code=f"# {attempt}")
        return (folder / wheel_of(backend)).read_bytes()

    def collect(self, *options):
        places = [self.results, "--project", self.project.path, "--out", self.out]
        status = main(["collect", *map(str, (*places, *options)), "--format=json"])
        output, errors = self._capsys.readouterr()
        return Collected(status, json.loads(output or "{}"), errors, self.out)

    def _write(self, folder, backend, errors, proof, content, changes):
        (folder / "logs").mkdir(parents=True)
        wheel = {"wheel": wheel_of(backend), "wheel_sha256": hashlib.sha256(content).hexdigest()}
        jobs = []
        for cell, error in zip(cells_of(backend), [*errors, None, None], strict=False):
            (folder / "logs" / f"{cell}.txt").write_text(f"{error or proof}\n")
            ending = {"conclusion": "failure", "step": "smoke"} if error else {"conclusion": "success", "proof": proof}
            jobs.append({"name": cell, "log": f"logs/{cell}.txt", **ending, **({} if any(errors) else wheel)})
        record = {"commit": self.commit, "partial": True, "planned": cells_of(backend), "jobs": jobs, **changes}
        (folder / "run.json").write_text(json.dumps(record))
