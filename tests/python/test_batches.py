"""`run_many` and `step` give each item what it gets alone, to the bit."""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from example_models import COUNT, FOREVER, NEGATE, PASS_CONTAINERS

import pliant

# The weights are many enough for items to share them.
WIDTH = 200
DENSE = f"(float[n, {WIDTH}] x) => (float[n, {WIDTH}] y) {{ BODY }}"
BODIES = {
    "plain": "y = MatMul(x, w)",
    "bias and epilogue": "g = Gemm(x, w, b)  t = Tanh(g)  y = MatMul(t, w)",
    "own addend": "y = Gemm(x, w, x)",
    "own epilogue": "p = MatMul(x, w)  y = Mul(p, x)",
    "own weights": "own = Mul(w, top)  y = MatMul(x, own)",
    "own scale": """q, scale, zero = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, codes, zero)
                    wide = Cast<to = 1>(sums)  y = Mul(wide, scale)""",
}
# The sign of the first element chooses the weights, and each item takes its own number of trips.
WANDER = f"""(int64 trips, float[1, {WIDTH}] h, int64[1] at) => (float[1, {WIDTH}] y, float[1, 1] picked)
    <int64[1] zero = {{0}}, float none = {{0}}> {{
    y = Loop(trips, "", h) <body = g (int64 t, bool go, float[1, {WIDTH}] a) => (go, next) {{
        first = Gather<axis = 1>(a, zero)
        positive = Greater(first, none)
        p = If(positive) <then_branch = g () => (u) {{ u = MatMul(a, w) }},
                          else_branch = g () => (d) {{ d = MatMul(a, v) }}>
        next = Tanh(p)
    }}>
    [pick] picked = Gather<axis = 1>(y, at)
}}"""
RECURRENT = f"""(float[1, {WIDTH}] x, float[1, {WIDTH}] h, int64[1] at) => (float[1, 1] y, float[1, {WIDTH}] next) {{
    p = Gemm(h, w, x)
    next = Tanh(p)
    [pick] y = Gather<axis = 1>(next, at)
}}"""


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def weights(seed=0):
    return normal(WIDTH, WIDTH, seed=seed) / 10


def bits(results):
    return [[(output.shape, output.tobytes()) for output in outputs] for outputs in results]


def expect_each_as_alone(model, feeds, path=None):
    results = model.run_many(feeds)
    assert bits(results) == bits(map(model.run, feeds))
    if path:
        peer = onnxruntime.InferenceSession(path)
        for feed, outputs in zip(feeds, results, strict=True):
            for ours, theirs in zip(outputs, peer.run(None, feed), strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.fixture
def dense(write_model):
    def write(body):
        known = {"w": weights(), "b": normal(WIDTH), "codes": (weights() * 100).astype(np.int8)}
        used = {name: value for name, value in known.items() if f" {name})" in body or f"{name}," in body}
        return write_model(DENSE.replace("BODY", "top = ReduceMax(x)  " + body), **used)

    return write


@pytest.fixture
def wander(write_model):
    return write_model(WANDER, w=weights(), v=weights(1))


def rows_of(*counts):
    return [{"x": normal(count, WIDTH, seed=i)} for i, count in enumerate(counts)]


def walk(trips, at=0):
    return {"trips": np.array(trips), "h": normal(1, WIDTH, seed=trips % 1000), "at": np.array([at])}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("body", BODIES)
def test_items_of_different_lengths(dense, body, threads):
    path = dense(BODIES[body])
    expect_each_as_alone(pliant.load(path, threads=threads), rows_of(1, 3, 12, 1, 60, 2, *[5, 11] * 40), path)


@pytest.mark.parametrize("form", ["int8", "int4", "f16", "bf16"])
def test_narrow_weights(dense, form):
    model = pliant.load(dense(BODIES["bias and epilogue"]), weights=form)
    expect_each_as_alone(model, rows_of(1, 1, 2, 7, 1, 12, 3, 0, 1))


@pytest.mark.parametrize("form", [None, "int8"])
@pytest.mark.parametrize("attributes", ["pads = [1, 1]", "strides = [2], pads = [2, 0]", "dilations = [2], group = 2"])
def test_convolutions(write_model, attributes, form):
    graph = f"(float[n, 64, t] x) => (float[n, 128, u] y) {{ c = Conv<{attributes}>(x, w, b)  y = Relu(c) }}"
    path = write_model(graph, w=normal(128, 32 if "group" in attributes else 64, 3) / 10, b=normal(128))
    feeds = [{"x": normal(1 + i % 2, 64, frames, seed=i)} for i, frames in enumerate([5, 6, 5, 9, 40, 7])]
    expect_each_as_alone(pliant.load(path, weights=form), feeds, None if form else path)


def test_items_take_their_own_paths_and_leave_loops_when_done(wander):
    expect_each_as_alone(pliant.load(wander), [walk(trips) for trips in (3, 0, 9, 1, 6, 7, 8)], wander)


@pytest.mark.unsanitized
def test_other_instruction_sets(lesser_isa):
    chosen = "different_lengths and 1 or narrow_weights or convolutions"
    command = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", Path(__file__), "-k", chosen]
    result = subprocess.run(command, env=os.environ | {"PLIANT_ISA": lesser_isa}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_any_kind_of_value_and_any_number_of_items(write_model):
    model = pliant.load(write_model(PASS_CONTAINERS))
    (first, nothing), (second, pair) = model.run_many(iter([[[normal(2)], None], [[], normal(2)]]))
    assert (bits([first]), nothing, second, pair.tolist()) == (bits([[normal(2)]]), None, [], normal(2).tolist())
    assert model.run_many([]) == []


def test_items_of_different_ranks(write_model):
    model = pliant.load(write_model(NEGATE, unranked=["x", "y"]))
    inputs = [normal(3), normal(2, 2), normal(4)]
    assert bits(model.run_many([[x] for x in inputs])) == bits([[-x] for x in inputs])


def test_an_item_fails_alone(wander):
    model = pliant.load(wander)
    feeds = [walk(4), walk(2, at=WIDTH), walk(5) | {"h": normal(2)}, walk(3), walk(FOREVER)]
    with pytest.raises(pliant.BatchError, match=r'3 of 5 items failed; item 1: .*"pick"') as caught:
        model.run_many(feeds, timeout=0.5)
    error = pickle.loads(pickle.dumps(caught.value))
    assert {i: type(failure) for i, failure in error.failures.items()} == {
        1: pliant.RunError,
        2: pliant.InputError,
        4: pliant.TimeoutError,
    }
    assert bits([error.results[0], error.results[3]]) == bits([model.run(feeds[0]), model.run(feeds[3])])
    expect_each_as_alone(model, [walk(2), walk(3)])


def test_the_memory_limit_is_each_items_own(dense):
    model = pliant.load(dense(BODIES["plain"]), memory_limit=2**20)
    feeds = rows_of(*[12] * 200, 2000)
    with pytest.raises(pliant.BatchError) as caught:
        model.run_many(feeds)
    assert {i: type(failure) for i, failure in caught.value.failures.items()} == {200: pliant.LimitError}


def test_cancelling_stops_all(write_model):
    model, cancel = pliant.load(write_model(COUNT)), pliant.Cancellation()
    threading.Timer(0.05, cancel.cancel).start()
    with pytest.raises(pliant.BatchError) as caught:
        model.run_many([[FOREVER, normal(1)]] * 3, cancel=cancel)
    assert [type(failure) for failure in caught.value.results] == [pliant.CancelledError] * 3


def test_streams_advance_unless_they_fail(write_model):
    model = pliant.load(write_model(RECURRENT, w=weights()), state={"next": "h"})
    streams, states = [model.stream() for _ in range(5)], np.zeros((5, 1, WIDTH), np.float32)
    twins = [stream.fork() for stream in streams]
    for step in range(4):
        chunks = [[normal(1, WIDTH, seed=5 * step + i), np.array([WIDTH if i == step else i])] for i in range(5)]
        with pytest.raises(pliant.BatchError) as caught:
            pliant.step(streams, chunks)
        assert list(caught.value.failures) == [step]
        for i in {*range(5)} - {step}:
            states[i] = np.tanh(states[i] @ weights() + chunks[i][0])
            np.testing.assert_allclose(caught.value.results[i][0], states[i][:, [i]], atol=1e-4)
            assert bits([caught.value.results[i]]) == bits([twins[i].run(chunks[i])])


def test_streams_of_several_models_and_chunks_of_any_length(write_model):
    graph = "(float[1, 64, t] x) => (float[1, 64, t] y) { y = Conv<pads = [2, 0]>(x, w) }"
    paths = [write_model(graph, f"{i}.onnx", w=normal(64, 64, 3, seed=i) / 10) for i in range(2)]
    models = [pliant.load(path, stateful=True) for path in paths]
    streams, signals = [models[i % 2].stream() for i in range(4)], normal(4, 1, 64, 12)
    pieces = [np.split(signal, [1 + i, 7], axis=2) for i, signal in enumerate(signals)]
    steps = [pliant.step(streams, [[chunk] for chunk in chunks]) for chunks in zip(*pieces, strict=True)]
    for i, signal in enumerate(signals):
        (whole,) = onnxruntime.InferenceSession(paths[i % 2]).run(None, {"x": signal})
        np.testing.assert_allclose(np.concatenate([step[i][0] for step in steps], axis=2), whole, atol=1e-4)


def test_misuse_is_refused_before_anything_runs(write_model):
    model = pliant.load(write_model(RECURRENT, w=weights()), state={"next": "h"})
    stream, chunk = model.stream(), [normal(1, WIDTH), np.array([0])]
    before = stream.save()
    for call, message in [
        (lambda: model.run_many({"x": normal(1)}), "feeds must be a list with one entry for each run, not dict"),
        (lambda: pliant.step([stream], [chunk, chunk]), "one chunk for each of the 1 streams, found 2"),
        (lambda: pliant.step([stream, stream], [chunk, chunk]), "a stream is given twice"),
        (lambda: pliant.step([stream, model], [chunk, chunk]), "not Model"),
    ]:
        with pytest.raises(pliant.UsageError, match=message):
            call()
    assert stream.save() == before
