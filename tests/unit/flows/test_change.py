"""What git says about a change, and about the files that it ignores."""

import json

import pytest
from repositories import Repository
from unit.triage.runs import Runs, job, judged

from wheelkiln.cli import main
from wheelkiln.flows.base.change import read_change
from wheelkiln.flows.ignored_files import notes_on_ignored_files
from wheelkiln.git import Checkout

TEXT = "".join(f"line {number}\n" for number in range(1, 10))


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "project")
    repository.commit({"a b.py": TEXT, "old.c": TEXT.upper(), "same.c": "same\n"})
    return repository


@pytest.fixture
def submodule(repository, tmp_path):
    Repository(tmp_path / "library").commit({"inner.h": TEXT, ".gitignore": "made.h\n"})
    repository.git("submodule", "add", tmp_path / "library", "vendor")
    repository.commit()
    return Repository(repository.path / "vendor")


def edits_of(change):
    return {edit.path: edit for edit in change.edits}


def test_commits_are_compared_whatever_the_config_says(repository):
    base = repository.git("rev-parse", "HEAD")
    for setting in ("diff.noprefix=true", "diff.renames=false", "color.ui=always", "diff.external=false"):
        repository.git("config", *setting.split("="))
    repository.git("mv", "old.c", "new.c")
    head = repository.commit({"a b.py": f"++ b/same.c\n{TEXT}"})
    edits = edits_of(read_change(Checkout(repository.path), base, head))
    assert {path: (edit.old_path, edit.line_on_base(5)) for path, edit in edits.items()} == {
        "a b.py": ("a b.py", 4),
        "new.c": ("old.c", 5),
    }


def test_uncommitted_and_untracked_edits_count_in_submodules_too(repository, submodule):
    repository.write("added.h", "new")
    repository.append("same.c", "more\n")
    submodule.write("inner.h", f"first\n{TEXT}")
    change = read_change(Checkout(repository.path), "HEAD")
    assert (edits_of(change).keys(), change.is_whole) == ({"added.h", "same.c", "vendor/inner.h"}, True)
    assert edits_of(change)["vendor/inner.h"].line_on_base(5) == 4


def test_a_moved_submodule_is_read_if_it_is_there(repository, submodule):
    base = repository.git("rev-parse", "HEAD")
    submodule.commit({"inner.h": "other\n"})
    head = repository.commit()
    assert edits_of(read_change(Checkout(repository.path), base, head)).keys() == {"vendor/inner.h"}
    repository.git("submodule", "deinit", "--all")
    assert not read_change(Checkout(repository.path), base, head).is_whole
    assert read_change(Checkout(repository.path), head, head).is_whole


def test_triage_reads_the_change_where_the_commits_are(repository, tmp_path, monkeypatch, capsys):
    (tmp_path / "log.txt").write_text("old.c:3:1: error: expected ';'\n")
    commits = repository.git("rev-parse", "HEAD"), repository.commit({"old.c": TEXT.upper() + "more\n"})
    for name, commit in zip(("base", "head"), commits, strict=True):
        jobs = [{"name": "build", "conclusion": "failure", "log": "log.txt"}]
        (tmp_path / name).write_text(json.dumps({"commit": commit, "jobs": jobs}))
    for folder, verdict in ((repository.path, "unclassified"), (tmp_path, "broken_trunk")):
        monkeypatch.chdir(folder)
        main(["triage", str(tmp_path / "head"), "--base", str(tmp_path / "base"), "--format", "json"])
        assert json.loads(capsys.readouterr().out)["jobs"][0]["verdict"] == verdict


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("gen/config.h", "a.c:1:10: fatal error: config.h: No such file or directory"),
        ("gen/sub/config.h", "a.c:1:10: fatal error: 'sub/config.h' file not found"),
        ("vendor/made.h", "a.c:1:10: fatal error: made.h: No such file or directory"),
        ("gen/pkg/_version.py", "ModuleNotFoundError: No module named 'pkg._version'"),
        ("gen/VERSION", "FileNotFoundError: [Errno 2] No such file or directory: '/c/work/tmp1/source/gen/VERSION'"),
        ("gen/t.cpp", "CMake Error at CMakeLists.txt:3 (add_library):\n  Cannot find source file:\n\n    gen/t.cpp\n"),
    ],
)
def test_a_missing_file_that_git_ignores_is_named(repository, submodule, tmp_path, file, line):
    repository.commit({".gitignore": "gen/\n.venv/\n", ".venv/pyvenv.cfg": "", f".venv/{file}": ""})
    judgement = judged([Runs(tmp_path).failed(line)], [job()])
    assert notes_on_ignored_files(repository.path, judgement) == []
    repository.write(file, "")
    [note] = notes_on_ignored_files(repository.path, judgement)
    assert note.startswith(f"`{file}` is in the working tree, but git ignores it")
