"""Pliant compiles a model once, for every input shape, and runs it on numpy arrays.

model = pliant.load("model.onnx")
outputs = model.run({"x": x})
model.save("model.pliant")
"""

from typing import TYPE_CHECKING

from pliant import (  # noqa: F401 (_runtime calls the first, and may not import during a fork)
    _compiling,
    _runtime,
    onnxruntime,
)
from pliant._errors import (
    BatchError,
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
from pliant._runtime import Cancellation
from pliant._stream import Stream, step
from pliant._weights_report import OutputChange, WeightsReport, report_weights
from pliant.onnxruntime import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    InferenceSession,
    IOBinding,
    ModelMetadata,
    NodeArg,
    OrtValue,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from pliant.torch._from_torch import FrozenTraceWarning, dynamic_rnn_lengths, from_torch

__version__: str = _runtime.version

__all__ = [
    "BatchError",
    "Cancellation",
    "CancelledError",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "FileError",
    "FrozenTraceWarning",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InputError",
    "InternalError",
    "LimitError",
    "Model",
    "ModelError",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "OutputChange",
    "Port",
    "RunError",
    "RunOptions",
    "SessionOptions",
    "Stream",
    "TimeoutError",
    "UnknownRankError",
    "UnsupportedError",
    "UsageError",
    "WeightsReport",
    "disable_telemetry_events",
    "dynamic_rnn_lengths",
    "enable_telemetry_events",
    "from_torch",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "load",
    "report_weights",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
    "step",
]

# Tracebacks, help() and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__

if not TYPE_CHECKING:  # It would make every misspelt name valid.

    def __getattr__(name):
        """The rest of ONNX Runtime's names, for programs that put this module in its place."""
        if name in onnxruntime.__all__ or name in {"capi", *onnxruntime._switch.TOOLS} - {"backend"}:
            return getattr(onnxruntime, name)
        raise AttributeError(f"module 'pliant' has no attribute {name!r}")
