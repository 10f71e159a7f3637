"""Honours optimized_model_filepath, by which ONNX Runtime's tools call its graph optimizer."""

import os
from collections.abc import Iterable
from types import SimpleNamespace

from pliant._errors import ModelError
from pliant.onnxruntime import _errors, _installed
from pliant.onnxruntime._devices import CPU_PROVIDER
from pliant.onnxruntime._options import GraphOptimizationLevel, SessionOptions


def write_optimized_model(model: str | bytes, given: SessionOptions, disabled: Iterable[str]) -> None:
    native = _installed.library()
    if native is None:
        raise _errors.refusal("only an installed ONNX Runtime can write an optimized_model_filepath, and there is none")
    options = native.SessionOptions()
    options.optimized_model_filepath = os.fspath(given.optimized_model_filepath)
    # Higher levels only add operators for its own memory layouts, which Pliant could not read back.
    level = min(given.graph_optimization_level, GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    options.graph_optimization_level = native.GraphOptimizationLevel(int(level))
    options.log_severity_level = given.log_severity_level
    for key, value in given._entries.items():
        options.add_session_config_entry(key, value)
    for name, size in given._fixed_sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    cpu = native.OrtDevice(native.OrtDevice.cpu(), native.OrtDevice.default_memory(), 0)
    values = [native.OrtValue.ortvalue_from_numpy(value.numpy(), cpu) for value in given._initializers.values()]
    if values:  # It takes the wrappers of its own Python package, which is not imported.
        options.add_external_initializers(list(given._initializers), [SimpleNamespace(_ortvalue=v) for v in values])
    try:
        session = native.InferenceSession(options, model, isinstance(model, str), False)
        session.initialize_session([CPU_PROVIDER], [{}], set(disabled))
    except Exception as error:
        failure = ModelError(f"ONNX Runtime could not write {given.optimized_model_filepath}: {error}")
        raise _errors.translated(failure, getattr(_errors, type(error).__name__, RuntimeError)) from None
