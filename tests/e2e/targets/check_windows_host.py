"""wheelkiln on a Windows Python, under Wine, builds through real cibuildwheel to `ran`. MSVC and torch are doubles."""

from e2e.windows_host.machine import run_windows_tests


def test_the_config_of_init_builds_and_runs_on_a_windows_python(tmp_path):
    run_windows_tests(tmp_path, "builds_and_runs")
