"""The threads of run_async."""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pliant._forks import delaying_forks

if TYPE_CHECKING:
    from concurrent.futures import Executor

Callback = Callable[[list[Any], Any, str], object]
"""Takes the outputs, the caller's own data, and a message that is empty unless the run failed."""


def start(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    _threads().submit(_run_and_report, run, callback, user_data)


def _run_and_report(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    try:
        outputs, message = run(), ""
    except Exception as error:
        outputs, message = [], str(error) or repr(error)
    try:
        callback(outputs, user_data, message)
    except Exception as error:  # Nobody asks the executor for it.
        sys.excepthook(type(error), error, error.__traceback__)


@functools.cache
@delaying_forks()
def _threads() -> "Executor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0))), thread_name_prefix="pliant")


os.register_at_fork(after_in_child=_threads.cache_clear)
