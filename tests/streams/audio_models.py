"""Small models of the kinds that run on audio threads. Each takes a signal x and gives a signal y."""

import numpy as np
from harness import ints, normal, parse


def amplifier(cell="LSTM"):
    """A recurrent layer that takes one step for each sample."""
    rows = 16 * {"LSTM": 4, "GRU": 3}[cell]
    graph = f"""(float[samples, 1, 1] x) => (y) {{
        steps = {cell}<hidden_size = 16>(x, w, r, b)
        hidden = Squeeze(steps, one)
        change = MatMul(hidden, mix)
        y = Add(change, x)
    }}"""
    weights = {"w": normal(1, rows, 1), "r": normal(1, rows, 16) / 4, "b": normal(1, 2 * rows) / 4}
    return parse(graph, **weights, mix=normal(16, 1) / 16, one=ints(1))


def recurrent_then(nodes, **constants):
    """A small GRU, whose result h is f32[samples, 1, 8], and then those nodes."""
    graph = (
        f"(float[samples, 1, 1] x) => (y) {{ steps = GRU<hidden_size = 8>(x, w, r) h = Squeeze(steps, one) {nodes} }}"
    )
    return parse(graph, w=normal(1, 24, 1), r=normal(1, 24, 8) / 3, one=ints(1), **constants)


def with_history(nodes, length, inputs="", **constants):
    """Those nodes read `all`, which is x after its `length` latest samples. The state pair is next=past."""
    graph = f"""(float[1, 1, samples] x, float[1, 1, {length}] past{inputs}) => (y, next) {{
        all = Concat<axis = 2>(past, x)
        next = Slice(all, start, end, two)
        {nodes}
    }}"""
    return parse(graph, start=ints(-length), end=ints(2**62), two=ints(2), **constants)


def echo():
    """y[t] = x[t] + 0.75 * y[t - 1], which decays through the subnormal numbers and stays among them."""
    graph = """(float[samples, 1, 1] x) => (y) {
        last, y = Scan(silence, x) <num_scan_inputs = 1, body = step (before, sample) => (after, kept) {
            quieter = Mul(before, gain)
            after = Add(quieter, sample)
            kept = Identity(after)
        }>
    }"""
    return parse(graph, silence=np.zeros((1, 1), np.float32), gain=np.float32(0.75))
