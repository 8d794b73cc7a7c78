"""These tests need a Windows Python. On Linux, tests/e2e/test_windows_host.py runs them under Wine."""

collect_ignore = ["project"]
