"""Makes `import onnxruntime`, and the imports of its submodules, find Pliant."""

import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from pliant.onnxruntime import _installed

# Written in Python, and taken from the ONNX Runtime that is installed.
TOOLS = ("backend", "datasets", "quantization", "tools", "transformers")


def install() -> None:
    """Makes `import onnxruntime` give this module, here and in the Python processes that inherit the environment."""
    if sys.modules.get("onnxruntime") is not None and _installed.loaded_library() and not _installed.is_replaced():
        warnings.warn("ONNX Runtime is imported already, and the modules that imported it keep it", stacklevel=2)
        for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
            del sys.modules[name]
    sys.modules["onnxruntime"] = sys.modules["pliant.onnxruntime"]

    # Packages ask importlib.metadata whether it is there.
    package = _installed.package_folder()
    folders = [_installed.MODULE_FOLDER] if package else [_installed.MODULE_FOLDER, _installed.DISTRIBUTION_FOLDER]
    # multiprocessing gives its children sys.path. Its first entry stays, as programs take that for their own folder.
    entries = [os.path.abspath(entry) for entry in sys.path]
    site = os.path.abspath(os.path.dirname(package)) if package else None
    place = entries.index(site) if site in entries else len(entries)
    sys.path[place:place] = [folder for folder in folders if folder not in sys.path]
    inherited = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*folders, *inherited]))


def submodule(name: str) -> ModuleType:
    """For `from onnxruntime import name`, which Python would look for under the stand-in's own name."""
    if name == "capi":
        return importlib.import_module("pliant.onnxruntime.capi")
    if name in TOOLS and _installed.package_folder():
        return importlib.import_module(f"onnxruntime.{name}")
    raise AttributeError(f"Pliant's stand-in for onnxruntime has no attribute {name!r}")


class _Submodules:
    """Finds nothing until Pliant is in ONNX Runtime's place, where a program may put it without calling `install`."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "onnxruntime" or not _installed.is_replaced():
            return None
        if rest in TOOLS:
            folder = _installed.package_folder()
            return PathFinder.find_spec(name, [folder]) if folder else None
        if rest.partition(".")[0] == "capi" and importlib.util.find_spec(f"pliant.{name}"):
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"pliant.{module.__name__}")


sys.meta_path.insert(0, _Submodules())
