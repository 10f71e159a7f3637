"""Convolution and pooling."""

import numpy as np
import pytest
from harness import (
    assert_same,
    check,
    check_cases,
    check_refusal,
    check_session,
    ints,
    normal,
    parse,
    reference,
    run_node,
)

WINDOWS = [
    {"kernel_shape": [3], "strides": [2], "pads": [1, 2]},
    {"kernel_shape": [2, 3], "dilations": [2, 1], "pads": [1, 0, 0, 2]},
    {"kernel_shape": [3, 2], "strides": [2, 1], "auto_pad": "SAME_LOWER"},
    {"kernel_shape": [2, 1, 2], "strides": [1, 1, 2]},
]


def images(window, channels=4):
    rank = len(window["kernel_shape"])
    return [normal(batch, channels, *sizes[:rank]) for batch, sizes in [(2, (7, 5, 4)), (1, (3, 3, 2)), (0, (4, 4, 4))]]


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("group", [1, 2, 4])
def test_convolution(window, group):
    weights = normal(8, 4 // group, *window["kernel_shape"])
    check_cases("Conv", [[x, weights, normal(8)] for x in images(window)], group=group, **window)


@pytest.mark.parametrize(
    "window", [*WINDOWS, WINDOWS[0] | {"output_padding": [1]}, {"kernel_shape": [3], "output_shape": [8]}]
)
def test_transposed_convolution(window):
    inputs = images(window)[: 1 if "output_shape" in window else 2]
    weights = normal(4, 3, *window["kernel_shape"])
    check_cases("ConvTranspose", [[x, weights, normal(6)] for x in inputs], group=2, **window)


@pytest.mark.parametrize("has_past", [False, True])
def test_causal_convolution(has_past):
    sizes = [(3, 7, 4), (5, 1, 3)]
    cases = [[normal(2, c, n), normal(c, 1, k), normal(c), normal(2, c, k - 1)][: 3 + has_past] for c, n, k in sizes]
    check_cases("CausalConvWithState", cases, opset=27, outputs=2, activation="silu", oracle=reference)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("MaxPool", {"outputs": 2, "ceil_mode": 1}),
        ("AveragePool", {"ceil_mode": 1, "count_include_pad": 1}),
        ("AveragePool", {}),
        ("LpPool", {"p": 3}),
    ],
)
def test_pooling(op_type, attributes, window):
    check_cases(op_type, [[x] for x in images(window)], **window, **attributes)


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"auto_pad": "VALID", "kernel_shape": [3, 2], "dilations": [2, 1]}),
        ("AveragePool", {"pads": [1, 0, 0, 0]}),
        ("AveragePool", {"count_include_pad": 1}),
        ("AveragePool", {"count_include_pad": 1, "opset": 17}),
        ("AveragePool", {"count_include_pad": 1, "opset": 17, "ceil_mode": 1}),
        ("LpPool", {}),
    ],
)
def test_a_pool_that_passes_its_input_by_less_than_a_stride_has_one_position(op_type, attributes):
    window = {"kernel_shape": [5, 2], "strides": [3, 2]} | attributes
    check_cases(op_type, [[normal(2, 3, *sizes)] for sizes in [(3, 4), (4, 1), (5, 1), (9, 5)]], **window)
    check_cases(op_type, [[normal(2, 3, 4, 1)]], constant=[0], **window)


@pytest.mark.parametrize(
    ("op_type", "length", "attributes"),
    [
        ("MaxPool", 4, {}),
        ("AveragePool", 2, {"strides": [3]}),
        ("LpPool", 2, {"strides": [3], "ceil_mode": 1}),
        ("MaxPool", 0, {"strides": [9]}),
        ("Conv", 4, {}),
        ("Conv", 3, {"strides": [3], "pads": [1, 0]}),
        ("Conv", 4, {"strides": [3], "auto_pad": "VALID"}),
    ],
)
def test_a_window_without_a_position_is_refused(op_type, length, attributes):
    inputs = [normal(1, 1, length), normal(1, 1, 5)][: 2 if op_type == "Conv" else 1]
    check_refusal("axis 2 to hold a window of 5", op_type, *inputs, kernel_shape=[5], **attributes)


def test_padding_that_keeps_the_length_keeps_an_empty_axis():
    assert run_node("Conv", normal(1, 1, 0), normal(2, 1, 3), pads=[1, 1])[0].shape == (1, 2, 0)


def test_a_pool_with_auto_pad_ignores_its_pads():
    check_cases("MaxPool", [[normal(1, 2, 8)]], kernel_shape=[3], auto_pad="VALID", pads=[1, 1])


def test_unpooling_puts_maxima_back_where_they_were():
    model = parse("""(float[n, c, h, w] x) => (y) {
        maxima, indices = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        shape = Shape(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(maxima, indices, shape)
    }""")
    check(model, *({"x": normal(2, 3, *sizes)} for sizes in [(5, 7), (4, 4)]))
    inputs = [normal(1, 1, 1, 2), np.array([[[[5, 8]]]]), ints(1, 1, 3, 5)]
    check_session("MaxUnpool", *inputs, kernel_shape=[2, 2], strides=[2, 2])


@pytest.mark.parametrize("op_type", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
def test_global_pooling(op_type):
    check_cases(op_type, [[x] for x in images(WINDOWS[1])])


def test_col2im():
    cases = [[normal(2, 12, 6), ints(3, 4), ints(2, 2)], [normal(1, 3, 5), ints(5, 3), ints(1, 3)]]
    check_cases("Col2Im", cases)
    patches = np.array([[[True, False], [False, False]]])
    assert_same(run_node("Col2Im", patches, ints(3), ints(2)), [np.array([[[True, False, False]]])])


def test_refusals():
    x, weights = normal(1, 4, 5), normal(2, 4, 3)
    check_refusal("8 input channels for these weights, found 4", "Conv", x, weights, group=2)
    check_refusal("kernel_shape gives, found 3", "Conv", x, weights, kernel_shape=[2])
    check_refusal("strides to hold 1 numbers", "Conv", x, weights, strides=[0])
    check_refusal("either auto_pad or pads", "Conv", x, weights, auto_pad="VALID", pads=[1, 1])
    check_refusal("indices to be .* found -1", "MaxUnpool", normal(1, 1, 1), np.array([[[-1]]]), kernel_shape=[2])
    check_refusal("hold a window of 9", "MaxPool", x, kernel_shape=[9])
