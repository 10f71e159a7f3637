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


def test_a_diagonal_is_read_from_the_pass_that_it_belongs_to():
    graph = """(float[n, n] x) => (y) {
        s = Exp(x)  total = ReduceSum(s, axes)  d = Einsum<equation = "ii->i">(s)  column = Unsqueeze(d, axes)
        divisor = Add(total, column)  t = Div(s, divisor)  top = ReduceMax(t, axes)
        e = Einsum<equation = "ii->i">(t)  other = Unsqueeze(e, axes)  factor = Add(top, other)  y = Mul(t, factor)
    }"""
    check(parse(graph, axes=ints(1)), {"x": normal(5, 5)})


def test_step_matmuls_are_made_in_chunks_of_bounded_size():
    graph = """(float[steps, rows, 8] x) => (y) {
        y = Scan(x) <num_scan_inputs = 1, body = g (float[rows, 8] row) => (best) {
            scores = MatMul(row, w)  best = ReduceMax(scores, axes)
        }>
    }"""
    model = parse(graph, w=normal(8, 2000), axes=ints(1))
    sizes = [(1, 1), (128, 1), (129, 1), (1000, 1), (131, 3), (3, 200)]
    check(model, *({"x": normal(steps, rows, 8)} for steps, rows in sizes))
    assert load(model, memory_limit=2 << 20).run([normal(5000, 1, 8)])[0].shape == (5000, 1, 1)


SET = "ScatterND(a, first, row)"
APPEND = "Concat<axis = 0>(a, row)"


def either(then, otherwise):
    return f"If(odd) <then_branch = p () => (r) {{ r = {then} }}, else_branch = q () => (s) {{ s = {otherwise} }}>"


def loop_with(step):
    graph = f"""(int64 steps, float[n, 3] x) => (y, sums) {{
        y, sums = Loop(steps, "", x) <body = g (int64 t, bool go, float[?, 3] a) => (go, next, sum) {{
            rest = Mod(t, two)  odd = Cast<to = 9>(rest)  time = Cast<to = 1>(t)  row = Mul(ones, time)
            {step}
        }}>
    }}"""
    return parse(graph, two=np.array(2), first=ints(0)[None], ones=np.ones((1, 3), np.float32), axes=ints(0))


LOOP_FEEDS = [{"steps": np.array(steps), "x": normal(n, 3)} for steps, n in [(1, 1), (2, 4), (77, 2)]]


@pytest.mark.parametrize(
    "step",
    [
        f"next = {either(SET, 'Identity(a)')}",
        f"next = {either('Identity(a)', SET)}",
        f"next = {either(SET, 'ScatterND(a, first, ones)')}",
    ],
)
def test_an_update_in_a_branch_needs_no_second_buffer(step):
    model = loop_with(f"{step}  sum = ReduceSum(next, axes)")
    check(model, *LOOP_FEEDS)
    large = normal(100_000, 3)
    load(model, memory_limit=int(2.5 * large.nbytes)).run([np.array(3), large])


@pytest.mark.parametrize("seen", ["a", "next"])
@pytest.mark.parametrize(
    "step",
    [
        f"next = {either(SET, 'Identity(a)')}",
        f"next = {either('Neg(x)', 'Identity(a)')}",
        f"next = {either('Add(a, x)', 'Identity(a)')}",
        f"next = {either(SET, 'Neg(a)')}",
        f"next = {either(APPEND, 'Identity(a)')}",
        f"next = {either(APPEND, 'Concat<axis = 0>(a, ones)')}",
        f"k = {APPEND}  next = Concat<axis = 0>(k, ones)",
        f"k = {APPEND}  next = {either('Concat<axis = 0>(k, ones)', 'Identity(k)')}",
        f"k = {APPEND}  next = {either('Concat<axis = 0>(a, ones)', 'Identity(k)')}",
    ],
)
def test_a_carried_value_that_branches_change_is_seen_as_it_was(step, seen):
    check(loop_with(f"{step}  last = Mul({seen}, time)  sum = ReduceSum(last, axes)"), *LOOP_FEEDS)


@pytest.mark.parametrize(
    "rest",
    [
        "p = Softmax(s)  y = MatMul(p, x)",
        "p = Softmax(s)  q = MatMul(p, s)  y = MatMul(q, x)",
        "p = Softmax(s)  q = Add(p, s)  y = MatMul(q, x)",
        "u = Transpose(s)  v = Sub(s, u)  p = Softmax(v)  y = MatMul(p, x)",
        "p = Softmax<axis = 0>(s)  y = MatMul(p, x)",
        "first = Gather<axis = 1>(s, zero)  v = Mul(s, first)  p = Softmax(v)  y = MatMul(p, x)",
    ],
)
def test_scores_are_overwritten_only_when_nothing_needs_them(rest):
    model = parse(f"(float[n, 4] x) => (float[n, 4] y) {{ t = Transpose(x)  s = MatMul(x, t)  {rest} }}", zero=ints(0))
    check(model, *({"x": normal(n, 4) / 2} for n in (1, 5, 300)))


def test_attention_keeps_one_matrix_of_scores():
    graph = "(float[n, 4] x) => (y) { t = Transpose(x)  s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, x) }"
    (y,) = load(parse(graph), memory_limit=5 * 1000**2).run([np.ones((1000, 4), np.float32)])
    np.testing.assert_allclose(y, 1, rtol=1e-4)
