"""The option that quantizes weights, and its report."""

import pickle

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pliant

FORMATS = ["int8", "int4", "f16", "bf16"]
# For normal weights and inputs: the step of each format over the square root of 12, with a margin.
ERRORS = {"int8": 0.015, "int4": 0.1, "f16": 2**-11, "bf16": 2**-8}
# The bytes of a weight and its share of a scale, over the four of an f32.
SHRINKAGE = {"int8": (1 + 4 / 128) / 4, "int4": (0.5 + 4 / 32) / 4, "f16": 0.5, "bf16": 0.5}
DENSE = "(float[n, k] x) => (y) { [dense] y = MatMul(x, w) }"
HEADS = """(float[n, 128] x) => (a, b, c) {
    ["body/first"] a = MatMul(x, u)  ["body/second"] b = MatMul(x, v)  c = MatMul(x, w) }"""


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(np.float64(actual) - expected) / np.linalg.norm(np.float64(expected))


def assert_rounded(actual, expected, weights):
    assert ERRORS[weights] / 20 < error(actual, expected) < ERRORS[weights]


def peer(path, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, feed)


def stored(path, weights, depth):
    """The weights of DENSE, read back by rows that rounding to bytes does not change."""
    return pliant.load(path, weights=weights).run([np.eye(depth, dtype=np.float32)])[0]


@pytest.fixture
def heads(write_model):
    return write_model(HEADS, **{name: normal(128, 48, seed=seed) for seed, name in enumerate("uvw")})


@pytest.mark.parametrize(("weights", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_halves_are_the_nearest_and_leave_the_rows_alone(write_model, weights, dtype):
    w, x = normal(100, 50) * np.logspace(-7, 3, 50, dtype=np.float32), normal(3, 100)
    path, rounded = write_model(DENSE, w=w), w.astype(dtype).astype(np.float32)
    assert_array_equal(stored(path, weights, 100), rounded)
    assert error(pliant.load(path, weights=weights).run([x])[0], x @ np.float64(rounded)) < 1e-6


@pytest.mark.parametrize(("depth", "block"), [(256, 128), (300, 104), (129, 72), (21, 24)])
def test_int8_is_within_half_a_step_of_each_block(write_model, depth, block):
    w = normal(depth, 203) * np.float32(100) ** (np.arange(depth, dtype=np.float32) // block)[:, None]
    w[:, 7] = 0
    found = stored(write_model(DENSE, w=w), "int8", depth)
    for start in range(0, depth, block):
        rows = slice(start, start + block)
        assert (abs(found[rows] - w[rows]) <= abs(w[rows]).max(0) / 254 * 1.001).all()
        assert_rounded(found[rows], w[rows], "int8")


def test_int4_uses_every_level_and_beats_plain_rounding(write_model):
    w = normal(112, 70)
    w[:32, 0], w[:32, 1], w[:, 2] = np.arange(32) % 16 - 8, 8 - np.arange(32) % 16, 0
    found = stored(write_model(DENSE, w=w), "int4", 112)
    assert_allclose(found[:32, :3], w[:32, :3], rtol=1e-6)
    ours, plain = [], []
    for start in range(0, 112, 32):
        block = w[start : start + 32, 3:]
        scale = np.take_along_axis(block, abs(block).argmax(0)[None], 0) / -8
        plain.append(((np.clip(np.round(block / scale), -8, 7) * scale - block) ** 2).sum(0))
        ours.append(((found[start : start + 32, 3:] - block) ** 2).sum(0))
    assert (np.array(ours) <= np.array(plain) * 1.001).all()
    assert np.sum(ours) < 0.95 * np.sum(plain)


W, STACK, TABLE = normal(96, 96) / 10, normal(3, 96, 96), normal(1000, 96)
X, IDS = {"x": normal(3, 96)}, {"x": np.array([[3, 999, -1], [0, 5, 5]])}
PLACES = {
    "transposed": ("(float[n, 96] x) => (y) { y = Gemm<transB = 1>(x, w) }", X, W),
    "computed": ("(float[n, 96] x) => (y) { t = Transpose(w)  s = Add(t, w)  m = Neg(s)  y = MatMul(x, m) }", X, W),
    "on the left": ("(float[96, n] x) => (y) { y = MatMul(w, x) }", {"x": normal(96, 5)}, W),
    "on the left of a batch": ("(float[b, 96, n] x) => (y) { y = MatMul(w, x) }", {"x": normal(2, 96, 5)}, W),
    "batched": ("(float[b, 3, n, 96] x) => (y) { y = MatMul(x, w) }", {"x": normal(2, 3, 4, 96)}, STACK),
    "expanded": (
        "(float[b, n, 96] x) => (y) { b = Shape<end = 1>(x)  o = Constant<value_ints = [1, 1]>()\n"
        "s = Concat<axis = 0>(b, o)  e = Expand(w, s)  y = MatMul(x, e) }",
        {"x": normal(2, 4, 96)},
        W,
    ),
    "in a branch": (
        """(float[n, 96] x, bool c) => (y) { y = If(c) <then_branch = t () => (a) { a = MatMul(x, w) },
                                                        else_branch = e () => (b) { b = Neg(x) }> }""",
        X | {"c": np.array(True)},
        W,
    ),
    "carried by a loop": (
        """(float[n, 96] x, int64 trips) => (y) { y, last = Loop(trips, "", x, w) <body =
            step (int64 i, bool c, float[n, 96] h, float[96, 96] m) => (bool d, float[n, 96] g, float[96, 96] k) {
                d = Identity(c)  g = MatMul(h, m)  k = Identity(m) }> }""",
        X | {"trips": np.array(1)},
        W,
    ),
    "pointwise convolution": (
        "(float[1, 96, n] x) => (y) { y = Conv(x, w) }",
        {"x": normal(1, 96, 7)},
        W[:, :, None],
    ),
}


@pytest.mark.parametrize("weights", ["int8", "int4", "f16"])
@pytest.mark.parametrize("place", PLACES)
def test_weights_are_found_wherever_they_are(write_model, tmp_path, place, weights):
    graph, feed, w = PLACES[place]
    path = write_model(graph, w=w)
    (expected,), (found,) = peer(path, feed), pliant.load(path, weights=weights).run(feed)
    assert_rounded(found, expected, weights)
    for name, format in ("original", None), ("quantized", weights):
        pliant.load(path, weights=format).save(tmp_path / name)
    assert (tmp_path / "quantized").stat().st_size < (tmp_path / "original").stat().st_size - w.nbytes / 4
    report = pliant.report_weights(path, [feed], weights=weights)
    assert report.outputs["y"].error == pytest.approx(error(found, expected), rel=0.01)
    # Each layer gives other elements of the output.
    assert np.linalg.norm([each.error for each in report.layers.values()]) == pytest.approx(report.outputs["y"].error)


@pytest.mark.parametrize("weights", FORMATS)
def test_an_executable_shrinks(write_model, cli, tmp_path, weights):
    w, x = normal(512, 512), normal(5, 512)
    path = write_model(DENSE, w=w)
    assert cli("compile", path, "--weights", weights, "-o", "m.pliant") == ""
    assert (tmp_path / "m.pliant").stat().st_size < w.nbytes * SHRINKAGE[weights] + 40_000
    assert "= pack" not in cli("inspect", path, "--weights", weights, "--ir")
    model = pliant.load(path, weights=weights)
    assert_rounded(model.run([x])[0], x @ w, weights)
    for same in pliant.load(tmp_path / "m.pliant"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(same.run([x])[0], model.run([x])[0])
    assert_rounded(pliant.load(path, weights=weights, optimize=False).run([x])[0], x @ w, weights)


@pytest.mark.parametrize(("weights", "table"), [("int8", "int8"), ("int4", "int8"), ("bf16", "bf16")])
@pytest.mark.parametrize("shape", ["b, n", "1, 1"])
def test_an_embedding_table_shrinks(write_model, tmp_path, weights, table, shape):
    path = write_model(f"(int64[{shape}] x) => (y) {{ [embed] e = Gather(w, x)  y = Neg(e) }}", w=TABLE)
    ids = IDS["x"] if shape == "b, n" else np.array([[17]])
    model = pliant.load(path, weights=weights)
    assert_rounded(model.run([ids])[0], -TABLE[ids], table)
    model.save(tmp_path / "m.pliant")
    assert (tmp_path / "m.pliant").stat().st_size < TABLE.nbytes * SHRINKAGE[table] + 40_000
    with pytest.raises(pliant.RunError, match="embed"):
        model.run([np.full_like(ids, 1000)])
    layers = pliant.report_weights(path, [[ids]], weights=weights).layers
    assert list(layers) == ["embed"]
    assert layers["embed"].error == pytest.approx(error(model.run([ids])[0], -TABLE[ids]), rel=1e-3)


@pytest.mark.parametrize(
    ("words", "columns", "expected"),
    [(4096, 4096, "int8"), (4096, 4000, "int4"), (4000, 4000, "int4")],
    ids=["logits", "another width", "a short table"],
)
def test_int4_leaves_bytes_to_the_matrix_that_scores_a_vocabulary(write_model, words, columns, expected):
    graph = """(int64[n] ids, float[n, 32] x) => (e, inner, y) {
        e = Gather(table, ids)  inner = MatMul(x, v)  y = MatMul(x, w) }"""
    v, w, x = normal(32, 200), normal(32, columns, seed=1), normal(5, 32)
    path = write_model(graph, table=normal(words, 32), v=v, w=w)
    _, inner, y = pliant.load(path, weights="int4").run([np.arange(5), x])
    assert_rounded(y, x @ w, expected)
    assert (error(y, x @ w) < ERRORS["int8"]) == (expected == "int8")
    assert ERRORS["int8"] < error(inner, x @ v) < ERRORS["int4"]


def test_a_recurrent_layer_takes_the_state_of_the_original(write_model):
    graph = "(float[n, 1, 64] x) => (y) { [lstm] y = LSTM<hidden_size = 64>(x, w, r) }"
    path, x = write_model(graph, w=normal(1, 256, 64) / 8, r=normal(1, 256, 64, seed=1) / 16), normal(20, 1, 64)
    (expected,) = peer(path, {"x": x})
    original, quantized = (pliant.load(path, stateful=True, weights=each).stream() for each in (None, "int8"))
    original.run([x[:10]])
    quantized.restore(original.save())
    assert_rounded(quantized.run([x[10:]])[0], expected[10:], "int8")
    assert set(pliant.report_weights(path, [[x]], weights="int8").layers) == {"lstm#1", "lstm#2"}
    assert set(pliant.report_weights(path, [[x]], weights="int8", leave_out=["lstm#1"]).layers) == {"lstm#2"}
    assert not pliant.report_weights(path, [[x]], weights="int8", leave_out=["lstm"]).layers


def test_unrolled_steps_are_one_layer(write_model, cli):
    steps = " ".join(f"[step{i}] p{i} = MatMul(h{i}, w)  h{i + 1} = Tanh(p{i})" for i in range(40))
    path = write_model(f"(float[n, 96] h0) => (h40) {{ {steps} }}", w=W)
    assert list(pliant.report_weights(path, [[X["x"]]], weights="int8").layers) == ["step0"]
    assert not pliant.report_weights(path, [[X["x"]]], weights="int8", leave_out=["step17"]).layers
    assert "= loop" in cli("inspect", path, "--weights", "int8", "--ir")


def test_a_model_of_halves_is_only_made_narrower(write_model):
    path = write_model(DENSE.replace("float", "float16"), w=W.astype(np.float16))
    x = X["x"].astype(np.float16)
    assert_rounded(pliant.load(path, weights="int8").run([x])[0], np.float32(x) @ W, "int8")
    assert not pliant.report_weights(path, [[x]], weights="bf16").layers


@pytest.mark.parametrize(
    ("graph", "initializers"),
    [
        (DENSE, {"w": W[:, :8]}),
        (DENSE, {"w": np.where(np.eye(96), np.float32("inf"), W)}),
        (
            "(float[n, k] x) => (y) { w = DequantizeLinear(q, s)  y = MatMul(x, w) }",
            {"q": (W * 200).astype(np.int8), "s": np.array(0.01, np.float32)},
        ),
    ],
    ids=["small", "not finite", "quantized"],
)
def test_some_weights_are_left_alone(write_model, graph, initializers):
    path = write_model(graph, **initializers)
    assert_allclose(pliant.load(path, weights="int4").run(X)[0], peer(path, X)[0], rtol=1e-4, atol=1e-5)
    assert_array_equal(pliant.load(path, weights="int4").run(X)[0], pliant.load(path).run(X)[0])
    assert str(pliant.report_weights(path, [X], weights="int4")) == "no layer is quantized, so no output moved"


def test_a_weight_past_the_range_names_its_layer(write_model):
    path = write_model(DENSE, w=np.where(np.eye(96), np.float32(70000), W))
    with pytest.raises(pliant.UsageError, match=r'layer "dense": expected .* range of f16, found 70000'):
        pliant.load(path, weights="f16")
    assert_allclose(pliant.load(path, weights="f16", leave_out=["dense"]).run(X)[0], peer(path, X)[0], rtol=1e-4)


def test_layers_are_left_out_by_name(heads):
    """Every load goes through the cache, so this also shows that it tells the options apart."""
    feed = {"x": normal(4, 128)}
    expected = peer(heads, feed)
    for weights, names, moved in [
        (None, [], [False, False, False]),
        ("int4", [], [True, True, True]),
        ("int4", ["body/second"], [True, False, True]),
        ("int4", ["body/*"], [False, False, True]),
        ("int4", ["c", "body/first"], [False, True, False]),
    ]:
        found = pliant.load(heads, weights=weights, leave_out=names).run(feed)
        assert [error(*pair) > 1e-5 for pair in zip(found, expected, strict=True)] == moved


def test_wrong_options_are_refused(heads, cli, tmp_path):
    assert 'did you mean "body/second"?' in cli("run", heads, "--weights", "int8", "--leave-out", "secnod", status=2)
    assert 'f16 or bf16 as the format of the weights, found "i3"' in cli("run", heads, "--weights", "i3", status=2)
    assert "no format is given" in cli("run", heads, "--leave-out", "c", status=2)
    assert "--weights, which is missing" in cli("compile", heads, "--dim", "n=2", "-o", "m.pliant", status=2)
    cli("compile", heads, "-o", "m.pliant")
    assert "its weights cannot be quantized" in cli("run", "m.pliant", "--weights", "int8", status=2)
    for options in {"weights": 8}, {"weights": ""}, {"weights": "int8", "leave_out": "c"}:
        with pytest.raises(pliant.UsageError):
            pliant.load(heads, **options)
    for samples in [], {"x": normal(1, 128)}, [normal(1, 128)]:
        with pytest.raises(pliant.UsageError, match="samples must be"):
            pliant.report_weights(heads, samples, weights="int8")
    with pytest.raises(pliant.InputError, match='"x"'):
        pliant.report_weights(heads, [[normal(1, 3)]], weights="int8")


def test_the_report_ranks_layers_over_all_samples(write_model, cli, tmp_path):
    graph = """(float[n, 128] x) => (y, best, large) {
        [quiet] a = MatMul(x, u)  [loud] b = MatMul(x, v)  y = Add(a, b)
        best = ArgMax<axis = 1>(y)  g = Greater(a, limit)  large = NonZero(g) }"""
    u, v, limit = normal(128, 64) / 10, normal(128, 64, seed=1), np.array(1, np.float32)
    path, samples = write_model(graph, unranked=["x"], u=u, v=v, limit=limit), [normal(90, 128), normal(200, 128)]
    report = pliant.report_weights(path, [{"x": samples[0]}, [samples[1]]], weights="int4")
    x = np.concatenate(samples)
    y, best, _ = pliant.load(path, weights="int4").run([x])
    assert report.outputs["y"].error == pytest.approx(error(y, x @ (u + v)), rel=1e-3)
    assert report.outputs["best"].error == pytest.approx(np.mean(best[:, 0] != (x @ (u + v)).argmax(1)))
    assert [change.changed_shape for change in report.outputs.values()] == [False, False, True]
    assert [(name, change.output) for name, change in report.layers.items()] == [("quiet", "large"), ("loud", "best")]

    np.save(tmp_path / "x.npy", x)
    printed = cli("compile", path, "--shape", "x=n,128", "--weights", "int4", "-i", "x=x.npy", "-o", "m.pliant")
    assert printed == f"{pliant.report_weights(path, [[x]], weights='int4')}\n"
    assert f"  y      {100 * error(y, x @ (u + v)):.3g}% relative error\n" in printed
    assert [port.name for port in pliant.load(tmp_path / "m.pliant").inputs] == ["x"]
