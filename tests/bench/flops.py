"""Counts a model's floating-point operations, as the direct computation has them."""

import math
from pathlib import Path

import onnx


def encoder_flops(layers: int, width: int, tokens: int) -> int:
    """Transformer layers whose feed-forward part is four times as wide as the model."""
    return 2 * layers * tokens * width * (12 * width + 2 * tokens)


def convolution_flops(path: Path, shape: tuple[int, ...]) -> int:
    """The Conv nodes of a model, when its only input has this shape."""
    model = onnx.load(path)
    for axis, size in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        axis.dim_value = size
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    shapes = {value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim] for value in graph.value_info}
    shapes |= {weights.name: weights.dims for weights in graph.initializer}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    return sum(2 * math.prod(shapes[node.output[0]]) * math.prod(shapes[node.input[1]][1:]) for node in convolutions)
