"""Starts the `pliant` command of an installed wheel. It lies outside the package, whose import would load numpy."""

import os
import signal
import sys


def main() -> None:
    if sys.argv[1:2] == ["compare"]:  # The command would take the first Python on PATH, which may be another.
        os.execv(sys.executable, [sys.executable, "-P", "-m", "pliant.compare", *sys.argv[2:]])
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "pliant", "bin", "pliant"), ["pliant", *sys.argv[1:]])
