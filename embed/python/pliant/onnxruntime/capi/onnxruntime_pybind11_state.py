"""The names of ONNX Runtime's extension module."""

from typing import Any

from pliant.onnxruntime import *  # noqa: F403
from pliant.onnxruntime import _installed
from pliant.onnxruntime._errors import (  # noqa: F401
    DeviceReset,
    EngineError,
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoadCanceled,
    ModelLoaded,
    ModelRequiresCompilation,
    NoModel,
    NoSuchFile,
    NotFound,
    NotImplemented,
    RuntimeException,
)

# What its tools call to round weights and to look up operators. None of them runs a model.
_OF_TOOLS = ("quantize_", "pack_", "get_all_op", "get_shape_inference_function", "opkernel", "schemadef")


def __getattr__(name: str) -> Any:
    if name.startswith(_OF_TOOLS) and (library := _installed.library()):
        return getattr(library, name)
    raise AttributeError(f"Pliant's stand-in for onnxruntime.capi has no attribute {name!r}")
