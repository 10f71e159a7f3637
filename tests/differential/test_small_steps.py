"""Random loops of small steps: their machine code gives the bits of their bytecode, and ONNX Runtime's values."""

import re
from random import Random

import numpy as np
import onnx
from harness import assert_same, normal, onnx_runtime, parse

import pliant


def pytest_generate_tests(metafunc):
    first, end = map(int, metafunc.config.getoption("seeds").split(":"))
    metafunc.parametrize("seed", range(first, first + (end - first) // 5))


# Each makes a matrix from the matrices A and B. A name that ends in _ is the step's own.
STEPS = [
    "Y = Add(A, B)",
    "s_ = Sigmoid(A)  Y = Mul(s_, B)",
    "p_ = MatMul(A, weights)  Y = Tanh(p_)",
    "p_ = Gemm(A, weights, B)  Y = Tanh(p_)",
    "p_ = Gemm<transB = 1>(A, B)  s_ = Tanh(p_)  Y = MatMul(s_, A)",
    "p_ = MatMul(A, column)  Y = Sub(B, p_)",
    "Y = Softmax(A)",
    "m_ = ReduceMax(A, one)  Y = Sub(B, m_)",
    "m_ = ReduceMean(A, zero)  Y = Min(B, m_)",
    "m_ = ReduceSum(A, one)  s_ = Sin(m_)  Y = Max(B, s_)",
    "k_ = ArgMax<axis = 1>(row)  g_ = GatherElements<axis = 1>(A, k_)  Y = Sub(B, g_)",
    "k_ = Mod(t, three)  g_ = Gather(table, k_)  Y = Mul(A, g_)",
    "r_ = Slice(A, last, before, one, last)  Y = Sub(r_, B)",
    "c_ = CumSum(A, axis)  Y = Cos(c_)",
    "k_ = ArgMin<axis = 1>(row)  g_ = ReduceMean(B, one)  Y = ScatterElements<axis = 1>(A, k_, g_)",
    "v_, k_ = TopK(A, one)  Y = Sub(B, v_)",
    "k_ = Mod(t, three)  c_ = Cast<to = 9>(k_)"
    "  Y = If(c_) <then_branch = g () => (u_) { u_ = Neg(A) }, else_branch = g () => (v_) { v_ = Tanh(B) }>",
    'Y = Loop(t, "", A) <body = g (int64 i_, bool c_, float[?, ?] v_) => (c_, u_) { s_ = Sub(B, v_)  u_ = Tanh(s_) }>',
]


def random_loop(random):
    rows, width = random.choice([1, 2, 3, 8, 17, "n"]), random.choice([1, 2, 4, 7, 9, 16, 21, 40])
    values, lines = ["a", "b", "row"], []
    for n in range(random.randint(2, 6)):
        names = {"A": random.choice(values[-2:]), "B": random.choice(values), "Y": f"v{n}"}
        step = random.choice(STEPS).replace("_ ", f"_{n} ").replace("_,", f"_{n},").replace("_)", f"_{n})")
        lines.append(re.sub(r"(?<!\w)[ABY](?!\w)", lambda name, names=names: names[name[0]], step))
        values.append(f"v{n}")
    results = [values[-1], random.choice(values), random.choice(values)]
    lines += [f"next{i} = Identity({name})" for i, name in enumerate(results)]
    lines.append(random.choice(["more = Identity(go)", "more = Less(t, five)"]))
    matrix = f"float[{rows}, {width}]"
    graph = f"""(int64 steps, float[length, {rows}, {width}] x, {matrix} a0, {matrix} b0) => (y, z, all) {{
        y, z, all = Loop(steps, yes, a0, b0) <body = g (int64 t, bool go, {matrix} a, {matrix} b)
                                                    => (more, next0, next1, next2) {{
            row = Gather(x, t)  {"  ".join(lines)}
        }}>
    }}"""
    weights = {"weights": normal(width, width) / np.float32(width), "column": normal(width, 1) / np.float32(width)}
    numbers = {"zero": [0], "one": [1], "last": [-1], "before": [-99], "axis": 1, "three": 3, "five": 5, "yes": True}
    return parse(graph, table=normal(3, width), **weights, **numbers), rows, width


def before_chaos(peer, feed):
    """A few loops amplify rounding at each step. They are cut off where the inputs' last bits move the peer itself."""
    nudged = {name: np.nextafter(x, np.float32(np.inf)) for name, x in feed.items() if name != "steps"}
    while feed["steps"] > 1:
        pairs = zip(peer.run(None, feed), peer.run(None, feed | nudged), strict=True)
        if all(np.allclose(a, b, rtol=1e-3, atol=1e-3) for a, b in pairs):
            break
        feed = feed | {"steps": np.array(feed["steps"] - 1)}
    return feed


def test_small_steps(seed, tmp_path, monkeypatch):
    model, rows, width = random_loop(Random(seed))
    onnx.save(model, path := tmp_path / "loop.onnx")
    compiled, peer = pliant.load(path), onnx_runtime(model)
    monkeypatch.setenv("PLIANT_SKIP_PASSES", "choose_native_loops")
    interpreted = pliant.load(path)
    # With 700 rows, kernels are too large for the loop's own code, and go back to the interpreter.
    for steps, n in (1, 1), (8, 5), (4, 700):
        shape = (n if rows == "n" else rows, width)
        feed = {
            "steps": np.array(steps),
            "x": normal(steps, *shape),
            "a0": normal(*shape),
            "b0": normal(*shape, seed=1),
        }
        results = compiled.run(feed)
        assert [y.tobytes() for y in results] == [y.tobytes() for y in interpreted.run(feed)]
        if n < 10:
            feed = before_chaos(peer, feed)
            assert_same(compiled.run(feed), peer.run(None, feed), rtol=1e-3, atol=1e-3)
