"""Maps that a matmul or a convolution applies to its own sums. Expected values are ONNX Runtime's or numpy's."""

import numpy as np
import onnx
import pytest
from harness import assert_same, check, ints, load, normal, onnx_runtime, parse
from numpy.testing import assert_array_equal

import pliant

PADS = "pads = [1, 1, 1, 1]"
# Each keeps the shape of an image with 40 channels.
LAYERS = {
    "winograd": (f"Conv<{PADS}>", normal(40, 40, 3, 3) / 19),
    "direct": ("Conv<pads = [1, 0, 0, 1]>", normal(40, 40, 2, 2) / 13),
    "grouped": (f"Conv<{PADS}, group = 10>", normal(40, 4, 3, 3) / 6),
    "depthwise": (f"Conv<{PADS}, group = 40>", normal(40, 1, 3, 3) / 3),
    "pointwise": ("Conv", normal(40, 40, 1, 1) / 6),
}
IMAGES = [{"x": normal(*shape)} for shape in [(2, 40, 19, 22), (1, 40, 1, 1), (3, 40, 5, 2)]]
ROWS = [{"x": normal(*shape)} for shape in [(2, 150, 24), (1, 1, 24), (3, 5, 24)]]
SQUARE = normal(24, 24) / 5


@pytest.fixture
def epilogues(cli, tmp_path):
    """How many kernels of a compiled model are called by others."""

    def count(model):
        model.save(tmp_path / "counted.pliant")
        return cli("inspect", "counted.pliant", "--bytecode").count("kernel_address")

    return count


@pytest.mark.parametrize("layer", LAYERS)
def test_scales_a_residual_sum_and_an_activation(epilogues, layer):
    """None of these gives the same if it is applied twice, or at another place."""
    conv, w = LAYERS[layer]
    graph = f"""(float[n, 40, h, v] x) => (y) {{
        first = {conv}(x, w)  skipped = Tanh(first)  of_item = ReduceMax(x, axes)
        second = {conv}(skipped, w)  a = Mul(second, of_channel)  b = Mul(a, of_item)  c = Add(b, skipped)
        d = Sigmoid(c)  y = {conv}(d, w) }}"""
    source = parse(graph, w=w, of_channel=normal(40, 1, 1), axes=ints(1, 2, 3))
    model = check(source, *IMAGES)
    assert epilogues(model) == 2
    assert_array_equal(load(source, threads=1).run(IMAGES[0])[0], load(source, threads=2).run(IMAGES[0])[0])


@pytest.mark.parametrize(("k", "n"), [(0, 5), (7, 2), (24, 17), (800, 530), (9000, 20)])
def test_each_sum_of_a_matmul_is_finished_once(epilogues, k, n):
    w, bias = normal(k, n) / np.float32(np.sqrt(k + 1)), normal(n)
    graph = f"""(float[m, {k}] x, float[m, {n}] z) => (y) {{
        p = Gemm(x, w, bias)  t = Tanh(p)  y = Sub(z, t) }}"""
    model = load(parse(graph, w=w, bias=bias), threads=2)
    assert epilogues(model) == 1
    for m in 0, 1, 6, 7, 301:
        x, z = normal(m, k), normal(m, n, seed=1)
        assert_same(model.run([x, z])[0], np.float32(z - np.tanh(np.float64(x) @ w + bias)))


USES = {
    "sums that are an output": "(y, p) { p = MatMul(x, w)  y = Tanh(p) }",
    "sums with two readers": "(y, z) { p = MatMul(x, w)  y = Tanh(p)  z = MatMul(p, w) }",
    "sums that one map reads twice": "(y) { p = MatMul(x, w)  s = Sigmoid(p)  y = Mul(p, s) }",
    "sums that are read backwards": "(y) { p = MatMul(x, w)  r = Slice(p, last, far, one, last)  y = Sub(p, r) }",
    "sums that are transposed": "(y) { p = MatMul(x, w)  t = Transpose<perm = [1, 0, 2]>(p)  y = Tanh(t) }",
    "a result that is an output and an operand": "(y, z) { p = MatMul(x, w)  y = Tanh(p)  z = MatMul(y, w) }",
    "an operand that a scatter overwrites": """(y) {
        a = Neg(x)  p = MatMul(a, w)  row = Slice(x, zero, one)  u = ScatterND(a, place, row)  y = Sub(p, u) }""",
    "a result that a scatter overwrites": """(y) {
        p = MatMul(x, w)  t = Tanh(p)  row = Slice(x, zero, one)  y = ScatterND(t, place, row) }""",
}


@pytest.mark.parametrize("use", USES)
def test_other_uses(use):
    numbers = {"zero": ints(0), "one": ints(1), "last": ints(-1), "far": ints(-1000), "place": ints(0)[None]}
    check(parse(f"(float[n, m, 24] x) => {USES[use]}", w=SQUARE, **numbers), *ROWS)


@pytest.mark.parametrize("axis", range(3))
def test_matmuls_into_a_concat(axis):
    graph = f"""(float[n, m, 24] x) => (y) {{
        p = MatMul(x, w)  a = Tanh(p)  q = MatMul(a, w)  b = Neg(q)  c = Sin(x)  r = MatMul(c, w)  d = Abs(r)
        y = Concat<axis = {axis}>(b, x, d) }}"""
    check(parse(graph, w=SQUARE), *ROWS)


@pytest.mark.parametrize(("layer", "axis"), [*((layer, 1) for layer in LAYERS), *(("direct", a) for a in (0, 2, 3))])
def test_convolutions_into_a_concat(layer, axis):
    conv, w = LAYERS[layer]
    graph = f"""(float[n, 40, h, v] x) => (y) {{
        p = {conv}(x, w)  a = Tanh(p)  q = {conv}(x, other)  b = Sigmoid(q)  c = Concat<axis = {axis}>(a, b)
        y = MaxPool<kernel_shape = [2, 2], {PADS}>(c) }}"""
    check(parse(graph, w=w, other=w[::-1]), *IMAGES)


@pytest.mark.parametrize("layer", ["winograd", "depthwise"])
def test_a_loop_carries_and_scans_results_of_a_branch(layer):
    conv, w = LAYERS[layer]
    graph = f"""(float[n, 40, h, v] x) => (y, all) {{
        y, all = Loop(trips, "", x) <body = step (int64 i, bool go, float[n, 40, h, v] old) => (again, new, seen) {{
            again = Identity(go)  is_second = Equal(i, one)
            new = If(is_second) <then_branch = keep () => (same) {{ same = Identity(old) }},
                else_branch = change () => (sum) {{ c = {conv}(old, w)  t = Tanh(c)  sum = Add(t, old) }}>
            d = {conv}(new, w)  seen = Sigmoid(d) }}> }}"""
    check(parse(graph, w=w, trips=np.int64(3), one=np.int64(1)), *IMAGES)


def test_more_operands_than_an_epilogue_takes():
    terms = {f"z{i}": normal(2, 150, 24, seed=i) for i in range(30)}
    ports = ", ".join(f"float[?, ?, ?] {name}" for name in terms)
    graph = f"(float[n, m, 24] x, {ports}) => (y) {{ p = MatMul(x, w)  y = Sum(p, {', '.join(terms)}) }}"
    check(parse(graph, w=SQUARE), ROWS[0] | terms)


@pytest.mark.parametrize("optimize", [False, True])
def test_the_text_compiles_again(cli, tmp_path, optimize):
    graph = f"""(float[n, 40, h, v] x, float[40, 40, 3, 3] w, float[40, 1, 3, 3] own) => (y) {{
        p = Conv<{PADS}>(x, w)  a = Tanh(p)  y = Conv<pads = [2, 0, 1, 1], strides = [2, 1], group = 40>(a, own) }}"""
    source, feed = parse(graph), IMAGES[0] | {"w": LAYERS["winograd"][1], "own": LAYERS["depthwise"][1]}
    onnx.save(source, tmp_path / "model.onnx")
    text = cli("inspect", "model.onnx", "--ir")
    assert "fused map tanh" in text
    (tmp_path / "model.pir").write_text(text)
    assert_same(pliant.load(tmp_path / "model.pir", optimize=optimize).run(feed), onnx_runtime(source).run(None, feed))


def test_a_linked_library_calls_its_own_epilogue(epilogues, tmp_path):
    ports = "%x: f32[m, 24], %w: f32[24, 24]"
    product = "%p: f32[2, 24, 16] = pack %w\n%s: f32[m, 24] = matmul %x, %p"
    (tmp_path / "library.pir").write_text(f"""func @layer({ports}) {{
      {product}
      %y: f32[m, 24] = map tanh(%s[i0, i1])
      return %y
    }}""")
    (tmp_path / "main.pir").write_text(f"""import @layer({ports}) -> (%y: f32[m, 24])
    func @main({ports}) {{
      {product}
      %a: f32[m, 24] = map abs(%s[i0, i1])
      %y: f32[m, 24] = call @layer(%a, %w)
      return %y
    }}""")
    pliant.load(tmp_path / "library.pir").save(tmp_path / "library.pliant")
    model, x = pliant.load(tmp_path / "main.pir", link=[tmp_path / "library.pliant"]), normal(100, 24)
    assert epilogues(model) == 2
    assert_same(model.run([x, SQUARE])[0], np.tanh(abs(x @ SQUARE) @ SQUARE))
