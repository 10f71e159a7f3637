"""Graphs and element types that several tests use."""

import ml_dtypes
import numpy as np

SUBTRACT = "(float[batch, 3] a, float[batch, 3] b) => (float[batch, 3] y) { y = Sub(a, b) }"
NEGATE = "(float[n] x) => (float[n] y) { y = Neg(x) }"
DENSE = """(float[batch, 8] x) => (float[batch, 20] y) {
    [product] p = MatMul(x, w)
    [squash] y = Tanh(p)
}"""
DENSE_WEIGHTS = np.random.default_rng(0).standard_normal((8, 20), dtype=np.float32)
IN_PAIRS = """(float[n] x) => (float[m, 2] y) <int64[2] pairs = {-1, 2}> {
    [pair_up] y = Reshape(x, pairs)
}"""
# Adds 1 to x, `trips` times.
COUNT = """(int64 trips, float[1] x) => (float[1] y) <bool yes = {1}, float[1] one = {1}> {
    y = Loop(trips, yes, x) <body = step (int64 i, bool go, float[1] before) => (bool again, float[1] after) {
        again = Identity(go)
        after = Add(before, one)
    }>
}"""
FOREVER = np.int64(2**62)
PASS_CONTAINERS = """(seq(float[n]) items, optional(float[2]) maybe) => (seq(float[n]) same, optional(float[2]) also) {
    same = Identity(items)
    also = Identity(maybe)
}"""

NUMPY_TYPES = [np.dtype(code) for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]]
NARROW_FLOATS = [
    np.dtype(getattr(ml_dtypes, name))
    for name in (
        [
            "bfloat16",
            "float8_e4m3fn",
            "float8_e4m3fnuz",
            "float8_e5m2",
            "float8_e5m2fnuz",
            "float8_e8m0fnu",
            "float4_e2m1fn",
        ]
    )
]
NARROW_INTEGERS = [np.dtype(getattr(ml_dtypes, name)) for name in ("int4", "uint4", "int2", "uint2")]
ALL_NUMBER_TYPES = NUMPY_TYPES + NARROW_FLOATS + NARROW_INTEGERS


def ramp(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)
