"""ONNX's backend interface, through which its own test runner drives Pliant. Importing this needs the onnx package."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from pliant._errors import InputError, UsageError
from pliant._model import load

__all__ = ["Backend", "PreparedModel", "prepare", "run_model", "run_node", "supports_device"]


class PreparedModel(base.BackendRep):
    """A compiled model. `options` are those of `pliant.load`."""

    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        # The file stays, since inputs of no declared rank put off compiling until a run.
        self._folder = tempfile.TemporaryDirectory(prefix="pliant-")
        path = Path(self._folder.name) / "model.onnx"
        onnx.save(model, path)
        self._model = load(path, **options)
        self._results = base.namedtupledict("Outputs", [output.name for output in model.graph.output])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, one array, or a list that may leave out the inputs with defaults. Gives a tuple that names
        index too."""
        if isinstance(inputs, np.ndarray | np.generic):
            inputs = [inputs]
        required = [port.name for port in self._model.inputs if not port.has_default]
        if isinstance(inputs, list | tuple) and len(inputs) == len(required):
            inputs = dict(zip(required, inputs, strict=True))
        return self._results(*self._model.run(inputs, **kwargs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in ("CPU", "CPU:0")

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise UsageError(f'expected the device "CPU", found "{device}"')
        # ONNX's runner passes a case's tolerances along with the backend's options.
        return PreparedModel(model, **{key: value for key, value in kwargs.items() if key not in ("rtol", "atol")})

    @classmethod
    def run_model(cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, at `opset_version` or else the newest. Pliant infers what `outputs_info` would say."""
        names = [name for name in node.input if name]
        values = [inputs[name] for name in names if name in inputs] if isinstance(inputs, Mapping) else list(inputs)
        if len(values) != len(names):
            raise InputError(f"expected a value for each of the node's inputs {names}, found {len(values)}")
        feed = dict(zip(names, values, strict=True))
        ports = [helper.make_value_info(name, _type_of(name, value)) for name, value in feed.items()]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        newest = onnx.defs.C.schema_version_map().get(node.domain, (1, 1))[1]
        opset = helper.make_opsetid(node.domain, kwargs.pop("opset_version", newest))
        model = helper.make_model(helper.make_graph([node], node.op_type, ports, results), opset_imports=[opset])
        return cls.run_model(model, feed, device, **kwargs)


def _type_of(name: str, value: Any) -> onnx.TypeProto:
    is_sequence = isinstance(value, list)
    array = value[0] if is_sequence and value else value
    if not isinstance(array, np.ndarray | np.generic):
        raise InputError(f'input "{name}": expected an array or a list of one or more, found {value!r:.40}')
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    if is_sequence:
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(element, [None] * array.ndim))
    return helper.make_tensor_type_proto(element, array.shape)


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
