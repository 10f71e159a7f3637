"""Halves are only storage, and the error of a sum does not grow with its length."""

import ml_dtypes
import numpy as np
import pytest
from harness import assert_same, ints, load, normal, parse, run_node

HALVES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
CONSTANTS = {
    "zero": ints(0),
    "one": ints(1),
    "far": ints(99),
    "flat": ints(-1),
    "picks": ints(1, 0, 1),
    "rows": ints([1], [1]),
}

# Each makes `moved` from `squares`, which do not fit an f16.
MOVES = {
    "moved = Identity(squares)": lambda s, x: s,
    "moved = Transpose(squares)": lambda s, x: s.T,
    "turned = Transpose(squares)  moved = Reshape(turned, flat)": lambda s, x: s.T.ravel(),
    "moved = Slice(squares, one, far, one)": lambda s, x: s[:, 1:],
    "moved = Gather(squares, picks)": lambda s, x: s[[1, 0, 1]],
    "size = Abs(x)  moved = Concat<axis=1>(size, squares, squares)": lambda s, x: np.hstack([abs(x), s, s]),
    "small = Less(x, squares)  moved = Where(small, squares, x)": lambda s, x: np.where(x < s, s, x),
    "pads = Constant<value_ints=[0, 1, 0, 0]>()  moved = Pad(squares, pads)": lambda s, x: np.pad(s, [(0, 0), (1, 0)]),
    "moved, places = TopK(squares, one)": lambda s, x: s.max(1, keepdims=True),
    "turned = Transpose(x)  gram = MatMul(x, turned)  moved = Abs(gram)": lambda s, x: abs(x @ x.T),
    'moved = ScatterND<reduction="add">(squares, rows, squares)': lambda s, x: s + np.outer([0, 1], s.sum(0)),
    "moved = Squeeze(squares)": lambda s, x: s,
    "any = Squeeze(x)  moved = Mul(any, any)": lambda s, x: s,
    "t = Neg(squares)  all = Concat<axis=0>(x, t, t, t, t, t)  moved = Abs(all)": lambda s, x: np.r_[abs(x), *[s] * 5],
    "both = Concat<axis=0>(x, squares)  moved = Abs(both)": lambda s, x: abs(np.vstack([x, s])),
    "moved = CumSum(squares, one)": lambda s, x: s.cumsum(1),
}


@pytest.mark.parametrize(("nodes", "move"), MOVES.items(), ids=list(MOVES))
def test_a_half_may_overflow_between_operators(nodes, move):
    model = parse(f"(float16[n, m] x) => (y) {{ squares = Mul(x, x)  {nodes}  y = Sqrt(moved) }}", **CONSTANTS)
    x = (normal(2, 5) * 900).astype(np.float16)
    exact = x.astype(np.float64)
    assert_same(load(model).run([x]), [np.sqrt(move(exact**2, exact)).astype(np.float16)], rtol=1e-3)


@pytest.mark.parametrize(("name", "dtype"), HALVES.items())
def test_only_a_cast_and_an_output_round(name, dtype):
    model = parse(f"""({name}[n] x, {name}[n] large) => (total, kept, lost) {{
        total = Add(x, large)
        kept = Sub(total, large)
        wide = Cast<to=1>(total)
        rounded = CastLike(wide, x)
        lost = Sub(rounded, large)
    }}""")
    x, large = np.array([0.25, 0.5], dtype), np.array([4096, 8192], dtype)
    assert_same(load(model).run([x, large]), [large, x, np.zeros(2, dtype)], rtol=0, atol=0)


@pytest.mark.parametrize(("shape", "axis"), [((3_000_000,), 0), ((300_000, 3), 0), ((2, 1000), 1)])
def test_a_long_sum_is_off_by_a_few_roundings(shape, axis):
    x = np.full(shape, 0.1, np.float32)  # Equal terms all round the same way.
    assert_same(
        run_node("ReduceSum", x, ints(axis), constant=[1], keepdims=0), [x.sum(axis, "f8").astype("f")], 1e-6, 0
    )


def test_a_short_column_is_added_in_order():
    x = np.tile(normal(1, 37), (300, 1))
    assert_same(run_node("ReduceSum", x, ints(0), constant=[1], keepdims=0), [np.cumsum(x, 0)[-1]], 0, 0)


@pytest.mark.parametrize(("op_type", "term", "scan"), [("CumSum", 0.1, np.cumsum), ("CumProd", 1.00001, np.cumprod)])
def test_a_long_scan_rounds_each_result_once(op_type, term, scan):
    x = np.full((2, 200_000), term, np.float32)
    assert_same(run_node(op_type, x, np.array(1), opset=26), [scan(x, 1, "f8").astype("f")], 2e-7, 0)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 300_000, 1), (100, 4097, 130), (7, 20_000, 33)])
def test_a_long_matmul_adds_up_parts(rows, depth, columns):
    a = np.full((rows, depth), 0.1, np.float32) * np.arange(1, rows + 1, dtype=np.float32)[:, None]
    b, bias = np.ones((depth, 1), np.float32) * np.arange(1, columns + 1, dtype=np.float32), normal(columns) + 5
    assert_same(run_node("Gemm", a, b, bias), [(a.astype("f8") @ b + bias).astype("f")], 1.5e-5, 0)


@pytest.mark.parametrize(("channels", "taps", "filters"), [(20_000, 3, 1), (1, 100_000, 2), (3000, 3, 600)])
def test_a_long_convolution_adds_up_parts(channels, taps, filters):
    scales = np.arange(1, filters + 1, dtype=np.float32)
    x, weights = (
        np.ones((1, channels, taps + 7), "f"),
        np.full((filters, channels, taps), 0.1, "f") * scales[:, None, None],
    )
    expected = (weights.sum((1, 2), "f8") + scales).astype("f")[None, :, None].repeat(8, 2)
    assert_same(run_node("Conv", x, weights, scales, constant=[1, 2]), [expected], 1.5e-5, 0)


def test_equal_products_cancel():
    model = parse("(float[n] a, float[n] b) => (y) { p = Mul(a, a)  q = Mul(b, b)  d = Sub(p, q)  y = Sqrt(d) }")
    assert not load(model).run([normal(99), normal(99)])[0].any()
