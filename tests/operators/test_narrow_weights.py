"""Quantized and half-precision models run in their own types. Expected values are numpy's."""

import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import assert_same, integers, load, normal, parse
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import pliant

BYTES = [np.uint8, np.int8]


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return integers(limits.min, limits.max + 1, *shape).astype(dtype)


def type_name(dtype):
    return np.dtype(dtype).name


@pytest.fixture
def kernels(cli, tmp_path):
    """The names of the matrix kernels that a model calls, and the size of its executable."""

    def list_them(model):
        onnx.save(model, tmp_path / "listed.onnx")
        cli("compile", "listed.onnx", "-o", "listed.pliant")
        words = cli("inspect", "listed.pliant", "--bytecode").split()
        names = {name for before, name in itertools.pairwise(words) if before == "kernel" and "fused" not in name}
        return {name.rstrip("(,:") for name in names}, (tmp_path / "listed.pliant").stat().st_size

    return list_them


@pytest.mark.parametrize(("left", "right"), list(itertools.product(BYTES, BYTES)))
@pytest.mark.parametrize(("k", "is_constant"), [(64, True), (301, True), (37, False)])
def test_integer_matmuls_are_exact(left, right, k, is_constant):
    w, a_zero, w_zero = codes(right, k, 70), codes(left, 1)[0], codes(right, 70)
    ports = f"{type_name(left)}[b, m, {k}] a, {type_name(left)} az" + (
        "" if is_constant else f", {type_name(right)}[?, ?] w"
    )
    constants = {"wz": w_zero} | ({"w": w} if is_constant else {})
    model = load(parse(f"({ports}) => (y) {{ y = MatMulInteger(a, w, az, wz) }}", **constants))
    for a in (codes(left, 1, 1, k), codes(left, 2, 9, k), codes(left, 2, 0, k)):
        expected = (a.astype(np.int32) - a_zero) @ (w.astype(np.int32) - w_zero)
        assert_array_equal(
            model.run({"a": a, "az": a_zero} | ({} if is_constant else {"w": w}))[0], expected, strict=True
        )


def test_sums_that_saturate_in_16_bits_are_exact(kernels):
    """Without VNNI, ONNX Runtime clips each pair of these products to -32768."""
    model = parse("(uint8[m, 256] a) => (y) { y = MatMulInteger(a, w) }", w=np.full((256, 32), -128, np.int8))
    assert_array_equal(load(model).run([np.full((3, 256), 255, np.uint8)])[0], np.full((3, 32), 256 * 255 * -128))
    assert kernels(model)[0] == {"matmul_u8i8"}


def test_the_text_of_an_integer_matmul_compiles_again(cli, tmp_path):
    model = parse("(uint8[m, 6] a, int8[6, 4] w, uint8 zero) => (y) { y = MatMulInteger(a, w, zero) }")
    onnx.save(model, tmp_path / "model.onnx")
    (tmp_path / "model.pir").write_text(cli("inspect", "model.onnx", "--ir"))
    a, w = codes(np.uint8, 3, 6), codes(np.int8, 6, 4)
    (y,) = pliant.load(tmp_path / "model.pir").run([a, w, np.uint8(9)])
    assert_array_equal(y, (a.astype(np.int32) - 9) @ w)


def convolved(x, w, pad, stride, groups):
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    patches = sliding_window_view(x, w.shape[2:], (2, 3))[:, :, ::stride, ::stride]
    parts = zip(np.split(patches, groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,mcij->nmhw", *pair) for pair in parts], 1)


CONVOLUTIONS = [(3, 3, 1, 2, 1), (8, 3, 1, 1, 1), (12, 1, 0, 1, 1), (6, 1, 0, 1, 1), (6, 2, 1, 1, 2), (6, 3, 1, 1, 6)]


@pytest.mark.parametrize(("channels", "size", "pad", "stride", "groups"), CONVOLUTIONS)
@pytest.mark.parametrize(("left", "right", "has_zeros"), [(np.uint8, np.int8, False), (np.int8, np.uint8, True)])
def test_integer_convolutions_are_exact(channels, size, pad, stride, groups, left, right, has_zeros):
    w, x_zero = codes(right, 18, channels // groups, size, size), left(7)
    w_zero = codes(right, 18) * right(has_zeros)
    attributes = f"pads = {[pad] * 4}, strides = {[stride] * 2}, group = {groups}"
    graph = f"({type_name(left)}[n, {channels}, h, v] x) => (y) {{ y = ConvInteger<{attributes}>(x, w, xz, wz) }}"
    model = load(parse(graph, w=w, xz=x_zero, wz=w_zero))
    for x in (codes(left, 1, channels, 4, 3), codes(left, 2, channels, 7, 9)):
        centred = x.astype(np.int32) - x_zero, w.astype(np.int32) - w_zero[:, None, None, None]
        assert_array_equal(model.run([x])[0], convolved(*centred, pad, stride, groups), strict=True)


@pytest.mark.parametrize("channels", [3, 16])
def test_quantize_dequantize_pairs_run_in_integers(kernels, channels):
    w, dense, scales = codes(np.int8, 32, channels, 3, 3), codes(np.uint8, 10 * channels, 32), abs(normal(32)) / 100
    graph = """(float[n, c, h, v] x) => (y, z) {
        q = QuantizeLinear(x, step, zero)  d = DequantizeLinear(q, step, zero)
        f = DequantizeLinear<axis = 0>(w, scales)  y = Conv<pads = [1, 1, 1, 1]>(d, f, bias)
        pooled = GlobalMaxPool(y)  r = QuantizeLinear(pooled, one, zero)  e = DequantizeLinear(r, one, zero)
        flat = Flatten(e)  g = DequantizeLinear(dense, step, zero)  z = Gemm<transB = 1>(flat, g) }"""
    step, zero, bias = np.float32(1 / 32), np.uint8(100), normal(32)
    model = parse(graph, w=w, dense=dense, scales=scales, bias=bias, step=step, one=np.float32(1), zero=zero)
    x = normal(2, channels, 5, 6)
    y, z = load(model).run([x])
    rounded = (np.clip(np.round(x / step) + 100, 0, 255) - 100) * step
    assert_allclose(y, convolved(rounded, w * scales[:, None, None, None], 1, 1, 1) + bias[:, None, None], 1e-4, 1e-4)
    assert_allclose(z, np.clip(np.round(y.max((2, 3))), -100, 155) @ ((dense - 100.0) * step).T, 1e-5)
    assert kernels(model)[0] == {"convolve_window_u8i8", "matmul_u8i8"}


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("scale", [0.5, -0.5])
def test_max_pool_of_dequantized_codes(dtype, scale):
    graph = f"""({type_name(dtype)}[n, 3, h, v] x) => (y) {{
        d = DequantizeLinear(x, scale, zero)  y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(d) }}"""
    x = codes(dtype, 2, 3, 5, 6)
    padded = np.pad((x - np.float32(9)) * scale, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-np.inf)
    (y,) = load(parse(graph, scale=np.float32(scale), zero=dtype(9))).run([x])
    assert_array_equal(y, sliding_window_view(padded, (3, 3), (2, 3)).max((4, 5)), strict=True)


@pytest.mark.parametrize("dtype", [ml_dtypes.uint4, ml_dtypes.int4, np.uint8, np.int8])
@pytest.mark.parametrize(
    ("k", "block", "has_zeros"), [(512, 32, False), (500, 32, True), (512, 256, True), (300, 0, True)]
)
def test_dequantized_weights_stay_narrow(kernels, dtype, k, block, has_zeros):
    n = 480
    shape = (n, -(-k // block)) if block else (n,)
    w, scales, zeros = codes(dtype, n, k), abs(normal(*shape)), codes(dtype, *shape)
    attributes, operands = f"axis = {int(block > 0)}, block_size = {block}", "w, scales" + ", zeros" * has_zeros
    graph = f"""(float[b, m, {k}] x) => (y) {{
        d = DequantizeLinear<{attributes}>({operands})  t = Transpose(d)  p = MatMul(x, t)  y = Add(p, bias) }}"""
    model = parse(graph, w=w, scales=scales, zeros=zeros, bias=normal(n))

    def spread(values):
        return np.repeat(values.astype(float).reshape(n, -1), block or k, 1)[:, :k]

    weights, compiled = (w.astype(float) - spread(zeros) * has_zeros) * spread(scales), load(model)
    x = normal(3, 10, k) / abs(weights).max()
    (together,) = compiled.run([x.astype(np.float32)])
    assert_allclose(together, x @ weights.T + normal(n), atol=1e-4)
    assert_array_equal(compiled.run([x[:1, :1].astype(np.float32)])[0], together[:1, :1])
    names, size = kernels(model)
    assert names == {"matmul_narrow"}
    assert size < n * k * ml_dtypes.iinfo(dtype).bits / 8 * 1.4 + 16384


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_weights_stay_halves_in_a_recurrent_layer(kernels, dtype):
    w, r = (normal(1, 130, size).astype(dtype) / dtype(8) for size in (100, 130))
    graph = """(float[t, b, 100] x) => (y) {
        wide = Cast<to = 1>(w)  state = Cast<to = 1>(r)  , y = RNN<hidden_size = 130>(x, wide, state) }"""
    model, x, h = parse(graph.replace(", y =", '"", y ='), w=w, r=r), normal(30, 2, 100), np.zeros((2, 130))
    for step in x:
        h = np.tanh(step @ w[0].astype(float).T + h @ r[0].astype(float).T)
    assert_same(load(model).run([x])[0][0], h.astype(np.float32), atol=1e-3)
    names, size = kernels(model)
    assert names == {"matmul_narrow"}
    assert size < (w.nbytes + r.nbytes) * 1.2 + 16384


@pytest.mark.parametrize("dtype", [np.float16, np.int8, ml_dtypes.int4])
@pytest.mark.parametrize(("channels", "size", "outputs"), [(3, 7, 400), (100, 3, 70), (1000, 3, 130)])
def test_convolution_weights_stay_narrow(kernels, dtype, channels, size, outputs):
    shape, scales, bias = (outputs, channels, size, size), abs(normal(outputs)) / 100, normal(outputs)
    is_half = dtype is np.float16
    w = normal(*shape).astype(dtype) if is_half else codes(dtype, *shape)
    widen = "Cast<to = 1>(w)" if is_half else "DequantizeLinear<axis = 0>(w, scales)"
    graph = f"(float[n, {channels}, h, v] x) => (y) {{ f = {widen}  y = Conv<pads = [1, 1, 1, 1]>(x, f, bias) }}"
    model, x = parse(graph, w=w, scales=scales, bias=bias), normal(2, channels, 7, 9)
    weights = w.astype(float) * (1 if is_half else scales[:, None, None, None])
    expected = convolved(x, weights, 1, 1, 1) + bias[:, None, None]
    compiled = load(model)
    (y,) = compiled.run([x])
    assert_allclose(y, expected, atol=1e-5 * abs(expected).max())
    # Two positions, which take another path.
    few = x[:1, :, : size - 2, : size - 1]
    expected = convolved(few, weights, 1, 1, 1) + bias[:, None, None]
    assert_allclose(compiled.run([few])[0], expected, atol=1e-5 * abs(expected).max())
    names, size = kernels(model)
    assert names == {"convolve_window_narrow"}
    assert size < w.nbytes * 1.3 + 16384


def test_matmuls_of_one_input_by_weights_of_different_kinds():
    half, other, plain, small = (
        normal(96, 50).astype(np.float16),
        codes(np.int8, 96, 60),
        normal(96, 70),
        normal(96, 90),
    )
    graph = """(float[m, 96] x) => (a, b, c, d) {
        h = Cast<to = 1>(half)  a = MatMul(x, h)  o = DequantizeLinear(other, scale)  b = MatMul(x, o)
        c = MatMul(x, plain)  s = Cast<to = 1>(small)  d = MatMul(x, s) }"""
    model = parse(graph, half=half, other=other, plain=plain, small=small.astype(np.float16), scale=np.float32(0.01))
    x = normal(3, 96)
    expected = [x @ w.astype(np.float32) for w in (half, other * 0.01, plain, small.astype(np.float16))]
    assert_same(load(model).run([x]), expected, atol=1e-4)
