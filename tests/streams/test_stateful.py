"""compile --stateful: a model fed in chunks must equal ONNX Runtime fed the whole, or be refused with the reason."""

import pickle
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import assert_same, ints, normal, onnx_runtime, parse

import pliant

MODELS = Path(__file__).parents[1] / "bench/models"
CUTS = [1, 2, 7, 11]
CONSTANTS = {
    **{f"w{gates}": normal(1, 4 * gates, 4) / 2 for gates in (1, 3, 4)},
    **{f"r{gates}": normal(1, 4 * gates, 4, seed=1) / 2 for gates in (1, 3, 4)},
    "both": normal(2, 12, 4),
    "dense": normal(4, 4),
    "bias": normal(4),
    "tap": normal(4, 4, 1),
    "table": normal(50, 4),
    "zero": ints(0),
    "one": ints(1),
    "end": ints(2**63 - 1),
    "back": ints(-1),
    "first": np.int64(0),
    "last": np.int64(-1),
    "rows": ints(-1, 4),
}


def gru(x="x", y="h"):
    return f"[layer] {y}4 = GRU<hidden_size=4>({x}, w3, r3)  {y} = Squeeze({y}4, one)"


def model_of(nodes, inputs="float[seq, batch, 4] x"):
    return parse(f"({inputs}) => (y) {{ {nodes} }}", **CONSTANTS)


@pytest.fixture
def stateful(cli, tmp_path):
    def compile_stateful(model, status=0):
        onnx.save(model, tmp_path / "model.onnx")
        message = cli("compile", "model.onnx", "--stateful", "-o", "model.pliant", status=status)
        return message if status else pliant.load(tmp_path / "model.pliant", threads=1)

    return compile_stateful


def in_chunks(compiled, chunks, **steady):
    """The first output for each chunk. The state is passed by hand, as one may without a stream."""
    state, results = {}, []
    for chunk in chunks:
        outputs = dict(
            zip([p.name for p in compiled.outputs], compiled.run({"x": chunk} | state | steady), strict=True)
        )
        state = {name.removeprefix("next_"): value for name, value in outputs.items() if name.startswith("next_")}
        results.append(next(iter(outputs.values())))
    return results


STEPWISE = {
    "gru": gru(y="y"),
    "lstm": "y = LSTM<hidden_size=4>(x, w4, r4)",
    "rnn": "y = RNN<hidden_size=4>(x, w1, r1)",
    "two layers": f"{gru()}  y = LSTM<hidden_size=4>(h, w4, r4)",
    "dense and residual": f"a = MatMul(x, dense)  {gru('a')}  b = Add(h, x)  c = MatMul(b, dense)  y = Softmax(c)",
    "layer norm": f"{gru()}  y = LayerNormalization(h, bias, bias)",
    "flattened": f"{gru()}  f = Reshape(h, rows)  y = Gemm(f, dense, bias)",
    "flattened by its sizes": f"""{gru()}  steps = Shape<end=1>(h)  items = Shape<start=1, end=2>(h)
        count = Mul(steps, items)  width = Shape<start=2>(h)  s = Concat<axis=0>(count, width)
        y = Reshape<allowzero=1>(h, s)""",
    "flattened and back": f"{gru()}  f = Reshape(h, rows)  g = Gemm(f, dense)  s = Shape(h)  y = Reshape(g, s)",
    "joined features": f"{gru()}  y = Concat<axis=2>(h, x)",
    "pointwise convolution": f"""a = Transpose<perm=[1, 2, 0]>(x)  b = Conv(a, tap)
        c = Transpose<perm=[2, 0, 1]>(b)  {gru("c", "y")}""",
    "sum so far": f"{gru()}  y = CumSum(h, first)",
    "scan": """start = Identity(bias)  pooled = ReduceMean<keepdims=0>(x, one)
        total, y = Scan(start, pooled) <num_scan_inputs=1, body = body (s, v) => (t, u) { t = Add(s, v)  u = Tanh(t) }>
    """,
}


@pytest.mark.parametrize("nodes", STEPWISE.values(), ids=STEPWISE)
def test_chunks_end_to_end_are_the_whole(stateful, nodes):
    model, x = model_of(nodes), normal(12, 3, 4)
    [whole] = onnx_runtime(model).run(None, {"x": x})
    compiled = stateful(model)
    assert_same(np.concatenate(in_chunks(compiled, np.split(x, CUTS))), whole)
    assert_same(compiled.run([x])[0], whole)


FINAL = {
    "last state": "all, y = GRU<hidden_size=4>(x, w3, r3)",
    "last step": f"{gru()}  l = Gather(h, last)  y = MatMul(l, dense)",
    "last slice": f"{gru()}  y = Slice(h, back, end, zero)",
}


@pytest.mark.parametrize("model", [*map(model_of, FINAL.values())], ids=FINAL)
def test_a_result_without_time_is_that_of_all_steps_so_far(stateful, model):
    x, expected = normal(12, 3, 4), onnx_runtime(model)
    so_far = [expected.run(None, {"x": x[:end]})[0] for end in [*CUTS, 12]]
    assert_same(in_chunks(stateful(model), np.split(x, CUTS)), so_far)


def test_the_exported_gru_takes_chunks_of_any_length(stateful):
    model, x = onnx.load(MODELS / "gru.onnx"), normal(40, 2, 100)
    chunks = in_chunks(stateful(model), np.split(x, [0, 1, 9, 9, 30]))
    assert_same(np.concatenate(chunks), onnx_runtime(model).run(None, {"x": x})[0])


def test_a_stream_of_a_model_that_python_makes_stateful(tmp_path):
    model, x = pliant.load(MODELS / "gru.onnx", stateful=True), normal(40, 2, 100)
    [whole] = onnx_runtime(onnx.load(MODELS / "gru.onnx")).run(None, {"x": x})
    model.save(tmp_path / "saved.pliant")
    for same in [model, pickle.loads(pickle.dumps(model)), pliant.load(tmp_path / "saved.pliant")]:
        stream = same.stream()
        assert [port.name for port in stream.inputs + stream.outputs] == ["x", "y0"]
        assert_same(np.concatenate([stream.run([chunk])[0] for chunk in np.split(x, CUTS)]), whole)
    with pytest.raises(pliant.UsageError, match="already compiled"):
        pliant.load(tmp_path / "saved.pliant", stateful=True)


@pytest.mark.parametrize("name", ["forecast_gru", "forecast_lstm"])
def test_the_exported_forecasts_with_the_batch_first(stateful, name):
    model, x = onnx.load(MODELS / f"{name}.onnx"), normal(2, 12, 14)
    assert_same(in_chunks(stateful(model), np.split(x, CUTS, 1))[-1], onnx_runtime(model).run(None, {"x": x})[0])


def test_tokens_with_a_first_state_from_the_caller(stateful):
    nodes = "e = Gather(table, x)  y = GRU<hidden_size=4>(e, w3, r3, , , h0)"
    model = model_of(nodes, "int64[seq, batch] x, float[1, batch, 4] h0")
    x, h0 = np.arange(24).reshape(12, 2), normal(1, 2, 4)
    chunks = in_chunks(stateful(model), np.split(x, CUTS), h0=h0)
    assert_same(np.concatenate(chunks), onnx_runtime(model).run(None, {"x": x, "h0": h0})[0])


def test_sequence_lengths_count_from_the_start_of_the_signal(stateful):
    model = model_of("y = GRU<hidden_size=4>(x, w3, r3, , n)", "float[seq, batch, 4] x, int32[batch] n")
    x, n = normal(12, 3, 4), np.array([12, 1, 8], np.int32)
    chunks = in_chunks(stateful(model), np.split(x, CUTS), n=n)
    assert_same(np.concatenate(chunks), onnx_runtime(model).run(None, {"x": x, "n": n})[0])


def test_the_batch_cannot_change_between_chunks(stateful):
    with pytest.raises(pliant.Error, match="has size 3 on axis 0, but this input needs 2"):
        in_chunks(stateful(model_of(gru(y="y"))), [normal(5, 3, 4), normal(5, 2, 4)])


REFUSED = {
    "reverse": ('[culprit] y = GRU<hidden_size=4, direction="reverse">(x, w3, r3)', "backward"),
    "bidirectional": ('[culprit] y = GRU<hidden_size=4, direction="bidirectional">(x, both, both)', "backward"),
    "flipped": (f"{gru()}  never = Neg(end)  [culprit] y = Slice(h, back, never, zero, back)", "backward"),
    "mean over time": (f"{gru()}  [culprit] y = ReduceMean(h, zero)", "time|length"),
    "softmax over time": (f"{gru()}  [culprit] y = Softmax<axis=0>(h)", "time"),
    "first step": (f"{gru()}  [culprit] y = Gather(h, first)", "only the last"),
    "twice as long": (f"{gru()}  [culprit] y = Concat<axis=0>(h, h)", "number of steps"),
    "last step for all": (f"{gru()}  l = Gather(h, last)  [culprit] y = Sub(h, l)", "still to come"),
    "attention": (
        f"""{gru()}  q = Transpose<perm=[1, 0, 2]>(h)  k = Transpose<perm=[1, 2, 0]>(h)  [culprit] y = MatMul(q, k)""",
        "attention",
    ),
    "length as a value": (
        f"{gru()}  s = Shape<end=1>(x)  n = Cast<to=1>(s)  [culprit] y = Div(h, n)",
        "the length as a value",
    ),
    "noise": (f"{gru()}  [culprit] n = RandomNormal<shape=[4]>()  y = Add(h, n)", "other numbers"),
    "decoder": (
        "all, s = GRU<hidden_size=4>(x, w3, r3)  [culprit] y = GRU<hidden_size=4>(x, w3, r3, , , s)",
        "decoder",
    ),
}


@pytest.mark.parametrize(("nodes", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_node_and_the_reason(stateful, nodes, reason):
    pattern = f'cannot be stateful, for chunks of seq would not equal the whole:\n  node "culprit" .*({reason})'
    assert re.search(pattern, message := stateful(model_of(nodes), status=1)), message


@pytest.mark.parametrize(
    ("nodes", "inputs", "reason"),
    [
        ("y = Tanh(x)", "float[seq, batch, 4] x", "no recurrent layer"),
        (gru(y="y"), "float[9, batch, 4] x", "a shape that leaves it free"),
        (f"{gru()}  {gru('z', 'g')}  y = Add(h, g)", "float[a, 1, 4] x, float[b, 1, 4] z", "one name"),
        (f"{gru()}  t = Transpose<perm=[1, 0, 2]>(h)  y = Reshape(t, rows)", "float[seq, batch, 4] x", "end to end"),
    ],
)
def test_other_refusals(stateful, nodes, inputs, reason):
    assert reason in stateful(model_of(nodes, inputs), status=1)


def test_only_a_source_model_can_be_made_stateful(stateful, cli):
    stateful(model_of(gru(y="y")))
    assert "state of a stream\n  next_state.0 becomes state.0\n" in cli("inspect", "model.pliant")
    assert "already compiled" in cli("inspect", "model.pliant", "--stateful", status=2)
