"""wheelkiln itself on a Windows Python, under Wine. targets/check_windows_host.py adds the build, which is slow."""

from e2e.test_windows import needs_wine
from e2e.windows_host.machine import run_windows_tests


@needs_wine
def test_processes_files_init_and_doctor_work_on_a_windows_python(tmp_path):
    run_windows_tests(tmp_path, "not builds_and_runs")
