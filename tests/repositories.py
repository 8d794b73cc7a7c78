"""Real git repositories for tests."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
_SETTINGS = ["user.name=Test", "user.email=test@example.invalid", "commit.gpgsign=false", "protocol.file.allow=always"]


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        if not (path / ".git").exists():
            self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *map(str, arguments)]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        return subprocess.check_output(command, cwd=self.path, env=environment, text=True).strip()

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding="utf-8")

    def replace(self, name, old, new):
        text = (self.path / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def append(self, name, text):
        self.write(name, (self.path / name).read_text(encoding="utf-8") + text)

    def commit(self, files=None):
        for name, text in (files or {}).items():
            self.write(name, text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def branch(self, name="change"):
        self.git("switch", "--create", name)

    def contents(self):
        """Every file, git's own too."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}
