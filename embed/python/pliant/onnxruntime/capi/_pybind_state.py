"""Another name for the extension module."""

from pliant.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403
from pliant.onnxruntime.capi.onnxruntime_pybind11_state import __getattr__  # noqa: F401
