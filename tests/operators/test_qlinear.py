"""The com.microsoft operators on 8-bit tensors that ONNX Runtime's quantizers write."""

import numpy as np
import pytest
from harness import (
    assert_same,
    check_cases,
    check_node,
    check_refusal,
    integers,
    load,
    normal,
    onnx_runtime,
    run_node,
    single_node,
)
from onnx.helper import make_attribute

MICROSOFT = {"domain": "com.microsoft"}
BYTES = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


def codes(dtype, *shape):
    return integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, *shape, dtype=dtype)


def weights(*shape):
    """Of 7 bits, with which ONNX Runtime's sums saturate on no CPU."""
    return integers(-64, 64, *shape, dtype=np.int8)


def grid(dtype, scale, offset=3):
    """A scale, and a zero point near the middle of the type."""
    return [np.float32(scale), dtype(np.iinfo(dtype).min + 128 + offset)]


def tensor(dtype, *shape, scale=0.0313):
    return [codes(dtype, *shape), *grid(dtype, scale, -7)]


def steps(*shape):
    return (0.002 + np.abs(normal(*shape)) / 300).astype(np.float32)


def assert_same_codes(actual, expected):
    """A value that is halfway between two codes, but for rounding errors, may take either."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    distance = np.abs(actual.astype(int) - expected)
    assert distance.max() <= 1
    assert distance.mean() <= 0.02


def check_codes(op_type, *inputs, **options):
    for constant in ((), range(1, len(inputs))):
        model, feed = single_node(op_type, inputs, constant=constant, **options, **MICROSOFT)
        assert_same_codes(load(model).run(feed)[0], onnx_runtime(model).run(None, feed)[0])


@BYTES
@pytest.mark.parametrize("op_type", ["QLinearAdd", "QLinearMul"])
def test_arithmetic(op_type, dtype):
    first, second = tensor(dtype, 5, 1, 33), tensor(dtype, 4, 33, scale=0.0171)
    check_codes(op_type, *first, *second, *grid(dtype, 0.0397))


def test_zero_points_may_be_left_out():
    x, half = np.array([-128, -3, 7, 127], np.int8), np.float32(0.5)
    assert_same(run_node("QLinearAdd", x, half, None, x, half, None, half, **MICROSOFT), [np.int8([-128, -6, 14, 127])])


@BYTES
def test_activations(dtype):
    check_codes("QLinearSigmoid", *tensor(dtype, 7, 50), *grid(dtype, 1 / 256, -128))
    check_codes("QLinearLeakyRelu", *tensor(dtype, 7, 50), *grid(dtype, 0.0213), alpha=0.3)


@BYTES
@pytest.mark.parametrize(
    "attributes", [{"opset": 13}, {"opset": 13, "axis": 1}, {"opset": 11, "axis": 1}, {"opset": 11}]
)
def test_softmax(attributes, dtype):
    inputs = [*tensor(dtype, 6, 5, 9), *grid(dtype, 1 / 256, -128)]
    model, feed = single_node("QLinearSoftmax", inputs, **MICROSOFT)
    model.graph.node[0].attribute.extend(make_attribute(*pair) for pair in attributes.items())
    assert_same_codes(load(model).run(feed)[0], onnx_runtime(model).run(None, feed)[0])


@BYTES
def test_concat_and_where(dtype):
    first, second, result = tensor(dtype, 9, 30), tensor(dtype, 1, 30, scale=0.0171), grid(dtype, 0.0213)
    check_codes("QLinearConcat", *result, *first, *second, first[0], *result, axis=-2)
    check_codes("QLinearWhere", normal(9, 1) > 0, *first, *second, *result)


@BYTES
@pytest.mark.parametrize("channels_last", [0, 1])
def test_averages(channels_last, dtype):
    inputs = [*tensor(dtype, 6, 9, 8, 10), *grid(dtype, 0.0113)]
    check_codes("QLinearGlobalAveragePool", *inputs, channels_last=channels_last)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 0], "channels_last": channels_last}
    for attributes in ({}, {"count_include_pad": 1}, {"ceil_mode": 1}):
        check_codes("QLinearAveragePool", *inputs, **window, **attributes)


def test_an_average_counts_nothing_beyond_the_padding():
    """As in the AveragePool that was quantized. ONNX Runtime's QLinearAveragePool divides by the whole window."""
    x, scale, zero = tensor(np.uint8, 2, 3, 8, 8)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1}
    plain, feed = single_node("AveragePool", [x.astype(np.float32)], **window)
    (y,) = run_node("QLinearAveragePool", x, scale, zero, scale, zero, **window, **MICROSOFT)
    assert_same(y.astype(np.float32), onnx_runtime(plain).run(None, feed)[0], rtol=0, atol=0.501)


def test_reduce_mean():
    """ONNX Runtime defines it, but has no kernel for it."""
    (x, scale, zero), (y_scale, y_zero) = tensor(np.uint8, 20, 7, 9), grid(np.uint8, 0.0313)
    (y,) = run_node("QLinearReduceMean", x, scale, zero, y_scale, y_zero, axes=[1], keepdims=0, **MICROSOFT)
    assert_same_codes(y, (np.rint((x.mean(1) - zero) * scale / y_scale) + y_zero).astype(np.uint8))


@BYTES
def test_channels_last(dtype):
    x = tensor(dtype, 2, 9, 8, 6)
    check_node("NhwcMaxPool", x[0], kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], **MICROSOFT)
    kernel = [weights(4, 3, 3, 3), steps(4), np.zeros(4, np.int8)]
    inputs = [*x, *kernel, *grid(dtype, 0.05), integers(-999, 999, 4, dtype=np.int32)]
    check_codes("QLinearConv", *inputs, group=2, pads=[1, 1, 0, 0], channels_last=1)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_quantize_and_dequantize(dtype):
    parameters = [steps(5), integers(0, 99, 5, dtype=dtype)]
    check_codes("QuantizeLinear", normal(5, 40), *parameters, axis=0)
    check_cases("DequantizeLinear", [[codes(dtype, 3, 5), *parameters]], **MICROSOFT)


@BYTES
@pytest.mark.parametrize("columns", [(), (11,)])
def test_matmul_to_floats(columns, dtype):
    (scale, zero), right = grid(dtype, 0.03), weights(300, 11)
    rest = [scale, steps(*columns), zero, weights(*columns) // 8, normal(11)]
    check_cases("MatMulIntegerToFloat", [[codes(dtype, 2, n, 300), right, *rest] for n in (1, 9)], **MICROSOFT)
    check_node("MatMulIntegerToFloat", codes(dtype, 4, 300), right, steps(*columns), scale, **MICROSOFT)


@BYTES
@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("columns", [(), (11,)])
def test_gemm(columns, transposed, dtype):
    (left, *left_grid), right = tensor(dtype, 20, 40), weights(40, 11)
    left, right = (left.T, right.T) if transposed else (left, right)
    inputs = [left, *left_grid, right, steps(*columns), np.zeros(columns, np.int8)]
    options = {"transA": transposed, "transB": transposed, "alpha": 0.7}
    check_cases("QGemm", [inputs], **options, **MICROSOFT)
    check_codes("QGemm", *inputs, integers(-9999, 9999, 11, dtype=np.int32), *grid(dtype, 0.05), **options)


@pytest.mark.parametrize("columns", [(), (24,)])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention(unidirectional, columns):
    def inputs(batch, length, past):
        x, scale, zero = tensor(np.uint8, batch, length, 10)
        mask = integers(1, length + past + 1, batch, dtype=np.int32)
        zeros = [zero, weights(*columns) // 8]
        return [x, weights(10, 24), normal(24), scale, steps(*columns), mask, *zeros, normal(2, batch, 2, past, 4)]

    cases = [inputs(2, 3, 4), inputs(1, 1, 9)]
    check_cases("QAttention", cases, outputs=2, num_heads=2, unidirectional=unidirectional, **MICROSOFT)


@BYTES
@pytest.mark.parametrize("has_segments", [False, True])
def test_embedding(has_segments, dtype):
    tables = [codes(dtype, *shape) for shape in [(30, 8), (12, 8), (2, 8), (8,)]] + [codes(dtype, 9)[1:]]
    scales, zeros = map(list, zip(*(grid(dtype, 0.01 * (i + 1), i) for i in range(5)), strict=True))
    words, segments = integers(0, 30, 3, 7, dtype=np.int32), integers(0, 2, 3, 7, dtype=np.int32)
    if not has_segments:
        segments = tables[2] = scales[2] = zeros[2] = None
    mask = (np.arange(7) < np.array([[7], [2], [5]])).astype(np.int32)
    inputs = [words, segments, *tables, mask, *scales, *zeros]
    constant = [*range(2, 7), *range(8, 18)]
    check_node("QEmbedLayerNormalization", *inputs, constant=constant, outputs=2, epsilon=1e-5, **MICROSOFT)


@pytest.mark.parametrize("columns", [(), (24,)])
@pytest.mark.parametrize(("direction", "count"), [("forward", 1), ("bidirectional", 2)])
def test_lstm(direction, count, columns):
    """Against the LSTM of the dequantized weights, within the noise of rounding its rows to 8 bits."""
    w, r = weights(count, 5, 24), weights(count, 6, 24)
    scales, zeros = steps(2, count, *columns), weights(2, count, *columns) // 8
    real = [
        (x.swapaxes(1, 2).astype(np.float32) - zero.reshape(count, -1, 1)) * scale.reshape(count, -1, 1)
        for x, scale, zero in zip((w, r), scales, zeros, strict=True)
    ]
    state = [normal(count, 3, 6, seed=seed) / 2 for seed in range(2)]
    x, rest = normal(7, 3, 5), [normal(count, 48) / 3, np.array([7, 2, 5], np.int32), *state, normal(count, 18) / 3]
    options = {"outputs": 3, "hidden_size": 6, "direction": direction}
    plain, feed = single_node("LSTM", [x, *real, *rest], **options)
    expected = onnx_runtime(plain).run(None, feed)
    inputs = [x, w, r, *rest, scales[0], zeros[0], scales[1], zeros[1]]
    for constant in ((), range(1, 12)):
        actual = run_node("DynamicQuantizeLSTM", *inputs, constant=constant, **options, **MICROSOFT)
        assert_same(actual, expected, atol=0.02)


def test_refusals():
    x, result = tensor(np.uint8, 4, 4), grid(np.uint8, 0.1)
    check_refusal("input 1 to hold 1 number, found 4", "QLinearSigmoid", x[0], steps(4), x[2], *result, **MICROSOFT)
    check_refusal("zero point of type u8", "QLinearSigmoid", *x, *grid(np.int8, 0.1), **MICROSOFT)
    check_refusal("type u8 or i8", "QLinearSigmoid", normal(4), *x[1:], *result, **MICROSOFT)
    check_refusal("attribute axis", "QLinearAdd", *x, *x, *result, axis=1, **MICROSOFT)
    check_refusal("3 for each part", "QLinearConcat", *result, *x, x[0], axis=0, **MICROSOFT)
    check_refusal("y_scale and y_zero_point", "QGemm", *x, *x, None, result[0], **MICROSOFT)
