"""Pliant compiles a model once, for every input shape, and runs it on numpy arrays.

model = pliant.load("model.onnx")
outputs = model.run({"x": x})
model.save("model.pliant")
"""

from pliant import _runtime
from pliant._errors import (
    CancelledError,
    Error,
    FileError,
    InputError,
    InternalError,
    LimitError,
    ModelError,
    RunError,
    TimeoutError,
    UnknownRankError,
    UnsupportedError,
    UsageError,
)
from pliant._model import Model, load
from pliant._port import Port

__version__: str = _runtime.version

__all__ = [
    "CancelledError",
    "Error",
    "FileError",
    "InputError",
    "InternalError",
    "LimitError",
    "Model",
    "ModelError",
    "Port",
    "RunError",
    "TimeoutError",
    "UnknownRankError",
    "UnsupportedError",
    "UsageError",
    "load",
]

# Tracebacks, help() and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
