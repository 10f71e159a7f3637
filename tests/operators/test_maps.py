"""Maps as inputs and outputs, in Python and on the command line."""

import numpy as np
import onnx
import pytest
from harness import load, normal, onnx_runtime, parse

import pliant

LABELS = {"int64": "classlabels_int64s = [7, -1, 7, 3]", "string": 'classlabels_strings = ["b", "é", "", "a"]'}
WORDS = {"int64": "int64_vocabulary = [5, -2, 9, 5]", "string": 'string_vocabulary = ["b", "a", "c", "b"]'}


def zip_map(key, shape="rows, columns"):
    return parse(f"(float[{shape}] x) => (seq(map({key}, float)) y) {{ y = ai.onnx.ml.ZipMap<{LABELS[key]}>(x) }}")


def vectorizer(key, value):
    return parse(f"(map({key}, {value}) x) => ({value}[1, 4] y) {{ y = ai.onnx.ml.DictVectorizer<{WORDS[key]}>(x) }}")


def described(session):
    return [(port.name, port.type, port.shape) for port in (*session.get_inputs(), *session.get_outputs())]


@pytest.mark.parametrize("key", LABELS)
def test_zip_map_gives_a_list_of_dicts_in_the_order_of_their_keys(key, tmp_path):
    model = zip_map(key)
    expected, session = onnx_runtime(model), pliant.InferenceSession(model.SerializeToString())
    load(model).save(tmp_path / "saved.pliant")
    saved = pliant.load(tmp_path / "saved.pliant")
    assert described(session) == described(expected)
    assert (saved.outputs[0].is_sequence, saved.outputs[0].key_dtype) == (True, object if key == "string" else key)
    for rows in (3, 1, 0):
        feed = {"x": normal(rows, 4)}
        assert repr(saved.run(feed)) == repr(session.run(None, feed)) == repr(expected.run(None, feed))
    with pytest.raises(pliant.RunError, match="ZipMap"):
        saved.run([normal(2, 5)])


def test_zip_map_takes_a_vector_for_one_row():
    model, feed = zip_map("int64", "4"), {"x": normal(4)}
    assert load(model).run(feed) == onnx_runtime(model).run(None, feed)


@pytest.mark.parametrize(
    ("key", "value", "entries", "row"),
    [
        ("string", "float", {"c": 1.5, "unknown": 3.0, "b": -2}, [-2, 0, 1.5, -2]),
        ("string", "double", {"a": 0.1}, [0, 0.1, 0, 0]),
        ("string", "int64", {"c": 2**60 + 1}, [0, 0, 2**60 + 1, 0]),
        ("int64", "float", {}, [0, 0, 0, 0]),
        ("int64", "string", {-2: "x", 4: "y"}, ["", "x", "", ""]),
    ],
)
def test_dict_vectorizer(key, value, entries, row):
    model = vectorizer(key, value)
    session = pliant.InferenceSession(model.SerializeToString())
    assert described(session) == described(onnx_runtime(model))
    assert session.run(None, {"x": entries})[0].tolist() == [row]


@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
@pytest.mark.parametrize(("to", "result"), [("FLOAT", "float"), ("INT64", "int64"), ("STRING", "string")])
def test_cast_map(to, result, form):
    def cast_map(value):
        return parse(f"""(map(int64, {value}) x) => ({result}[1, n] y) {{
            y = ai.onnx.ml.CastMap<cast_to = "TO_{to}", map_form = "{form}", max_map = 5>(x) }}""")

    entries = {3: -2.75, 0: 1e6, 8: 4.0, 1: 0.125}
    (expected,) = onnx_runtime(cast_map("float")).run(None, {"x": entries})
    for value, given in {"float": entries, "string": {key: f"{number:f}" for key, number in entries.items()}}.items():
        np.testing.assert_array_equal(load(cast_map(value)).run([given])[0], expected, strict=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1.0], "of type list; a map is a dict"),
        ({1.5: 1.0}, "type float in place of i64"),
        ({1: "2"}, "type str in place of f32"),
        ({2**70: 1.0}, "too (large|big)"),
    ],
)
def test_what_is_no_such_map_is_refused(given, message):
    with pytest.raises(pliant.InputError, match=f'input "x".*{message}'):
        load(vectorizer("int64", "float")).run([given])


def test_a_map_is_no_sequence_to_other_operators():
    with pytest.raises(pliant.ModelError, match="expected a sequence, found map<i64"):
        load(
            parse("""(float[n, 1] x) => (y) {
                maps = ai.onnx.ml.ZipMap<classlabels_int64s = [1]>(x)
                y = SequenceLength(maps) }""")
        )


def test_the_command_has_a_map_as_two_arrays(cli, tmp_path):
    model = parse(f"""(map(int64, float) x) => (y) {{
        row = ai.onnx.ml.DictVectorizer<{WORDS["int64"]}>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 3, 2, 1]>(row) }}""")
    onnx.save(model, tmp_path / "model.onnx")
    (tmp_path / "model.pir").write_text(cli("inspect", tmp_path / "model.onnx", "--ir"))
    np.savez(tmp_path / "in.npz", **{"x.keys": [9, -2], "x.values": [1.0, 2.0]})
    for name in ("model.onnx", "model.pir"):
        cli("run", tmp_path / name, "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
        outputs = {name: array.tolist() for name, array in np.load(tmp_path / "out.npz").items()}
        assert outputs == {"y.keys": [1, 2, 3, 4], "y.values": [[0, 1, 2, 0]]}
    assert "random input x.keys" in cli("run", tmp_path / "model.onnx")
