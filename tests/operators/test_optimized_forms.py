"""Graphs that the passes rewrite most, against ONNX Runtime."""

import numpy as np
import pytest
from harness import check, ints, load, normal, parse


def test_a_row_has_the_same_bits_alone_or_in_a_batch_on_any_threads():
    graph = """(float[n, 900] x) => (float[n, 70] y) {
        a = Gemm(x, w, bias)  b = LayerNormalization(a, bias)  c = MatMul(b, v)  y = Softmax(c)
    }"""
    model = parse(graph, w=normal(900, 333), bias=normal(333), v=normal(333, 70) / 20)
    one, two, x = load(model, threads=1), load(model, threads=2), normal(130, 900)
    alone = np.concatenate([one.run([row[None]])[0] for row in x])
    for rows in (2, 5, 7, 49, 130):
        for compiled in (one, two):
            np.testing.assert_array_equal(compiled.run([x[:rows]])[0], alone[:rows])


@pytest.mark.parametrize("outputs", ["y", "y, scaled", "y, e", "joined"])
def test_passes_over_a_row_keep_what_is_read_later(outputs):
    graph = f"""(float[n, m] x) => ({outputs}) {{
        scaled = Tanh(x)  top = ReduceMax(scaled, axes)  centred = Sub(scaled, top)  e = Exp(centred)
        total = ReduceSum(e, axes)  share = Div(e, total)  most = ReduceMax(share, axes)
        late = Mul(most, scaled)  y = Add(late, share)  joined = Concat<axis = 1>(y, x)
    }}"""
    check(parse(graph, axes=ints(1)), *({"x": normal(*shape)} for shape in [(3, 37), (1, 1), (40, 300)]))


def test_a_cache_that_grows_is_read_and_returned_and_leaves_its_start_alone():
    graph = """(int64 steps, float[2, n, 3] past, float[2, m, 3] part) => (cache, sums, past) {
        cache, sums = Loop(steps, "", past) <body = g (int64 t, bool go, float[2, ?, 3] old) => (go, new, sum) {
            mean = ReduceSum(old, axes)  bounded = Tanh(mean)  rows = Add(part, bounded)
            new = Concat<axis = 1>(old, rows)  sum = ReduceSum(new, axes)
        }>
    }"""
    feeds = [
        {"steps": np.array(steps), "past": normal(2, n, 3), "part": normal(2, m, 3, seed=1)}
        for steps, n, m in [(1, 0, 1), (40, 3, 2), (3, 70, 0), (5, 1, 1)]
    ]
    check(parse(graph, axes=ints(1)), *feeds, atol=1e-4)
