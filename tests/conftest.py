import sys

import pytest

# These need an interpreter with the built wheel; tests/e2e/test_decoders.py gives them one.
collect_ignore = ["native"]
if sys.platform != "win32":  # where tests/e2e/test_windows_host.py runs them under Wine
    collect_ignore.append("windows")


@pytest.fixture(autouse=True, scope="session")
def neutral_environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHEELKILN_TORCH_INDEX", "off")
        patch.setenv("GITHUB_API_URL", "")  # refused before any connection, so that no test reaches GitHub
        for name in ("GITHUB_BASE_REF", "GITHUB_REF_TYPE", "WHEELKILN_LAUNCHER", "WHEELKILN_DEADLINE", "ROCM_PATH"):
            patch.delenv(name, raising=False)
        patch.delenv("WHEELKILN_OBJECTS", raising=False)
        yield
