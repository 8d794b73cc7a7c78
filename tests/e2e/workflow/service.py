"""GitHub Actions on this machine: act runs the workflows, doubles replace the actions, and loopback is the API."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import yaml
from e2e.github import server as checked
from e2e.github.hub import Hub
from repositories import ROOT
from uv import find_uv_bin

from wheelkiln.scaffold.pypi import UPLOAD_JOB
from wheelkiln.toolchain.cache import Cache

REPOSITORY = "octo/tiny"
_DOUBLES = Path(__file__).with_name("doubles")
# Each action's function in doubles/actions.py, and the inputs that the function reads.
_ACTIONS = {
    "actions/checkout": ("checkout", ["path", "ref", "fetch-depth"]),
    "astral-sh/setup-uv": ("setup_uv", []),
    "actions/upload-artifact": ("upload_artifact", ["name", "path"]),
    "actions/download-artifact": ("download_artifact", ["name", "pattern", "path", "merge-multiple"]),
    "actions/cache": ("cache_restore", ["key", "restore-keys", "path"]),
    "actions/cache/restore": ("cache_restore", ["key", "restore-keys", "path"]),
    "actions/cache/save": ("cache_save", ["key", "path"]),
    "pypa/gh-action-pypi-publish": ("pypi_publish", ["repository-url", "user", "password"]),
}


@dataclass
class Run:
    status: int
    events: list[dict]
    artifacts: Path

    @property
    def jobs(self):
        """The result of each job that ran, by its name."""
        return {
            each["job"].rpartition("/")[2].strip(): each["jobResult"] for each in self.events if "jobResult" in each
        }

    @property
    def log(self):
        return "\n".join(each["msg"].rstrip() for each in self.events)

    @property
    def summary(self):
        return "".join(each["content"] for each in self.events if each.get("command") == "summary")

    @property
    def record(self):
        return json.loads((max(self.artifacts.glob("wheelkiln-run-?")) / "run.json").read_text())

    def files(self, artifact):
        folder = self.artifacts / artifact
        return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


class Service:
    def __init__(self, state, origin, environment):
        self.state, self.origin, self.environment = state, origin, environment
        self.pushes = {}  # run id -> commit
        self.runs = 0
        self.variables = {}  # the runner's own
        self.requests = []
        install_programs(state)
        (state / "origin").symlink_to(origin.path)
        for name in ("ci", "src"):
            shutil.copytree(ROOT / name, state / "wheelkiln" / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copyfile(ROOT / name, state / "wheelkiln" / name)
        for name, (function, inputs) in _ACTIONS.items():
            _write_action(state / "actions" / name, function, inputs)
        self._server = HTTPServer(("127.0.0.1", 0), _Api)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.hub = Hub()  # holds the releases and Pages, behind the API that is checked against GitHub's description
        self.github = checked.Service(self.hub, REPOSITORY)
        self.github.api_url, self.hub.uploads_url = self.url, f"{self.url}/repos/{REPOSITORY}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def push(self, ref="refs/heads/main"):
        commit = self.origin.git("rev-parse", ref)
        run = self.run("push", {"ref": ref, "before": "0" * 40, "after": commit})
        self.pushes[self.runs] = commit
        return run

    def run_again(self, job, needs):
        """What "Re-run failed jobs" does with one job of the last run, which act cannot. `needs` has the outputs."""
        done = {
            name: {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": [{"run": "true"}]}
            for name, outputs in needs.items()
        }
        failed = yaml.safe_load((self.origin.path / ".github/workflows/wheels.yml").read_text())["jobs"][job]
        again = self.origin.path / ".github/workflows/again.yml"
        again.write_text(yaml.safe_dump({"on": "push", "jobs": done | {job: failed}}))
        self.runs -= 1
        try:
            return self.run("push", json.loads((self.state / "event.json").read_text()), again.name)
        finally:
            again.unlink()

    def next_attempt(self, number):
        """Every job of the last push again, with its artifacts kept, as "Re-run failed jobs" keeps them."""
        self.runs -= 1
        return self.run("push", json.loads((self.state / "event.json").read_text()), GITHUB_RUN_ATTEMPT=number)

    def pull_request(self, branch, title):
        """As on GitHub, the run's own commit is a merge of the branch into main."""
        head = self.origin.git("rev-parse", branch)
        self.origin.git("switch", "--detach", "main")
        self.origin.git("merge", "--no-ff", "--message=Merge", head)
        pull = {"number": 7, "title": title, "head": {"sha": head, "ref": branch}, "base": {"ref": "main"}}
        return self.run("pull_request", {"number": 7, "pull_request": pull})

    def run(self, event, payload, workflow="wheels.yml", **more):
        self.runs += 1
        (self.state / "event.json").write_text(json.dumps({**payload, "repository": {"default_branch": "main"}}))
        variables = {
            **dict.fromkeys(("GITHUB_API_URL", "GITHUB_GRAPHQL_URL", "GITHUB_SERVER_URL"), self.url),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": self.runs,
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/.github/workflows/{workflow}@refs/heads/main",
            "DOUBLES_STATE": self.state,
            "WHEELKILN_CACHE": Cache.from_environment().root,
            **self.variables,
            **more,
        }
        command = [
            *("act", event, f"--workflows=.github/workflows/{workflow}", f"--eventpath={self.state / 'event.json'}"),
            *("--json", "--platform=ubuntu-latest=-self-hosted", "--platform=gpu=-self-hosted"),
            *("--action-offline-mode", "--no-skip-checkout", f"--action-cache-path={self.state / 'act'}"),
            *("--no-cache-server", "--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1"),
            f"--secret=GITHUB_TOKEN={checked.TOKEN}",
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--local-repository={name}@{ref}={self.state / 'actions' / name}" for name, ref in _pinned_actions()),
        ]
        environment = self.environment | {"ACT_DISABLE_VERSION_CHECK": "1", "UV_PYTHON_DOWNLOADS": "never"}
        done = subprocess.run(command, cwd=self.origin.path, env=environment, capture_output=True, text=True)
        lines = (done.stdout + done.stderr).splitlines()
        events = [json.loads(line) if line.startswith("{") else {"msg": line} for line in lines]
        return Run(done.returncode, events, self.state / "artifacts" / str(self.runs))

    def answer(self, path, query):
        """The little that the last job and the bot ask for here."""
        self.requests.append(path)
        if match := re.fullmatch(r".*/compare/(\w+)\.\.\.(\w+)", path):
            return {"merge_base_commit": {"sha": self.origin.git("merge-base", *match.groups())}}
        if path.endswith("/runs"):
            runs = [self._describe(run) for run, commit in self.pushes.items() if query.get("head_sha") == commit]
            return {"total_count": len(runs), "workflow_runs": runs}
        if match := re.fullmatch(r".*/runs/(\d+)/artifacts", path):
            artifact = {"id": int(match[1]), "name": query["name"], "size_in_bytes": 1, "expired": False}
            return {"total_count": 1, "artifacts": [artifact]}
        if match := re.fullmatch(r".*/artifacts/(\d+)/zip", path):
            return f"{self.url}/storage/{match[1]}"
        if match := re.fullmatch(r"/storage/(\d+)", path):
            return _zipped(self.state / "artifacts" / match[1] / "wheelkiln-run-1")
        return []

    def _describe(self, run):
        return {
            "id": run,
            "workflow_id": 1,
            "name": "Wheels",
            "path": ".github/workflows/wheels.yml",
            "event": "push",
            "status": "completed",
            "conclusion": "success",
            "run_attempt": 1,
            "head_sha": self.pushes[run],
            "head_branch": "main",
            "head_commit": None,
            "updated_at": "2027-01-01T00:00:00Z",
            "html_url": f"{self.url}/{REPOSITORY}/actions/runs/{run}",
        }


class _Api(BaseHTTPRequestHandler):
    def respond(self):
        reply = self._reply(self.server.service, urlsplit(self.path))
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(reply.body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else reply.body)

    do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = respond

    def _reply(self, service, url):
        if match := re.fullmatch(f"/{REPOSITORY}/releases/download/([^/]+)/(.+)", url.path):
            content = service.hub.public_file(*map(unquote, match.groups()))
            return checked.Reply(404) if content is None else checked.Reply(200, content)
        if re.match(f"/repos/{REPOSITORY}/(releases|pages)", url.path):
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return service.github.answer_api(self.command, self.path, self.headers, data)
        answer = service.answer(url.path, dict(parse_qsl(url.query)))
        if isinstance(answer, str):
            return checked.Reply(302, headers={"Location": answer})
        return checked.Reply(200, answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


def install_programs(state):
    """What a hosted runner would have on PATH."""
    (state / "bin").mkdir(parents=True)
    (state / "bin" / "uv").symlink_to(find_uv_bin())
    (state / "bin" / "python3").symlink_to(Path(sys.executable).resolve())


def _pinned_actions():
    """Every repository that the workflows take an action from. act must never have to download one."""
    files = [*ROOT.glob(".github/workflows/*.yml"), ROOT / "ci" / "action.yml"]
    texts = [UPLOAD_JOB, *(file.read_text() for file in files)]
    uses = {use for text in texts for use in re.findall(r"uses: ([\w/-]+)@(\S+)", text)}
    assert {name for name, _ in uses} <= _ACTIONS.keys()
    return sorted({("/".join(name.split("/")[:2]), ref) for name, ref in uses})


def _write_action(folder, function, inputs):
    step = {
        "id": "double",
        "shell": "bash",
        "env": {"INPUTS": "${{ toJSON(inputs) }}"},
        "run": shlex.join([sys.executable, str(_DOUBLES / "actions.py"), function]),
    }
    outputs = ("cache-hit", "cache-primary-key") if function == "cache_restore" else ()
    action = {
        "name": function,
        "description": "A double",
        "inputs": {name: {"description": name, "default": ""} for name in inputs},
        "outputs": {
            name: {"description": name, "value": f"${{{{ steps.double.outputs.{name} }}}}"} for name in outputs
        },
        "runs": {"using": "composite", "steps": [step]},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "action.yml").write_text(yaml.safe_dump(action))


def _zipped(folder):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in filter(Path.is_file, folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return buffer.getvalue()
