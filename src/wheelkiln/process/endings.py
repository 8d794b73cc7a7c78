"""Says in words how a program ended."""

import signal

# What Windows gives as the exit status of a program that it ends.
_CRASHES = {
    0x20474343: "uncaught C++ exception from GCC's code",
    0x40000015: "abort",
    0x80000002: "misaligned data",
    0x80000003: "breakpoint",
    0xC0000005: "access violation",
    0xC0000006: "a mapped file could not be read",
    0xC0000008: "invalid handle",
    0xC0000017: "out of memory",
    0xC000001D: "illegal instruction",
    0xC000007B: "a DLL is damaged, or for another CPU",
    0xC000008E: "floating-point division by zero",
    0xC0000094: "integer division by zero",
    0xC0000095: "integer overflow",
    0xC0000096: "privileged instruction",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL was not found",
    0xC0000138: "a DLL lacks a function",
    0xC0000139: "a DLL lacks a function",
    0xC0000142: "a DLL failed to start",
    0xC0000374: "heap corruption",
    0xC0000409: "abort, or a stack buffer overrun",
    0xC0000417: "invalid argument to the C runtime",
    0xE06D7363: "uncaught C++ exception",
}
_SYSTEM_ERRORS = range(0xC0000000, 0xC0010000)


def describe_ending(status: int) -> str:
    if -status in set(signal.Signals):
        return f"killed by signal {signal.Signals(-status).name}"
    if status in _CRASHES:
        return f"crashed with status 0x{status:08X} ({_CRASHES[status]})"
    return f"crashed with status 0x{status:08X}" if status in _SYSTEM_ERRORS else f"exit status {status}"
