"""State that grows by concatenation, which `compile --state` keeps in place."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from harness import assert_same, load, normal, onnx_runtime, parse

import pliant

INPUTS = "float[batch, 2, seq, 8] x, float[batch, 2, past, 8] keys, float[batch, 2, past, 8] values"
PAIRS = {"all_keys": "keys", "all_values": "values"}
BY_HAND = """new_values = Tanh(x)
    all_keys = Concat<axis=2>(keys, x)
    all_values = Concat<axis=2>(values, new_values)
    flipped = Transpose<perm=[0, 1, 3, 2]>(all_keys)
    scores = MatMul(x, flipped)
    weights = Softmax(scores)
    y = MatMul(weights, all_values)"""
OPERATOR = "v = Tanh(x)  y, all_keys, all_values = Attention(x, x, v, , keys, values)"


def decoder(nodes=BY_HAND):
    return parse(f"({INPUTS}) => (y, all_keys, all_values) {{ {nodes} }}", opset=23)


def expected_after(model, chunks):
    """ONNX Runtime's outputs for the last chunk."""
    session, keys = onnx_runtime(model), chunks[0][:, :, :0]
    values = keys
    for x in chunks:
        y, keys, values = session.run(None, {"x": x, "keys": keys, "values": values})
    return y, keys, values


def tokens(*lengths, seed=0):
    return [normal(3, 2, length, 8, seed=100 * seed + i) for i, length in enumerate(lengths)]


@pytest.fixture
def with_state(cli, tmp_path):
    def compile_with(model, pairs=PAIRS):
        onnx.save(model, tmp_path / "model.onnx")
        cli("compile", "model.onnx", "-o", "model.pliant", *(f"--state={new}={old}" for new, old in pairs.items()))
        return pliant.load(tmp_path / "model.pliant", threads=1)

    return compile_with


@pytest.mark.parametrize("nodes", [BY_HAND, OPERATOR], ids=["by hand", "operator"])
def test_decoding_agrees_with_passing_the_cache(with_state, cli, nodes):
    model, chunks = decoder(nodes), tokens(5, *[1] * 7, 20, 1, 1)
    stream = with_state(model).stream()
    assert cli("inspect", "model.pliant").count("grows in place along axis 2") == 2
    assert [port.name for port in (*stream.inputs, *stream.outputs)] == ["x", "y"]
    for count, x in enumerate(chunks, 1):
        y, keys, values = expected_after(model, chunks[:count])
        assert_same(stream.run([x]), [y])
        assert_same(list(stream.state.values()), [keys, values])


def test_a_step_needs_no_memory_for_the_cache():
    """After the first step, the other output leaves room for half a cache."""
    nodes = "new = Concat<axis=1>(old, x)  y = ReduceMax(new)  spare = ConstantOfShape(size)"
    model = parse(f"(float[4, n] x, int64[1] size, float[4, past] old) => (y, spare, new) {{ {nodes} }}")
    old, limit = np.zeros((4, 1 << 14), np.float32), 2 << 20

    def second_step(compiled):
        stream = compiled.stream({"new": "old"}, initial={"old": old})
        stream.run([old[:, :1], np.array([0])])
        return stream.run([old[:, :1] + 7, np.array([(limit - old.nbytes // 2) // 4])])[0]

    assert second_step(load(model, state={"new": "old"}, memory_limit=limit)) == 7
    with pytest.raises(pliant.LimitError):
        second_step(load(model, memory_limit=limit))


def test_forks_do_not_see_what_each_other_append(with_state):
    model, shared = decoder(), tokens(3, 1)
    trunk = with_state(model).stream()
    for x in shared:
        trunk.run([x])

    def go_on(stream, seed):
        for x in tokens(1, 1, 1, seed=seed):
            [y] = stream.run([x])
        return y

    streams = [trunk, *(trunk.fork() for _ in range(5))]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(go_on, streams, range(1, 7)))
    for seed, (stream, y) in enumerate(zip(streams, results, strict=True), 1):
        assert_same([y, *stream.state.values()], expected_after(model, shared + tokens(1, 1, 1, seed=seed)))


def test_saving_failing_and_resetting(with_state):
    model, chunks = decoder(), tokens(3, 1, 1)
    compiled = with_state(model)
    _, keys, values = expected_after(model, chunks[:1])
    stream, restored = compiled.stream(initial={"keys": keys, "values": values}), compiled.stream()
    for _ in range(2):
        stream.run([chunks[1]])
        restored.restore(stream.save())
        with pytest.raises(pliant.InputError, match="batch"):
            stream.run([normal(1, 2, 1, 8)])
        for each in (stream, restored):
            assert_same(each.run([chunks[2]]), expected_after(model, chunks)[:1])
        stream.reset()


def test_a_plain_run_gives_the_whole_cache_and_writes_to_no_input(with_state):
    model = decoder()
    compiled, feed = with_state(model), dict(zip(["x", "keys", "values"], tokens(2, 5, 5), strict=True))
    assert_same(compiled.run(feed)[:3], onnx_runtime(model).run(None, feed))
    with pytest.raises(pliant.InputError, match="only a stream may give it"):
        compiled.run(feed | {"keys.buffer": normal(3, 2, 9, 8)})


@pytest.mark.parametrize(
    ("nodes", "in_place"),
    [
        ("new = Concat<axis=1>(old, x, x)  y = Identity(old)", True),
        ("new = Concat<axis=1>(old, x)  y = Identity(new)", True),
        ("s = ReduceSum<keepdims=1>(old, axes)  new = Concat<axis=1>(old, s, x)  y = Neg(new)", True),
        ("new = Concat<axis=1>(x, old)  y = Neg(new)", False),
        ("y = Concat<axis=1>(old, x)  new = Neg(y)", False),
    ],
)
def test_other_uses_of_a_cache(with_state, cli, nodes, in_place):
    model = parse(f"(float[2, n] x, float[2, past] old) => (y, new) {{ {nodes} }}", axes=np.array([1]))
    stream, session, old = with_state(model, {"new": "old"}).stream(), onnx_runtime(model), normal(2, 0)
    assert ("in place" in cli("inspect", "model.pliant")) == in_place
    results, expected = [], []
    for step, length in enumerate([1, 0, 2, 40, 1]):
        x = normal(2, length, seed=step)
        y, old = session.run(None, {"x": x, "old": old})
        results += stream.run([x])
        expected.append(y)
    assert_same(results, expected)


@pytest.mark.parametrize(
    ("nodes", "option"),
    [
        ("new = Concat<axis=0>(old, x)  y = Neg(new)", "--state=new=old"),
        ("y = RNN<hidden_size=1>(x, w, w)  new = Neg(old)", "--stateful"),
    ],
)
def test_the_rewritten_graph_verifies(cli, tmp_path, nodes, option):
    graph = f"(float[seq, batch, 1] x, float[past, batch, 1] old) => (y, new) {{ {nodes} }}"
    onnx.save(parse(graph, w=normal(1, 1, 1)), tmp_path / "model.onnx")
    (tmp_path / "model.pir").write_text(cli("inspect", "model.onnx", option, "--ir"))
    assert "optional<" in cli("inspect", "model.pir")
