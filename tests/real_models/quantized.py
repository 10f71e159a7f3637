"""A strict comparison for dynamically quantized models.

A difference in the last bit before a quantizer can move its result by a whole step, and later quantizers spread that.
So two right runtimes drift apart over a whole model, but not from one quantizer to the next.
"""

from collections.abc import Callable
from pathlib import Path

import onnx
from catalog import Feed
from decoding import onnx_runtime
from onnx.helper import make_tensor_value_info


def cut_at_quantizers(source: Path, destination: Path) -> Callable[[Feed], Feed]:
    """Writes a copy in which what reaches a quantizer is an output, and what it quantizes is an input.

    Gives the function that adds those inputs to a feed, as ONNX Runtime computes them in the whole model.
    """
    model = onnx.load(source)
    quantizers = [node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"]
    names = list(dict.fromkeys(node.input[0] for node in quantizers))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(model, destination)
    whole = onnx_runtime(destination)

    for node in quantizers:
        node.input[0] += ".given"
    activations = [None] * 3  # Batch, position, feature.
    model.graph.input.extend(make_tensor_value_info(f"{n}.given", onnx.TensorProto.FLOAT, activations) for n in names)
    onnx.save(model, destination)
    return lambda feed: feed | {f"{name}.given": value for name, value in whole(feed).items() if name in names}
