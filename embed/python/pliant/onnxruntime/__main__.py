"""Runs a Python program on Pliant in place of ONNX Runtime, with its child processes.

usage: python -m pliant.onnxruntime (SCRIPT | FOLDER | ARCHIVE | -m MODULE | -c CODE) [ARGUMENT...]
"""

import builtins
import importlib.util
import os
import pkgutil
import sys
from importlib.machinery import BuiltinImporter, ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import NoReturn

from pliant.onnxruntime import install


def fail(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def run_as_main(code: CodeType, **attributes: object) -> None:
    """Unlike runpy, leaves the program as __main__ for the threads and exit handlers that outlast it."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(attributes, __builtins__=builtins, __annotations__={})
    exec(code, vars(module))


def run_spec(spec: ModuleSpec) -> None:
    code = spec.loader.get_code(spec.name) if spec.loader and hasattr(spec.loader, "get_code") else None
    if code is None:
        fail(f"expected a module that is written in Python, found {spec.name}")
    names = {"__file__": spec.origin, "__cached__": spec.cached, "__package__": spec.parent}
    run_as_main(code, __spec__=spec, __loader__=spec.loader, **names)


def find_module(name: str) -> ModuleSpec:
    """The one that `python -m` runs."""
    try:
        spec = importlib.util.find_spec(name) if name.partition(".")[0] else None
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # One of its packages has failed to import something else.
        spec = None
    if spec is None:
        fail(f"there is no module named {name}")
    return spec if spec.submodule_search_locations is None else find_module(f"{name}.__main__")


def start_path_with(folder: str) -> None:
    """Python has put the working folder there, as it does for any -m."""
    if not sys.flags.safe_path:
        sys.path[0] = folder


def run_path(given: str) -> None:
    path = os.path.abspath(given)
    if finder := pkgutil.get_importer(path):
        spec = finder.find_spec("__main__") or fail(f"expected a __main__.py in {given}, found none")
        sys.path[: 0 if sys.flags.safe_path else 1] = [path]
        return run_spec(spec)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        fail(f"cannot read {given}: {error.strerror}")
    start_path_with(os.path.dirname(os.path.realpath(path)))
    code = compile(source, path, "exec", dont_inherit=True)
    return run_as_main(code, __file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))


def main(arguments: list[str]) -> None:
    install()
    match arguments:
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case ["-m", module, *rest]:
            sys.argv = ["-m", *rest]  # What its packages see as they are imported.
            spec = find_module(module)
            sys.argv[0] = spec.origin or module
            run_spec(spec)
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            start_path_with("")
            run_as_main(compile(code, "<string>", "exec", dont_inherit=True), __loader__=BuiltinImporter)
        case [path, *_] if not path.startswith("-"):
            sys.argv = arguments
            run_path(path)
        case _:
            fail(f"expected a script, -m MODULE or -c CODE, found {arguments}; Python's own options go before -m")


if __name__ == "__main__":
    main(sys.argv[1:])
