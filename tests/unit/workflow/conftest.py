import logging
import os
import signal

import pytest


@pytest.fixture(autouse=True)
def outside_actions(monkeypatch):
    """Also keeps the command, which runs in this process, from leaving its handlers behind."""
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GITHUB_API_URL", "")  # refused before any connection
    monkeypatch.setattr(logging.getLogger("wheelkiln"), "handlers", [])
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)
