"""Inputs at the edge of what an operator takes. After each, the same model still gives a right answer."""

import contextlib
import ctypes
import platform
import resource
import struct

import numpy as np
import onnx
import pytest
from harness import assert_same, floats, ints, load, normal, parse, reference, single_node

import pliant

SMALLEST, LARGEST = -(2**63), 2**63 - 1


def refused_then_right(op_type, good, bad_inputs, message, **options):
    """Each of `bad_inputs` stands in for the second of `good`."""
    model, feed = single_node(op_type, good, **options)
    compiled, expected = load(model), reference(model).run(None, feed)
    for bad in bad_inputs:
        with pytest.raises(pliant.Error, match=message) as refusal:
            compiled.run({**feed, "x1": np.reshape(bad, np.shape(good[1]))})
        assert not isinstance(refusal.value, pliant.InternalError)
        assert_same(compiled.run(feed), expected)


@pytest.mark.parametrize(("op_type", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_empty_sequences_and_batches(op_type, gates):
    weights = [normal(1, 5 * gates, 4), normal(1, 5 * gates, 5)]
    model, feed = single_node(op_type, [normal(3, 2, 4), *weights], constant=(1, 2), outputs=2, hidden_size=5)
    compiled = load(model)
    for steps, batch in [(0, 2), (3, 0), (0, 0)]:
        empty = [np.zeros((steps, 1, batch, 5), np.float32), np.zeros((1, batch, 5), np.float32)]
        assert_same(compiled.run([normal(steps, batch, 4)]), empty)
        assert_same(compiled.run(feed), reference(model).run(None, feed))


@pytest.mark.parametrize(
    ("op_type", "operands"),
    [
        ("Gather", [ints(0, 2)]),
        ("GatherElements", [ints(0, 2)]),
        ("GatherND", [ints([0], [2])]),
        ("ScatterElements", [ints(0, 2), normal(2)]),
        ("ScatterND", [ints([0], [2]), normal(2)]),
    ],
)
def test_indices_out_of_range(op_type, operands):
    bad = [ints(0, index) for index in (3, -4, 2**32, LARGEST, SMALLEST)]
    refused_then_right(op_type, [normal(3), *operands], bad, rf"(?s)\({op_type}\).*out of range")


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("count", [1, 19])  # One integer is divided in a register, and more by a kernel.
def test_integer_division_by_zero_and_of_the_smallest_by_minus_one(dtype, count):
    name, smallest = np.dtype(dtype).name, np.iinfo(dtype).min
    nodes = "{ q = Div(a, b)  m = Mod(a, b)  r = Mod<fmod=1>(a, b) }"
    compiled = load(parse(f"({name}[{count}] a, {name}[{count}] b) => (q, m, r) {nodes}"))
    for pair in [(7, 0), (smallest, 0), (smallest, -1), (-8, 2), (7, 2)]:
        a, b = (np.full(count, number, dtype) for number in pair)
        with np.errstate(all="ignore"):
            expected = [a // b, a % b, np.fmod(a, b)]
        assert_same(compiled.run([a, b]), expected)
        assert_same(load(parse(f"() => (q, m, r) {nodes}", a=a, b=b)).run([]), expected)


@pytest.mark.parametrize(
    ("op_type", "good"),
    [("Expand", ints(2, 3)), ("Tile", ints(2, 3)), ("Reshape", ints(1, 1))],
)
def test_sizes_that_overflow_or_ask_for_a_terabyte(op_type, good):
    sizes = [(2**19, 2**19), (2**32, 2**32), (2**48, 2**48), (2**62, 4), (LARGEST, LARGEST), (SMALLEST, 2), (-2, -3)]
    refused_then_right(op_type, [normal(1, 1), good], [ints(*pair) for pair in sizes], None)


def test_a_long_sum_of_constants_is_left_to_the_run():
    compiled = load(parse("() => (y) { ones = ConstantOfShape(s)  y = ReduceSum(ones) }", s=ints(2**20, 2**20)))
    with pytest.raises(pliant.TimeoutError):
        compiled.run([], timeout=0.01)


def test_an_input_that_stands_for_a_petabyte():
    compiled = load(parse("(float[N] x) => (y) { y = Neg(x) }"))
    with pytest.raises(pliant.LimitError, match='input "x": out of memory'):
        compiled.run([np.broadcast_to(np.float32(1), 2**48)])
    assert_same(compiled.run([floats(1)]), [floats(-1)])


@pytest.mark.parametrize("node", ["y = CumSum(x, zero)", "y = CumSum(x, one)", "y = Softmax(x)", "y, i = TopK(x, k)"])
def test_very_many_empty_rows(node):
    compiled = load(parse(f"(float[N, M] x) => (y) {{ {node} }}", zero=np.int64(0), one=np.int64(1), k=ints(0)))
    assert compiled.run([np.empty((2**40, 0), np.float32)], timeout=60)[0].shape == (2**40, 0)


def test_padding_and_ranges_that_overflow_or_ask_for_a_terabyte():
    amounts = [(0, 2**38), (2**62, 2**62), (LARGEST, LARGEST), (SMALLEST, SMALLEST)]
    refused_then_right("Pad", [normal(3), ints(1, 2)], [ints(*pair) for pair in amounts], None)
    refused_then_right("Range", [np.int64(-2), np.int64(3), np.int64(1)], [2**37, 2**62, LARGEST], None)


def special_rows(width):
    """Rows with NaN or an infinity in one place or in all, and a last one with none."""
    rows = normal(8, width)
    rows[:3, -1] = rows[3:6].T[:] = floats(np.nan, np.inf, -np.inf)
    rows[6, :2] = np.inf, -np.inf
    return rows


@pytest.mark.parametrize("width", [3, 37])
def test_nan_and_infinity_through_softmax(width):
    compiled = load(parse("(float[n, m] x) => (p, q) { p = Softmax(x)  q = LogSoftmax(x) }"))
    for x in (special_rows(width), normal(2, width)):
        with np.errstate(all="ignore"):
            shifted = x - x.max(1, keepdims=True)
            total = np.exp(shifted).sum(1, keepdims=True)
            expected = [np.exp(shifted) / total, shifted - np.log(total)]
        assert_same(compiled.run([x]), expected)


@pytest.mark.parametrize(("op_type", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_nan_and_infinity_through_gates(op_type, gates):
    x = np.stack([normal(8, 3), special_rows(3), normal(8, 3, seed=1)])
    weights = [normal(1, 19 * gates, 3), normal(1, 19 * gates, 19) / 4]
    model, _ = single_node(op_type, [x, *weights], constant=(1, 2), outputs=2, hidden_size=19)
    compiled = load(model)
    for feed in ({"x0": x}, {"x0": normal(3, 8, 3)}):
        with np.errstate(all="ignore"):
            expected = reference(model).run(None, feed)
        assert_same(compiled.run(feed), expected)


def nested(kind, depth):
    """Nodes that make y{depth} from x{depth}, by adding 1 at each of `depth` levels of subgraphs."""
    if depth == 0:
        return "y0 = Identity(x0)"
    inner = depth - 1
    if kind == "If":
        arm = f"g () => (y{inner}) {{ x{inner} = Add(x{depth}, one)  {nested(kind, inner)} }}"
        test = f"k{depth} = Constant<value_int={depth}>()  c{depth} = Less(k{depth}, n)"
        return f"{test}  y{depth} = If(c{depth}) <then_branch = {arm}, else_branch = g () => (e) {{ e = Neg(x) }}>"
    body = f"{{ x{inner} = Add(s{depth}, one)  {nested(kind, inner)} }}"
    signature = f"(int64 i{depth}, bool c{depth}, s{depth}) => (c{depth}, y{inner})"
    return f'y{depth} = Loop(n, "", x{depth}) <body = g {signature} {body}>'


@pytest.mark.unsanitized  # A sanitizer's stack frames are several times as large.
@pytest.mark.parametrize(("kind", "n"), [("If", 26), ("Loop", 1)])
def test_subgraphs_25_deep_on_a_small_stack(kind, n, tmp_path, cli):
    graph = f"(float[k] x, int64 n) => (y25) {{ x25 = Identity(x)  {nested(kind, 25)} }}"
    onnx.save(parse(graph, one=floats(1)), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", x=normal(3), n=np.int64(n))
    for command in (["compile", "model.onnx", "-o", "m.pliant"], ["run", "m.pliant", "-i", "in.npz", "-o", "out.npz"]):
        cli(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10)))
    assert_same(np.load(tmp_path / "out.npz")["y25"], normal(3) + 25)


# Where glibc's fenv_t has the control register, MXCSR or FPCR, and some values for it. Few Arm cores can trap.
CONTROL, FLOAT_MODES = {
    "x86_64": (28, {"flush subnormals": 0x9FC0, "round up": 0x5F80, "trap": 0x1D00}),
    "aarch64": (0, {"flush subnormals": 1 << 24, "round up": 1 << 22, "default NaN": 1 << 25}),
}[platform.machine()]


@contextlib.contextmanager
def float_mode(bits):
    """Sets this thread's control register, and checks that its control bits stay as set."""
    libm, usual, now = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(32), ctypes.create_string_buffer(32)
    libm.fegetenv(usual)
    libm.fesetenv(usual.raw[:CONTROL] + struct.pack("I", bits) + usual.raw[CONTROL + 4 :])
    try:
        yield
    finally:
        libm.fegetenv(now)
        libm.fesetenv(usual)
    assert struct.unpack_from("I", now.raw, CONTROL)[0] & ~0x3F == bits


@pytest.mark.parametrize("mode", FLOAT_MODES)
def test_results_do_not_depend_on_the_float_mode_of_the_host(mode):
    a, b = np.tile(floats([1e-40, 1, 1, 0, 2], [2, 25, 0, 0, 41]), 40_000)
    graph = "(float[n] a, float[n] b) => (y, folded) { y = Div(a, b)  folded = Div(c, d) }"
    model = parse(graph, c=a[:5], d=b[:5])
    with float_mode(FLOAT_MODES[mode]):
        outputs = load(model, threads=2).run([a, b])
    with np.errstate(all="ignore"):
        assert_same(outputs, [a / b, a[:5] / b[:5]], rtol=0, atol=0)
