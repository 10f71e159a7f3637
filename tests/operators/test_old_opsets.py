"""Versions before opset 7, which ONNX Runtime lacks. All sizes are symbolic."""

import numpy as np
import pytest
from harness import assert_same, check_refusal, floats, ints, normal, run_node

X, CHANNELS = normal(2, 3, 4, 5), normal(3)
BY_CHANNEL = CHANNELS[:, None, None]
MATRIX = normal(3, 3)


@pytest.mark.parametrize(
    ("op_type", "opset", "inputs", "attributes", "expected"),
    [
        ("Sub", 6, [X, CHANNELS], {"broadcast": 1, "axis": 1}, X - BY_CHANNEL),
        ("Mul", 1, [X, normal(4, 5)], {"broadcast": 1, "consumed_inputs": [0, 0]}, X * normal(4, 5)),
        ("Greater", 1, [X, normal(2, 3)], {"broadcast": 1, "axis": 0}, normal(2, 3)[..., None, None] < X),
        ("PRelu", 6, [X, CHANNELS], {}, np.where(X < 0, X * BY_CHANNEL, X)),
        ("Gemm", 6, [MATRIX, MATRIX, CHANNELS], {"broadcast": 1}, MATRIX @ MATRIX + CHANNELS),
        ("Cast", 1, [X], {"to": "DOUBLE"}, X.astype(np.float64)),
        ("Concat", 1, [X, X], {}, np.concatenate([X, X], 1)),
        ("Reshape", 1, [X], {"shape": [0, -1]}, X.reshape(2, -1)),
        ("Pad", 1, [MATRIX], {"paddings": [0, 1, 2, 0]}, np.pad(MATRIX, [(0, 2), (1, 0)])),
        ("Tile", 1, [MATRIX, np.float32(2), np.float32(1)], {}, np.tile(MATRIX, (1, 2))),
        ("Split", 1, [CHANNELS, floats(2, 1)], {"outputs": 2}, CHANNELS[:2]),
        ("Upsample", 1, [X], {"height_scale": 2.0, "width_scale": 3.0}, X.repeat(2, 2).repeat(3, 3)),
        ("GlobalLpPool", 1, [X], {"p": 1.5}, (abs(X) ** 1.5).sum((2, 3), keepdims=True) ** (1 / 1.5)),
        ("Dropout", 6, [X], {"is_test": 1, "ratio": 0.9}, X),
        ("RNN", 1, [MATRIX[None]] * 3, {"output_sequence": 1}, np.tanh(MATRIX @ MATRIX.T)[None, None]),
    ],
)
def test_what_differs_from_opset_7(op_type, opset, inputs, attributes, expected):
    assert_same(run_node(op_type, *inputs, opset=opset, **attributes)[0], expected)


@pytest.mark.parametrize("is_test", [0, 1])
def test_batch_normalization(is_test):
    ones, zeros = np.ones(3, np.float32), np.zeros(3, np.float32)
    (y,) = run_node("BatchNormalization", X, ones, zeros, CHANNELS, ones, opset=6, is_test=is_test, epsilon=0.0)
    over = {"axis": (0, 2, 3), "keepdims": True}
    assert_same(y, X - BY_CHANNEL if is_test else (X - X.mean(**over)) / X.std(**over))


def test_refusals():
    check_refusal("second input to have rank 4", "Add", X, normal(5), opset=6)
    check_refusal("cannot fit", "Add", X, MATRIX, opset=6, broadcast=1, axis=3)
    check_refusal("attribute broadcast is not supported", "Add", X, X, opset=7, broadcast=1)
    check_refusal("name an element type", "Cast", ints(1), opset=1, to="REAL")
