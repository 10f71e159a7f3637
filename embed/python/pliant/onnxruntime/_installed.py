"""The ONNX Runtime that is installed, if one is. Its tools are used as they are, and only some need its library."""

import importlib.util
import os
import sys
from collections.abc import Iterable
from importlib.machinery import ExtensionFileLoader, PathFinder
from pathlib import Path
from types import ModuleType

from pliant._forks import delaying_forks

NATIVE = "onnxruntime.capi.onnxruntime_pybind11_state"
# What `install` puts on the path: a package `onnxruntime` that becomes Pliant, and a record that it is installed.
MODULE_FOLDER = str(Path(__file__).with_name("_path") / "module")
DISTRIBUTION_FOLDER = str(Path(__file__).with_name("_path") / "distribution")

_native: ModuleType | None = None


def is_replaced() -> bool:
    return getattr(sys.modules.get("onnxruntime"), "__name__", None) in ("pliant", "pliant.onnxruntime")


def without_switch(path: Iterable[str]) -> list[str]:
    """Leaves out the MODULE_FOLDER of any Pliant, as a parent process may have had another installation."""
    return [entry for entry in path if not str(entry).endswith("/pliant/onnxruntime/_path/module")]


def package_folder() -> str | None:
    spec = PathFinder.find_spec("onnxruntime", without_switch(sys.path))
    return os.path.dirname(spec.origin) if spec and spec.origin and spec.submodule_search_locations else None


def loaded_library() -> ModuleType | None:
    """Remembers it too, as it cannot be loaded a second time."""
    global _native
    if isinstance(getattr(sys.modules.get(NATIVE), "__loader__", None), ExtensionFileLoader):
        _native = sys.modules[NATIVE]
    return _native


@delaying_forks()
def library() -> ModuleType | None:
    """Its extension module, which this loads."""
    global _native
    if loaded_library() or not (folder := package_folder()):
        return _native
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if not is_replaced() and MODULE_FOLDER not in sys.path:
        return importlib.import_module(NATIVE)
    # Under another name, since an extension module may enter itself in sys.modules.
    spec = PathFinder.find_spec(f"{__name__}.{NATIVE.rpartition('.')[2]}", [os.path.join(folder, "capi")])
    if spec and spec.loader:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        _native = module
    return _native
