from collections.abc import Callable

import pytest

from wheelkiln.triage.failure import Failure
from wheelkiln.triage.logs import find_failures, load_rules


@pytest.fixture(scope="session")
def explain(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., tuple[Failure, ...]]:
    """Finds the failures in a log that is given as text or bytes."""
    folder = tmp_path_factory.mktemp("logs")
    rules = load_rules()

    def find(log: str | bytes, base: str | None = None) -> tuple[Failure, ...]:
        (folder / "head").write_bytes(log if isinstance(log, bytes) else log.encode())
        (folder / "base").write_bytes((base or "").encode())
        return find_failures(folder / "head", rules, base_log=None if base is None else folder / "base")

    return find


@pytest.fixture(scope="session")
def news(explain: Callable[..., tuple[Failure, ...]]) -> Callable[[str, str], list[Failure]]:
    """The failures of a head that its base does not excuse."""

    def find(head: str, base: str) -> list[Failure]:
        excused = {failure.identity for failure in explain(base)}
        return [failure for failure in explain(head, base) if not failure.vague and failure.identity not in excused]

    return find
