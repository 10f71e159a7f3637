"""Pliant compiles a model once, for every input shape, and runs it on numpy arrays.

model = pliant.load("model.onnx")
outputs = model.run({"x": x})
model.save("model.pliant")
"""

from pliant import _compiling, _runtime  # noqa: F401 (_runtime calls the first, and may not import during a fork)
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
from pliant._runtime import Cancellation
from pliant._stream import Stream
from pliant._weights_report import OutputChange, WeightsReport, report_weights
from pliant.onnxruntime._globals import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from pliant.onnxruntime._metadata import ModelMetadata, NodeArg
from pliant.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from pliant.onnxruntime._session import InferenceSession
from pliant.torch._from_torch import FrozenTraceWarning, dynamic_rnn_lengths, from_torch

__version__: str = _runtime.version

__all__ = [
    "Cancellation",
    "CancelledError",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "FileError",
    "FrozenTraceWarning",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InputError",
    "InternalError",
    "LimitError",
    "Model",
    "ModelError",
    "ModelMetadata",
    "NodeArg",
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
]

# Tracebacks, help() and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
