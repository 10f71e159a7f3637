"""Makes it safe to fork while other threads load or compile.

The child of a fork has one thread, so a lock that another held stays locked for ever. LLVM, onnx, the static variables
of C++ and Python's imports all have locks that a child cannot renew. So a fork waits until no thread can hold one.
"""

import _thread
import functools
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_door = threading.RLock()  # Held during a fork, so that no more work starts.
_working: dict[int, "threading.Lock"] = {}  # By thread. Each is held until that thread's work ends.


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Any number of threads may be inside at once, and one may enter again."""
    thread = threading.get_ident()
    if thread in _working:
        yield
        return
    lock = threading.Lock()
    with lock:
        try:
            with _door:
                _working[thread] = lock
            yield
        finally:
            _working.pop(thread, None)


def _await_other_threads() -> None:
    _door.acquire()
    for thread, lock in _working.copy().items():
        if thread != threading.get_ident():
            with lock:
                pass


def _before_fork() -> None:
    """Python ignores what this raises and forks all the same, so no signal handler may cut the wait short."""
    raised: BaseException | None = None
    while True:
        try:
            _await_other_threads()
            break
        except BaseException as error:
            raised = error
            with suppress(RuntimeError):  # It may not have been acquired yet.
                _door.release()
    if isinstance(raised, KeyboardInterrupt):
        # A hook in Python would swallow it again. This one runs last, runs no Python, and acts only once.
        pending = [signal.SIGINT]
        deliver = functools.partial(next, map(_thread.interrupt_main, pending), None)
        os.register_at_fork(after_in_parent=deliver, after_in_child=pending.clear)
    elif raised:
        raise raised


def _in_child() -> None:
    for thread in _working.keys() - {threading.get_ident()}:
        del _working[thread]
    _door.release()


# Not pthread_atfork, whose handlers would wait with the GIL held.
os.register_at_fork(before=_before_fork, after_in_parent=_door.release, after_in_child=_in_child)
