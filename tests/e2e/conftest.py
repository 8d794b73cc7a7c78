import shutil
from pathlib import Path

import pytest
from repositories import Repository


@pytest.fixture
def tiny(tmp_path):
    """A real stable-ABI extension, committed on main."""
    shutil.copytree(Path(__file__).parent / "projects" / "tiny", tmp_path / "tiny é")
    repository = Repository(tmp_path / "tiny é")
    repository.commit()
    return repository
