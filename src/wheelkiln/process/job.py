"""A Windows job object, which holds a program and all that it starts. They end with it, however wheelkiln ends."""

import ctypes
import secrets
import subprocess
import sys
import time

assert sys.platform == "win32"

from ctypes.wintypes import DWORD, HANDLE  # noqa: E402

_CREATE_SUSPENDED = 0x4
_ALL_ACCESS = 0x1F0FFF
_ACCOUNTING, _EXTENDED_LIMITS = 1, 9  # classes of information about a job
_KILL_ON_CLOSE = 0x2000
_NO_DIALOGS = 0x8003  # for a crash, a missing DLL or a missing file, each of which would wait for a click
_ENDING_SECONDS = 5

_kernel32, _ntdll = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("ntdll")
_kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = HANDLE
_kernel32.SetErrorMode(_kernel32.GetErrorMode() | _NO_DIALOGS)  # which programs inherit


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", DWORD * 2),
        ("transfers", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _Accounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (("times", ctypes.c_int64 * 4), ("faults", DWORD), ("total", DWORD), ("active", DWORD), ("ended", DWORD))


class Job:
    """Start the program with `creation_flags` and `variables`, and then `adopt` it."""

    creation_flags = _CREATE_SUSPENDED  # or it could start another before it is in the job

    def __init__(self) -> None:
        # MSVC and MSBuild would share their servers among builds, and the first build to end would kill them.
        self.variables = {"_MSPDBSRV_ENDPOINT_": secrets.token_hex(8), "MSBUILDDISABLENODEREUSE": "1"}
        self._handle: HANDLE | None = None

    def adopt(self, process: "subprocess.Popen[bytes]") -> None:
        self._handle = job = HANDLE(_checked(_kernel32.CreateJobObjectW(None, None)))
        limits = _Limits(flags=_KILL_ON_CLOSE)
        _checked(_kernel32.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)))
        handle = HANDLE(_checked(_kernel32.OpenProcess(_ALL_ACCESS, False, process.pid)))
        try:
            _checked(_kernel32.AssignProcessToJobObject(job, handle))
            if status := _ntdll.NtResumeProcess(handle):
                raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))
        finally:
            _kernel32.CloseHandle(handle)

    def interrupt(self) -> None:
        """Do nothing, since the console tells every process of Ctrl-C."""

    def kill(self) -> None:
        """End every process, and wait until they have let go of their files."""
        if self._handle is None:
            return
        _kernel32.TerminateJobObject(self._handle, 1)
        deadline = time.monotonic() + _ENDING_SECONDS
        while self._count_active() and time.monotonic() < deadline:
            time.sleep(0.01)
        _kernel32.CloseHandle(self._handle)

    def _count_active(self) -> int:
        counts = _Accounting()
        _kernel32.QueryInformationJobObject(
            self._handle, _ACCOUNTING, ctypes.byref(counts), ctypes.sizeof(counts), None
        )
        return int(counts.active)


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
