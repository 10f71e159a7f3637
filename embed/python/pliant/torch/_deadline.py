"""Stops Python code that runs for too long."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raises TimeoutError in this thread. Unlike a signal, that works on any thread."""
    thread = ctypes.c_ulong(threading.get_ident())
    timer = threading.Timer(
        seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, (thread, ctypes.py_object(TimeoutError))
    )
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
