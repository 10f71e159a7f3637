"""Graphs whose sizes are formulas that would grow with every node. Each function gives a model and a feed for it."""

import numpy as np
from harness import floats, ints, normal, parse


def chain(inputs, steps, last, **constants):
    return parse(f"({inputs}) => (y) {{ {' '.join(steps)}  y = Identity({last}) }}", **constants)


def window(count, taken):
    steps = [
        f"""tail{i} = Slice(w{i}, one, far)  head{i} = Slice(w{i}, zero, taken)  new{i} = Tanh(head{i})
            w{i + 1} = Concat<axis=0>(tail{i}, new{i})"""
        for i in range(count)
    ]
    bounds = {"zero": ints(0), "one": ints(1), "taken": ints(taken), "far": ints(2**62)}
    return chain("float[n] w0", steps, f"w{count}", **bounds), {"w0": normal(7)}


def sliding_window(count):
    return window(count, 1)


def growing_window(count):
    return window(count, 2)


def with_own_lengths(count, steps, length):
    inputs = ", ".join(f"float[?] x{i}" for i in range(count))
    return chain(inputs, steps, "last"), {f"x{i}": normal(length(i), seed=i) for i in range(count)}


def names(prefix, count):
    return ", ".join(f"{prefix}{i}" for i in range(count))


def wide_concat(count):
    return with_own_lengths(count, [f"last = Concat<axis=0>({names('x', count)})"], lambda i: i % 4)


def concat_of_results(count):
    steps = [*(f"r{i} = Relu(x{i})" for i in range(count)), f"last = Concat<axis=0>({names('r', count)})"]
    return with_own_lengths(count, steps, lambda i: i % 4)


def concat_of_slices(count):
    steps = [*(f"r{i} = Slice(x{i}, zero, k, one)" for i in range(count)), f"all = Concat<axis=0>({names('r', count)})"]
    inputs = ", ".join(["int64[1] k", *(f"float[?, ?] x{i}" for i in range(count))])
    feed = {"k": ints(2)} | {f"x{i}": normal(1 + i % 2, 2 + i % 3, seed=i) for i in range(count)}
    return chain(inputs, steps, "all", zero=ints(0), one=ints(1)), feed


def chained_concats(count):
    steps = [f"s{i + 1} = Concat<axis=0>(s{i}, x{i})" for i in range(count)]
    return with_own_lengths(count, ["s0 = Neg(x0)", *steps, f"last = Neg(s{count})"], lambda i: i % 3)


def wide_sum(count):
    return with_own_lengths(count, [f"last = Sum({names('x', count)})"], lambda i: 1 + 4 * (i % 3 == 2))


def chained_broadcasts(count):
    steps = [f"s{i + 1} = Add(s{i}, x{i})" for i in range(count)]
    return with_own_lengths(count, ["s0 = Neg(x0)", *steps, f"last = Neg(s{count})"], lambda i: 1 + 4 * (i % 3 == 2))


def chained_broadcasts_of_concats(count):
    steps = [f"c{i} = Concat<axis=0>(s{i}, z)  s{i + 1} = Add(c{i}, x)" for i in range(count)]
    feed = {"s0": normal(3), "x": normal(1), "z": normal(2)}
    return chain("float[m] s0, float[n] x, float[k] z", steps, f"s{count}"), feed


def chained_slices(count):
    steps = [f"k{i} = Shape(x{i})  s{i + 1} = Slice(s{i}, k{i}, far)" for i in range(count)]
    inputs = ", ".join(["float[n] s0", *(f"float[?] x{i}" for i in range(count))])
    feed = {"s0": normal(count + 3)} | {f"x{i}": floats(*[0] * (i % 3)) for i in range(count)}
    return chain(inputs, steps, f"s{count}", far=ints(np.iinfo(np.int64).max)), feed


GRAPHS = [
    sliding_window,
    growing_window,
    wide_concat,
    concat_of_results,
    concat_of_slices,
    chained_concats,
    wide_sum,
    chained_broadcasts,
    chained_broadcasts_of_concats,
    chained_slices,
]
