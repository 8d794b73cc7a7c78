import shutil

import pytest
from repositories import Repository

from wheelkiln.git import Checkout
from wheelkiln.matrix.config import load_config
from wheelkiln.pipeline.source import take_snapshot


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "project")
    repository.commit({"sub/setup.py": "old", "gone.txt": "", ".gitignore": "ignored*\n"})
    return repository


def files_of(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(name) for name in names if ".git" not in name.parts}


def test_a_snapshot_has_the_working_tree_and_its_git_history(repository, tmp_path):
    repository.git("tag", "v1.2")
    for name in ("sub/setup.py", "untracked.txt", "ignored.so", "out/old.whl"):
        repository.write(name, "new")
    (repository.path / "gone.txt").unlink()
    before = repository.contents()

    snapshot = take_snapshot(load_config(repository.path / "sub"), tmp_path / "copy", [repository.path / "out"])

    assert files_of(snapshot.copy) == {".gitignore", "sub/setup.py", "untracked.txt"}
    assert snapshot.locate(repository.path / "sub" / "setup.py").read_text() == "new"
    assert (snapshot.commit, snapshot.dirty) == (repository.git("rev-parse", "HEAD"), True)
    assert Repository(snapshot.copy).git("describe", "--tags", "--dirty") == "v1.2-dirty"
    assert repository.contents() == before


def test_the_output_folder_does_not_make_a_tree_dirty(repository, tmp_path):
    repository.write("out/run.json", "")
    assert not take_snapshot(load_config(repository.path), tmp_path / "copy", [repository.path / "out"]).dirty


def test_an_output_folder_hides_no_tracked_file_and_no_edit_of_one(repository, tmp_path):
    repository.write("sub/setup.py", "new")
    repository.write("sub/run.json", "")

    snapshot = take_snapshot(load_config(repository.path), tmp_path / "copy", [repository.path / "sub"])

    assert (files_of(snapshot.copy / "sub"), snapshot.dirty) == ({"setup.py"}, True)


def test_a_project_that_git_ignores_is_copied_without_what_was_generated(repository, tmp_path):
    for name in ("setup.py", "build/rules.mk", "env/pyvenv.cfg", "cmake-out/CMakeCache.txt"):
        repository.write(f"ignored/{name}", "")

    snapshot = take_snapshot(load_config(repository.path / "ignored"), tmp_path / "copy", [])

    assert (files_of(snapshot.copy), snapshot.commit) == ({"setup.py", "build/rules.mk"}, None)


def test_a_shallow_clone_on_no_branch_can_be_copied(repository, tmp_path):
    commit = repository.commit({"sub/setup.py": "second"})
    repository.git("clone", "--depth=1", repository.path.as_uri(), tmp_path / "shallow")
    Repository(tmp_path / "shallow").git("switch", "--detach")

    assert take_snapshot(load_config(tmp_path / "shallow"), tmp_path / "copy", []).commit == commit


def test_the_base_has_its_own_version_of_a_submodule(repository, tmp_path):
    library = Repository(tmp_path / "library")
    library.commit({"version.h": "1"})
    repository.git("submodule", "add", library.path, "third_party")
    base = repository.commit()
    Repository(repository.path / "third_party").commit({"version.h": "2"})
    repository.commit()
    before = repository.contents()

    Checkout(repository.path).check_out_elsewhere(tmp_path / "base", base)

    for name, folder, version in (("of-base", tmp_path / "base", "1"), ("of-head", repository.path, "2")):
        snapshot = take_snapshot(load_config(folder), tmp_path / name, [])
        assert (snapshot.copy / "third_party" / "version.h").read_text() == version
    Checkout(snapshot.copy).stop_borrowing()
    assert not list(snapshot.copy.rglob("alternates"))
    Repository(snapshot.copy).git("submodule", "update", "--init")  # as many a setup.py does
    assert Repository(snapshot.copy).git("status", "--porcelain") == ""
    assert repository.contents() == before


@pytest.mark.parametrize("in_git", [True, False])
def test_no_link_leads_from_the_copy_back_into_the_users_tree(repository, tmp_path, in_git):
    links = {"absolute": repository.path / "sub", "out-and-in": "../project/sub", "plain": "sub"}
    for name, target in {**links, "loop": "loop"}.items():
        (repository.path / name).symlink_to(target)
    if not in_git:
        shutil.rmtree(repository.path / ".git")

    snapshot = take_snapshot(load_config(repository.path), tmp_path / "copy", [])

    assert {(snapshot.copy / name).resolve() for name in links} == {snapshot.copy / "sub"}
    assert snapshot.files_digest


def test_a_tracked_folder_that_became_a_link_is_copied_as_that_link(repository, tmp_path):
    (repository.path / "sub").rename(tmp_path / "elsewhere")
    (repository.path / "sub").symlink_to(tmp_path / "elsewhere")

    snapshot = take_snapshot(load_config(repository.path), tmp_path / "copy", [])

    assert ((snapshot.copy / "sub").readlink(), snapshot.dirty) == (tmp_path / "elsewhere", True)


@pytest.mark.parametrize("in_git", [True, False])
def test_what_an_earlier_build_left_stays_behind(tmp_path, in_git):
    project = Repository(tmp_path / "project")
    project.commit({"setup.py": "", "vendor/libfast.so": ""})
    for name in ("build/lib.linux-x86_64-cpython-312/ops/a.py", "ops/_C.cpython-312-x86_64-linux-gnu.so", "ops/new.py"):
        project.write(name, "")
    if not in_git:
        shutil.rmtree(project.path / ".git")

    copy = take_snapshot(load_config(project.path), tmp_path / "copy", []).copy

    assert {file.name for file in copy.glob("[!.]*/**/*") if file.is_file()} == {"libfast.so", "new.py"}


def test_a_submodule_that_was_never_fetched_leaves_the_copy_clean(tmp_path):
    project = Repository(tmp_path / "project")
    (project.path / "vendor").mkdir()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.commit({'setup.py': ''})},vendor")
    project.commit()

    copy = take_snapshot(load_config(project.path), tmp_path / "copy", []).copy

    assert Repository(copy).git("status", "--porcelain") == ""
