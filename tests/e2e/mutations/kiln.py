"""Runs the wheelkiln under test, on a cache of its own, and reads what it claims."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

_CARRY = Path(__file__).parents[3] / "ci" / "objects.sh"


class CheckError(Exception):
    """A case could not be judged."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """What `build` or `smoke` claimed."""

    status: int
    gate: str
    verdicts: tuple[str, ...] = ()
    cell_passed: bool
    delivered: bool
    says_ready: bool
    reused_result: bool = False
    reused_objects: int = 0


class Kiln:
    """Serves one case at a time."""

    def __init__(self, command, cache, torch_index):
        self._command, self._cache, self._folder = command, cache, None
        self._has_double = torch_index != "off"
        unwanted = ("GITHUB_", "GIT_", "PYTHONDONTWRITEBYTECODE", "WHEELKILN_OBJECTS")
        self._variables = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        self._variables["PYTHONPYCACHEPREFIX"] = str(cache.parent / "bytecode")
        # With one job, a build that has two errors always stops at the same one.
        self._variables |= {"WHEELKILN_CACHE": str(cache), "WHEELKILN_TORCH_INDEX": torch_index, "MAX_JOBS": "1"}
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        usual = Path(os.environ.get("WHEELKILN_CACHE") or caches / "wheelkiln").expanduser().resolve()
        cache.mkdir(parents=True, exist_ok=True)
        for downloads in ("conda", "uv") if torch_index == "off" else ("conda",):  # never the double's
            (usual / downloads).mkdir(parents=True, exist_ok=True)
            if not (cache / downloads).exists():
                (cache / downloads).symlink_to(usual / downloads)

    def start_case(self, folder):
        """Forgets earlier results and object files, so that a case goes the same way alone and among others."""
        self._folder = folder
        for part in ("results", "ccache", "stages", "bisect"):
            shutil.rmtree(self._cache / part, ignore_errors=True)

    @contextlib.contextmanager
    def on_another_runner(self):
        """Builds with another folder for objects, and brings them over as the workflow does."""
        script, here = [_CARRY, self._folder / "carried"], self._variables
        self._variables = here | {"WHEELKILN_OBJECTS": str(self._folder / "objects")}
        try:
            subprocess.run([*script, "unpack"], env=self._variables, check=True)
            yield
            subprocess.run([*script, "for-cache", "success"], env=self._variables, check=True)
        finally:
            self._variables = here
        subprocess.run([*script, "unpack"], env=here, check=True)

    def tool(self, name):
        """The folder of a toolchain that a build has installed."""
        return next(folder for folder in self._cache.glob(f"tools/{name}-{'?' * 12}") if folder.is_dir())

    def damage_stages(self):
        """Flips a bit in the middle of every other entry, and cuts the rest short."""
        for number, file in enumerate(sorted(filter(Path.is_file, self._cache.glob("stages/*")))):
            content = bytearray(file.read_bytes())
            content[len(content) // 2] ^= 1
            file.write_bytes(content[: None if number % 2 else -30])

    def stop_amid_stages(self, *arguments, **variables):
        """Cancels a build as soon as its first stage is stored."""
        command, quiet = [*self._command, *arguments], {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=self._folder / "checkout", env=self._variables | variables, **quiet) as run:
            while run.poll() is None and not self.entries_with("messages"):
                time.sleep(0.01)
            run.terminate()

    def entries_with(self, name):
        """The entries of stages/ that hold a file of this name, each with its inode."""
        found = set()
        for entry in self._cache.glob("stages/*"):
            with contextlib.suppress(OSError), zipfile.ZipFile(entry) as archive:  # a folder, or just removed
                found |= {(entry, entry.stat().st_ino)} if name in archive.namelist() else set()
        return found

    def install_twin(self):
        """Leaves the double of another torch in the cache, and none of the cell's."""
        if self._has_double:
            for folder in [*self._cache.glob("tools/*-torch*"), *self._cache.glob("uv")]:
                shutil.rmtree(folder)
            self.build("--no-base", "--torch=2.9", out=self._folder / "twin")

    def spoil_twin(self, *, is_shared):
        """Writes into the file that both doubles have, which keeps its size."""
        if self._has_double:
            (file,) = self._cache.glob("tools/*-torch2.9-*/lib/*/site-packages/torch/lib/table")
            if is_shared and not any(map(file.samefile, self._cache.glob("tools/*-torch2.10-*/**/torch/lib/table"))):
                raise CheckError("the two torches do not share their file")
            file.write_bytes(b"x" * file.stat().st_size)

    def build(self, *options, out="wheelhouse"):
        return self._prove("build", f"--out={out}", *options, out=out)

    def smoke(self, wheel):
        return self._prove("smoke", wheel, out="wheelhouse/smoke")

    def releases(self, record="wheelhouse/run.json"):
        return self.run("release", record).returncode == 0

    def collect_passes(self, base):
        """Judges the last build's record again, laid out as a workflow's job uploads it."""
        wheelhouse, results = self._folder / "checkout" / "wheelhouse", self._folder / "results"
        (cell,) = json.loads((wheelhouse / "run.json").read_bytes())["planned"]
        shutil.copytree(wheelhouse, results / "build" / cell / "1", ignore=shutil.ignore_patterns("base"))
        return self.run("collect", results, f"--base={base}", f"--out={self._folder / 'collected'}").returncode == 0

    def attempt(self, number, *, deadline, site):
        """Builds as one attempt of a workflow's job, and gives the gate of all attempts so far."""
        results = self._folder / "attempts"
        (build,) = json.loads(self.run("plan", "--format=json").stdout)["builds"]
        path = os.pathsep.join(filter(None, [str(site), self._variables.get("PYTHONPATH")]))
        out = results / "build" / build["id"] / str(number)
        self.run("build", "--no-base", f"--out={out}", WHEELKILN_DEADLINE=str(deadline), PYTHONPATH=path)
        collected = self.run("collect", results, f"--out={self._folder / 'merged'}", "--format=json")
        return json.loads(collected.stdout)["gate"]

    def triage_passes(self, base):
        return self.run("triage", "wheelhouse/run.json", f"--base={base}").returncode == 0

    def bisect(self, once_good=None):
        if once_good:
            (folder,) = self._cache.glob("bisect/*")
            (folder / "notes.json").write_text(json.dumps({"marks": {once_good: "good"}, "nightly": None}))
        done = self.run("bisect", "--good=main", "--format=json")
        if once_good and "resuming" not in done.stderr:
            raise CheckError("`bisect` did not resume")
        return json.loads(done.stdout)["culprit"]

    def run(self, *arguments, **variables):
        command, variables = [*self._command, *map(str, arguments)], self._variables | variables
        done = subprocess.run(
            command, cwd=self._folder / "checkout", env=variables, capture_output=True, text=True, timeout=3600
        )
        with (self._folder / "commands.txt").open("a", encoding="utf-8") as log:
            log.write(f"$ {shlex.join(command)}\n{done.stderr}{done.stdout}exit status {done.returncode}\n\n")
        if done.returncode not in (0, 1):
            raise CheckError(f"`{arguments[0]}` exited with {done.returncode}: {done.stderr[-500:]}")
        return done

    def _prove(self, *arguments, out):
        out, hits = self._folder / "checkout" / out, self._object_hits()
        done = self.run(*arguments, "--format=json")
        try:
            document = json.loads(done.stdout)
        except ValueError:
            raise CheckError(f"`{arguments[0]}` printed no JSON: {done.stderr[-500:]}") from None
        shutil.copytree(out, self._folder / f"run{len(list(self._folder.glob('run*'))) + 1}")  # for whoever looks
        summary = (out / "summary.md").read_text(encoding="utf-8")
        answer = re.search(r"Can I release\?\W*(\w+)", summary)
        if answer is None:
            raise CheckError('the summary does not answer "Can I release?"')
        return Run(
            status=done.returncode,
            gate=document["gate"],
            verdicts=tuple(job["verdict"] for job in document["jobs"]),
            cell_passed=any(job["conclusion"] == "success" for job in document["matrix"]),
            delivered=any(out.glob("*.whl")),
            says_ready=document["release"]["ready"] or answer[1] == "Yes",
            reused_result="is reused" in done.stderr,
            reused_objects=self._object_hits() - hits,
        )

    def _object_hits(self):
        ccache = next(self._cache.glob("tools/*/bin/ccache"), None)
        if ccache is None or not (self._cache / "ccache").exists():
            return 0
        counters = subprocess.check_output([ccache, "--dir", self._cache / "ccache", "--print-stats"], text=True)
        return sum(map(int, re.findall(r"^\w+_cache_hit\t(\d+)", counters, re.MULTILINE)))
