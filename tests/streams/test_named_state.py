"""State that the user names: how it starts, what is refused, and its saved form."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import assert_same, floats, load, normal, onnx_runtime, parse, strings

import pliant

SUM = "(float[batch, 2] x, float[batch, 2] total) => (y, sum) { sum = Add(total, x)  y = Neg(sum) }"


def test_silero_needs_only_the_names():
    path = Path(__file__).parents[1] / "bench/models/silero_vad.onnx"
    stream, session = pliant.load(path, threads=1).stream({"stateN": "state"}), onnx_runtime(onnx.load(path))
    state = np.zeros((2, 3, 128), np.float32)
    for step in range(4):
        feed = {"input": normal(3, 576, seed=step) / 4, "sr": np.array(16000)}
        speech, state = session.run(None, feed | {"state": state})
        assert_same(stream.run(feed), [speech])
    assert_same(stream.state["state"], state, atol=1e-4)


@pytest.mark.parametrize(
    ("old", "axis", "shape"),
    [("[batch, past]", 1, (3, 2)), ("[?, ?]", 1, (3, 2)), ("[past, 1]", 0, (6, 1))],
)
def test_state_that_grows_starts_empty(old, axis, shape):
    stream = load(
        parse(f"(float[batch, 1] x, float{old} old) => (new) {{ new = Concat<axis={axis}>(old, x) }}")
    ).stream({"new": "old"})
    for _ in range(2):
        stream.run([np.ones((3, 1), np.float32)])
    assert_same(stream.state["old"], np.ones(shape, np.float32))


def test_a_name_inside_another_is_not_growth():
    graph = "(float[len] x, float[n] h) => (y, next) { y = Add(x, h)  next = Concat<axis=0>(x, one) }"
    stream = load(parse(graph, one=floats(1))).stream({"next": "h"})
    with pytest.raises(pliant.InputError, match="axis 0 taken for a batch of 1"):
        stream.run([floats(5)])


def test_state_starts_as_its_default():
    model = parse("(float[2] x, float[2] total) => (sum) { sum = Add(total, x) }", total=floats(10, 20))
    stream = load(model).stream({"sum": "total"})
    stream.run([floats(1, 2)])
    assert_same(stream.state["total"], floats(11, 22))


def test_a_size_that_nothing_tells_is_not_made_up():
    model = parse("(float[n] x, float[n, width] old) => (y, new) { y = Neg(x)  new = Exp(old) }")
    with pytest.raises(pliant.InputError, match='nothing says how large "width" is'):
        load(model).stream({"new": "old"}).run([floats(1)])


def test_an_output_that_does_not_fit_leaves_the_state():
    stream = load(parse("(float[n] x, float[2] old) => (new) { new = Neg(x) }")).stream({"new": "old"})
    stream.run([floats(1, 2)])
    with pytest.raises(pliant.Error, match=r'output "new" is f32\[3\], so it cannot become input "old"'):
        stream.run([floats(1, 2, 3)])
    assert_same(stream.state["old"], floats(-1, -2))


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["sum"], "expected OUTPUT=INPUT"),
        (["total=sum"], 'no output named "total" to be state\n  its outputs: y, sum, shape'),
        (["sum=totals"], 'no input named "totals"'),
        (["sum=total", "y=total"], 'state already, and comes from output "sum"'),
        (["shape=total"], 'is i64[2], so it cannot become input "total"'),
    ],
)
def test_pairs_that_make_no_sense(cli, tmp_path, pairs, message):
    onnx.save(parse(SUM.replace("sum)", "sum, shape)", 1).replace("}", "shape = Shape(x) }")), tmp_path / "sum.onnx")
    cli("compile", "sum.onnx", "-o", "sum.pliant")
    for name in ("sum.onnx", "sum.pliant"):
        assert message in cli("inspect", name, *(f"--state={pair}" for pair in pairs), status=2)


def test_sequences_and_strings_are_saved():
    nodes = "more = SequenceInsert(items, x)  text = StringConcat(said, word)"
    model = load(
        parse(f"(float[n] x, string[1] word, seq(float[?]) items, string[1] said) => (more, text) {{{nodes}}}")
    )
    stream, restored = (model.stream({"more": "items", "text": "said"}) for _ in range(2))
    stream.run([floats(1), strings("naï")])
    restored.restore(stream.save())
    restored.run([floats(2, 3), strings("ve")])
    assert_same(list(restored.state.values()), [[floats(1), floats(2, 3)], strings("naïve")])


def test_a_saved_state_with_any_byte_changed_or_cut_off_is_refused():
    stream = load(parse(SUM)).stream({"sum": "total"})
    stream.run([normal(1, 2)])
    saved = stream.save()
    for i in range(len(saved)):
        for damaged in (saved[:i], saved[:i] + bytes([saved[i] ^ 1]) + saved[i + 1 :]):
            with pytest.raises(pliant.FileError):
                stream.restore(damaged)
    assert_same(stream.state["total"], normal(1, 2))


def test_a_saved_state_outlives_the_names_of_sizes():
    stream, other = (load(parse(graph)).stream({"sum": "total"}) for graph in (SUM, SUM.replace("batch", "rows")))
    stream.run([normal(1, 2)])
    other.restore(stream.save())
    assert_same(other.state["total"], normal(1, 2))


def test_a_saved_state_is_only_for_the_same_signature():
    saved = load(parse(SUM)).stream({"sum": "total"}).save()
    for graph, output in [(SUM, "y"), (SUM.replace("2", "3"), "sum")]:
        with pytest.raises(pliant.InputError, match="saved from another model"):
            load(parse(graph)).stream({output: "total"}).restore(saved)


def test_a_size_whose_name_is_a_formula_stays_whole():
    model = parse("(float[n] x) => (y, same) { y = Concat<axis=0>(x, x)  same = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "past + 1"
    assert [port.shape for port in load(model).outputs] == [("2 * (past + 1)",), ("past + 1",)]
