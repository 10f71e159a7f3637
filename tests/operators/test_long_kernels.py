"""A time limit reaches into one kernel that would take minutes or days."""

import numpy as np
import pytest
from harness import assert_same, floats, ints, load, normal, onnx_runtime, parse

import pliant

SPREAD = "(float[1] x, int64[2] shape) => (y) { e = Expand(x, shape)  %s }"


def filled(*shape):
    return np.ones(shape, np.float32)


def boxes_apart(count):
    starts = np.arange(count, dtype=np.float32)[None, :, None] * 2
    return [starts + floats(0, 0, 1, 1), normal(1, 1, count)]


# The graph, and its inputs at a size.
CASES = {
    "sum": (SPREAD % "y = ReduceSum(e)", lambda long: [floats(2), ints(1, 2**46 if long else 3)]),
    "rows": (SPREAD % "s = Sin(e)  y = ReduceSum(s, one)", lambda long: [floats(2), ints(2, 2**45 if long else 3)]),
    "maximum": (
        "(int64 start, int64 end, int64 step) => (y) { r = Range(start, end, step)  y = ReduceMax(r) }",
        lambda long: [np.array(number) for number in (0, 2**46 if long else 5, 1)],
    ),
    "pooling": (
        "(float[1, 1, H, W] x) => (y) { y = MaxPool<kernel_shape=[1000, 1000]>(x) }",
        lambda long: [filled(1, 1, *[3000 if long else 1000] * 2)],
    ),
    "convolution": (
        "(float[1, 1, H, W] x, float[2, 1, 1000, 1000] w) => (y) { y = Conv(x, w) }",
        lambda long: [filled(1, 1, *[3000 if long else 1000] * 2), filled(2, 1, 1000, 1000)],
    ),
    "matmul": (
        "(float[M, K] a, float[K, N] b) => (y) { y = MatMul(a, b) }",
        lambda long: [filled(*[6000 if long else 3] * 2)] * 2,
    ),
    "determinant": ("(float[N, N] x) => (y) { y = Det(x) }", lambda long: [normal(*[3000 if long else 3] * 2)]),
    "suppression": (
        "(float[1, N, 4] boxes, float[1, 1, N] scores) => (y) { y = NonMaxSuppression(boxes, scores, most) }",
        lambda long: boxes_apart(500_000 if long else 3),
    ),
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_a_timeout_stops_it_and_spares_the_model(case, threads):
    graph, inputs = CASES[case]
    model = parse(graph, one=ints(1), most=ints(10**6))
    compiled = load(model, threads=threads)
    with pytest.raises(pliant.TimeoutError):
        compiled.run(inputs(long=True), timeout=0.02)
    feed = {port.name: value for port, value in zip(model.graph.input, inputs(long=False), strict=True)}
    assert_same(compiled.run(feed), onnx_runtime(model).run(None, feed))
