"""The bar that a long compile shows."""

import os
import re
import signal
import subprocess
import sys
import time
import types

import pytest

from pliant import _compiling

pytestmark = pytest.mark.unsanitized

LOAD = """
import signal, sys, pliant
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    pliant.load(sys.argv[1])
except KeyboardInterrupt:
    pass
"""
COMMANDS = {"command": ["pliant", "run"], "python": [sys.executable, "-c", LOAD]}
CLEAR = b"\r\x1b[K\x1b[?7l\x1b[?7h"


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_terminal_gets_a_bar(long_model, kind):
    screen, terminal = os.openpty()
    with subprocess.Popen([*COMMANDS[kind], long_model], stderr=terminal) as process, open(screen, "rb", 0) as reader:
        os.close(terminal)
        shown = reader.read(1000)
        process.send_signal(signal.SIGINT if kind == "python" else signal.SIGKILL)
        assert re.match(rb"\r\x1b\[K\x1b\[\?7lcompiling, \d+ s \[[#-]{20}\] \w+", shown)
        while kind == "python" and not shown.endswith(CLEAR):
            shown += reader.read(1000)  # Fails if the process ends without having removed the bar.


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_pipe_gets_nothing(long_model, kind):
    with subprocess.Popen([*COMMANDS[kind], long_model], stderr=subprocess.PIPE) as process:
        time.sleep(2)
        process.kill()
        assert process.stderr.read() == b""


def test_a_notebook_gets_one_display_for_each_compile(monkeypatch):
    displays = []

    def display(content, raw, display_id):
        displays.append(texts := [content["text/plain"]])
        return types.SimpleNamespace(update=lambda content, raw: texts.append(content["text/plain"]))

    shell = types.SimpleNamespace(kernel=None)
    ipython = types.SimpleNamespace(get_ipython=lambda: shell, display=types.SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    for bar in ["a", "b", "", "", "c", ""]:
        _compiling.show_progress(bar, "")
    assert displays == [["a", "b", ""], ["c", ""]]
