"""Runs a Python program on Pliant in place of ONNX Runtime, with its child processes.

usage: python -m pliant.onnxruntime (SCRIPT | -m MODULE | -c CODE) [ARGUMENT...]
"""

import importlib.util
import os
import runpy
import sys
from types import ModuleType
from typing import NoReturn

from pliant.onnxruntime import install


def fail(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def run_as_main(code: str | bytes, name: str, **attributes: str) -> None:
    """Unlike runpy, leaves the program as __main__ for the threads and exit handlers that outlast it."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(attributes)
    exec(compile(code, name, "exec", dont_inherit=True), vars(module))


def start_path_with(folder: str) -> None:
    """Python has put the working folder there, as it does for any -m."""
    if not sys.flags.safe_path:
        sys.path[0] = folder


def main(arguments: list[str]) -> None:
    match arguments:
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case ["-m", module, *_]:
            sys.argv = arguments[1:]
            install()
            if not importlib.util.find_spec(module.partition(".")[0] or "__main__"):
                fail(f"there is no module named {module}")
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            start_path_with("")
            install()
            run_as_main(code, "<string>")
        case [script, *_] if not script.startswith("-"):
            sys.argv = arguments
            try:
                with open(script, "rb") as file:
                    source = file.read()
            except OSError as error:
                fail(f"cannot read {script}: {error.strerror}")
            start_path_with(os.path.dirname(os.path.realpath(script)))
            install()
            run_as_main(source, os.path.abspath(script), __file__=os.path.abspath(script))
        case _:
            fail(f"expected a script, -m MODULE or -c CODE, found {arguments}; Python's own options go before -m")


if __name__ == "__main__":
    main(sys.argv[1:])
