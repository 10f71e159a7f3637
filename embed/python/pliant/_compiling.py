"""What the session layer asks of Python when a model has to be compiled."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pliant._forks import delaying_forks

_bars = threading.local()  # A compile reports on its own thread.


def compiler() -> object:
    from pliant import _compiler

    return _compiler.compiler


@delaying_forks()
def before_any_fork(work: Callable[[], None]) -> None:
    work()


def show_progress(bar: str, for_terminal: str) -> None:
    """An empty bar removes the one that is shown."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        _show_in_notebook(ipython.display, bar)
        return
    # A stream that is missing, closed or full must not fail the compile.
    with suppress(AttributeError, OSError, ValueError):
        if sys.stderr.isatty():
            print(for_terminal, end="", file=sys.stderr, flush=True)


def _show_in_notebook(display: Any, bar: str) -> None:
    content = {"text/plain": bar}
    if handle := getattr(_bars, "handle", None):
        handle.update(content, raw=True)
    elif bar:
        handle = display.display(content, raw=True, display_id=True)
    _bars.handle = handle if bar else None
