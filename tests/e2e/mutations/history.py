"""A case's git checkout, with its submodule, its remotes and the folder outside it."""

from e2e.mutations.disk import write_files
from e2e.mutations.project import SUBMODULE
from repositories import Repository


class History:
    def __init__(self, folder, files):
        """Makes the first commit, on main."""
        self.folder, self.files = folder, {}
        self.repository = Repository(folder / "checkout")
        self.path, self.submodule = self.repository.path, None
        if any(name.startswith(SUBMODULE) for name in files):
            Repository(folder / "dep").commit()
            self.repository.git("submodule", "--quiet", "add", folder / "dep", SUBMODULE.rstrip("/"))
            self.repository.git("config", "--file=.gitmodules", f"submodule.{SUBMODULE.rstrip('/')}.ignore", "dirty")
            self.submodule = Repository(self.path / SUBMODULE)
        self.write(files)
        self.commit()

    def write(self, files):
        write_files(files, self.path, self.folder / "outside", before=self.files)
        self.files = files

    def commit(self, *, with_submodule=True):
        if self.submodule and with_submodule and self.submodule.git("status", "--porcelain"):
            self.submodule.commit()
            self.submodule.git("push", "--quiet", "origin", "HEAD:refs/heads/published")
        self.repository.commit()

    def commit_files(self, files):
        self.write(self.files | files)
        self.commit()

    def start_change(self):
        self.repository.git("switch", "--quiet", "--create", "change")

    def add_remote(self, name, *, tracked=False):
        """A remote whose main stays where main is now."""
        self.repository.git("clone", "--quiet", "--bare", ".", self.folder / f"{name}.git")
        self.repository.git("remote", "add", name, self.folder / f"{name}.git")
        self.repository.git("fetch", "--quiet", name)
        if tracked:
            self.repository.git("branch", "--quiet", f"--set-upstream-to={name}/main", "main")
