"""Carries Ctrl-C, which Python gives to the main thread alone, to the threads that work for it."""

import threading

POLL_SECONDS = 0.1

_thread = threading.local()


def stop_thread_on(event: threading.Event) -> None:
    _thread.stop = event


def check_stop() -> None:
    """Whatever waits calls this every POLL_SECONDS."""
    if hasattr(_thread, "stop") and _thread.stop.is_set():
        raise KeyboardInterrupt
