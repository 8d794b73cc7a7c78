import pytest

from wheelkiln.wrappers.settings import Settings


@pytest.fixture
def settings(tmp_path):
    cache = tmp_path / "my caché"
    (cache / "work" / "one" / "source").mkdir(parents=True)
    return Settings(
        build=str(cache / "work" / "one"),
        cache=str(cache),
        stages=str(cache / "stages"),
        locks=str(cache / "locks"),
        identity="gcc",
        cell="cell",
        jobs=2,
        reuse=True,
    )
