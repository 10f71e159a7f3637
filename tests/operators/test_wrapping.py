"""Arithmetic on sizes, ranges and loop counters, which the compiler holds as formulas, wraps like any other."""

import numpy as np
import pytest
from harness import assert_same, ints, load, normal, parse

import pliant

K = np.int64(1103515245)
TABLE = normal(1000)
CONSTANTS = {"k": K, "zero": np.int64(0), "one": np.int64(1), "count": np.int64(1000), "table": TABLE}

# Each makes h from i and n.
HASHES = [
    ("a = Mul(i, k)  h = Mul(a, k)", lambda i, n: i * K * K),
    ("a = Mul(i, k)  h = Mul(a, a)", lambda i, n: (i * K) ** 2),
    ("a = Mul(i, k)  b = Mul(a, i)  h = Mul(b, i)", lambda i, n: i**3 * K),
    ("a = Mul(i, n)  h = Mul(a, a)", lambda i, n: (i * n) ** 2),
    (
        "a = Mul(i, k)  b = Add(a, n)  c = Div(b, count)  d = Mul(c, k)  h = Mul(d, n)",
        lambda i, n: (i * K + n) // 1000 * K * n,
    ),
]
USES = "m = Mod(h, count)  y = Gather(table, m)  negative = Less(h, zero)"


def uses_of(hashes):
    return [hashes, TABLE[hashes % 1000], hashes < 0]


@pytest.mark.parametrize(("nodes", "formula"), HASHES)
@pytest.mark.parametrize("source", ["Range(zero, n, one)", "Shape(x)"])
def test_a_hash_of_a_range_or_a_shape(source, nodes, formula):
    graph = f"(float[N] x) => (h, y, negative) {{ n = Size(x)  i = {source}  {nodes}  {USES} }}"
    compiled = load(parse(graph, **CONSTANTS))
    for n in (3, 70_000):
        i = np.array([n]) if source == "Shape(x)" else np.arange(n)
        assert_same(compiled.run([np.zeros(n, np.float32)]), uses_of(formula(i, n)))


@pytest.mark.parametrize(("nodes", "formula"), HASHES)
def test_a_hash_of_a_loop_counter(nodes, formula):
    graph = f"""(float[N] x) => (hs, ys, negatives) {{
        n = Size(x)
        hs, ys, negatives = Loop(n, "") <body = step (int64 i, bool go) => (bool on, int64 h, float y, bool negative) {{
            on = Identity(go)  {nodes}  {USES}
        }}>
    }}"""
    n = 70_000
    assert_same(load(parse(graph, **CONSTANTS)).run([np.zeros(n, np.float32)]), uses_of(formula(np.arange(n), n)))


def test_an_index_that_wraps_below_zero_is_refused():
    graph = """(float[N] x) => (y) {
        n = Size(x)  i = Range(zero, n, one)  a = Mul(i, n)  h = Mul(a, a)
        last = Sub(count, one)  m = Min(h, last)  y = Gather(table, m)
    }"""
    compiled = load(parse(graph, **CONSTANTS))
    with pytest.raises(pliant.RunError, match="out of range"):
        compiled.run([np.zeros(60_000, np.float32)])
    assert_same(compiled.run([np.zeros(3, np.float32)]), [TABLE[[0, 9, 36]]])


@pytest.mark.parametrize(
    ("nodes", "formula"),
    [
        ("y = Mul(n, n)", lambda n, m: n * n),
        ("y = Mul(n, m)", lambda n, m: n * m),
        ("a = Mul(n, k)  y = Mod(a, count)", lambda n, m: n * K % 1000),
        ("a = Mul(n, k)  b = Mod(a, count)  y = Gather(table, b)", lambda n, m: TABLE[n * K % 1000]),
        ("a = Mul(n, k)  b = Mod(a, count)  y = ConstantOfShape(b)", lambda n, m: np.zeros(n * K % 1000, np.float32)),
        ("a = Mul(n, m)  y = Less(a, zero)", lambda n, m: n * m < 0),
        ("a = Mul(n, n)  y = Cast<to=11>(a)", lambda n, m: (n * n).astype(np.float64)),
    ],
)
def test_arithmetic_on_sizes_wraps_however_it_is_used(nodes, formula):
    graph = f"(float[N, 0] x, float[M, 0] z) => (y) {{ n = Shape<end=1>(x)  m = Shape<end=1>(z)  {nodes} }}"
    compiled = load(parse(graph, **CONSTANTS))
    for n, m in [(5, 7), (2**31, 2**32), (2**40 + 3, 2**47 + 1)]:
        found = compiled.run([np.zeros((n, 0), np.float32), np.zeros((m, 0), np.float32)])
        assert_same(found, [formula(np.array([n]), np.array([m]))])


@pytest.mark.parametrize(
    ("nodes", "size"),
    [
        ("a = Mul(n, m)", "N * M"),
        ("h = Div(n, count)  a = Mul(h, m)", "M * (N // 1000)"),
        (
            "c = Unsqueeze(x, axis)  d = Unsqueeze(x, next)  square = Add(c, d)  s = Mul(n, m)  a = Mul(s, m)",
            "N * M * M",
        ),
    ],
)
def test_a_product_that_the_size_of_a_tensor_bounds_stays_a_formula(nodes, size):
    graph = f"(float[N, M] x) => (y) {{ n = Shape<end=1>(x)  m = Shape<start=1>(x)  {nodes}  y = ConstantOfShape(a) }}"
    assert load(parse(graph, axis=ints(1), next=ints(2), **CONSTANTS)).outputs[0].shape == (size,)


def test_a_remainder_of_sizes_stays_a_formula():
    graph = """(float[N] x, float[M] z) => (y) {
        n = Shape(x)  m = Shape(z)  r = Mod(n, m)  a = Sub(n, r)  y = ConstantOfShape(a)
    }"""
    compiled = load(parse(graph))
    assert "N" in compiled.outputs[0].shape[0]
    assert compiled.run([normal(11), normal(4)])[0].shape == (8,)


def test_a_product_overflows_with_an_error_only_if_a_tensor_is_too_large():
    graph = """(float[N, 0] x) => (y) {
        n = Shape<end=1>(x)  both = Concat<axis=0>(n, n)  square = ConstantOfShape(both)  y = Mul(n, n)
    }"""
    compiled = load(parse(graph))
    with pytest.raises(pliant.RunError, match=r"Mul.*fits an int64"):
        compiled.run([np.zeros((2**40, 0), np.float32)])
    assert_same(compiled.run([np.zeros((5, 0), np.float32)]), [ints(25)])
