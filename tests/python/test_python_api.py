import builtins
import concurrent.futures
import subprocess
import sys
import threading
import types

import numpy as np
import onnx
import pytest
from example_models import COUNT, DENSE, DENSE_WEIGHTS, FOREVER, IN_PAIRS, NEGATE, SUBTRACT, ramp
from numpy.testing import assert_allclose, assert_array_equal

import pliant


def test_inputs_go_by_name_or_by_position(write_model):
    model = pliant.load(write_model(SUBTRACT))
    a, b = ramp(2, 3), np.ones((2, 3), np.float32)
    for inputs in [{"b": b, "a": a}, [a, b], (a, b), types.MappingProxyType({"a": a, "b": b})]:
        outputs = model.run(inputs)
        assert type(outputs) is list
        assert_array_equal(outputs, [a - b], strict=True)


def test_options_go_only_by_keyword(write_model):
    path = write_model(NEGATE)
    model = pliant.load(path)
    stream = model.stream({"y": "x"})
    for call, first in [(pliant.load, path), (model.run, [ramp(1)]), (model.stream, {"y": "x"}), (stream.run, [])]:
        with pytest.raises(TypeError):
            call(first, None)


def test_an_argument_of_another_kind_is_refused_by_name(write_model):
    path = write_model(NEGATE)
    for message, action in [
        ("memory_limit must be an integer", lambda: pliant.load(path, memory_limit=1e9)),
        ("threads must be an integer", lambda: pliant.load(path, threads="2")),
        ("expected the path", lambda: pliant.load(path.read_bytes())),
        ("expected the path", lambda: pliant.load(path).save("a\0b")),
    ]:
        with pytest.raises(pliant.UsageError, match=message):
            action()


def test_saving_spares_the_source_model(write_model):
    path = write_model(NEGATE)
    before = path.read_bytes()
    with pytest.raises(pliant.UsageError, match="would overwrite the source model"):
        pliant.load(path).save(path)
    assert path.read_bytes() == before


def test_saving_needs_the_name_of_a_file(write_model, tmp_path):
    with pytest.raises(pliant.UsageError, match="that of a folder"):
        pliant.load(write_model(NEGATE)).save(f"{tmp_path}/missing/")
    assert not (tmp_path / "missing").exists()


def test_metadata_stays_with_a_saved_model(write_model, tmp_path):
    source = onnx.load(write_model(NEGATE))
    onnx.helper.set_model_props(source, {"labels": "a\né"})
    onnx.save(source, tmp_path / "model.onnx")
    pliant.load(tmp_path / "model.onnx").save(tmp_path / "model.pliant")
    assert pliant.load(tmp_path / "model.pliant").metadata == {"labels": "a\né"}


def test_ports_describe_the_signature(write_model):
    model = pliant.load(write_model("(int32[seq, ?, 200] x) => (int32[1] y) { y = Neg(x) }"))
    assert model.inputs == (pliant.Port("x", np.dtype(np.int32), ("seq", None, 200)),)
    (output,) = model.outputs
    assert (output.name, output.dtype, output.shape[::2]) == ("y", np.int32, ("seq", 200))


def test_an_input_with_a_default_may_be_left_out(write_model):
    graph = "(float[3] a, float[3] b) => (float[3] y) { y = Sub(a, b) }"
    model = pliant.load(write_model(graph, b=ramp(3)))
    assert [(port.name, port.has_default) for port in model.inputs] == [("a", False), ("b", True)]
    a = np.full(3, 10, np.float32)
    for inputs in [[a], [a, None], {"a": a}]:
        assert_array_equal(model.run(inputs)[0], [10, 9, 8])
    assert_array_equal(model.run([a, a])[0], [0, 0, 0])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": ramp(2, 3), "B": ramp(2, 3)}, r'(?s)no input named "B".*a  f32\[batch, 3\].*did you mean "b"'),
        ({"a": ramp(2, 3), 1: ramp(2, 3)}, 'no input named "1"'),
        ({"a": ramp(2, 3)}, '"b" is missing'),
        ([ramp(2, 3), np.ones((2, 3))], r'"b".*f32\[batch, 3\].*float64\[2, 3\]'),
        ([ramp(2, 3), np.ones((2, 3), np.complex64)], '"b".*complex64'),
        ([ramp(2, 3), [[1.0], [2.0, 3.0]]], '"b".*not an array'),
        ([ramp(2, 3), ramp(3)], r'"b".*f32\[batch, 3\].*f32\[3\].*rank must be 2'),
        ([ramp(2, 3), ramp(2, 4)], r'"b".*axis 1 must have size 3, not 4'),
        ([ramp(2, 3), ramp(5, 3)], r'(?s)"batch" is 2 .* "a", but 5 .* "b".*--shape b=\?,3'),
        ([ramp(2, 3)] * 3, "2 inputs, but was given 3"),
        (ramp(2, 3), "a dict by name or a list by position"),
    ],
)
def test_wrong_inputs_are_explained(write_model, inputs, message):
    model = pliant.load(write_model(SUBTRACT))
    with pytest.raises(pliant.InputError, match=message):
        model.run(inputs)
    assert_array_equal(model.run([ramp(1, 3), ramp(1, 3)])[0], [[0, 0, 0]])


def test_a_failed_check_names_the_source_node(write_model):
    model = pliant.load(write_model(IN_PAIRS))
    with pytest.raises(pliant.RunError, match="pair_up"):
        model.run([ramp(5)])
    assert_array_equal(model.run([ramp(6)])[0], ramp(3, 2))


def test_unsupported_operators_are_all_listed(write_model):
    path = write_model("(float[1] x) => (float[1] y) { t = com.example.First(x) y = com.example.Second(t) }")
    with pytest.raises(pliant.UnsupportedError, match=r"(?s)model\.onnx.*First.*Second"):
        pliant.load(path)


def test_shapes_replace_the_declared_ones(write_model):
    model = pliant.load(write_model(SUBTRACT), shapes={"b": [None, np.int64(3)]})
    assert model.inputs[1].shape == (None, 3)
    assert_array_equal(model.run([ramp(4, 3), ramp(1, 3)])[0], ramp(4, 3) - ramp(1, 3))


@pytest.mark.parametrize(
    "options",
    [{"threads": 0}, {"memory_limit": -1}, {"shapes": {"x": "n"}}, {"shapes": {"x": [1.5]}}, {"shapes": {"x": [-2]}}],
)
def test_senseless_options_are_refused(write_model, options):
    with pytest.raises(pliant.UsageError):
        pliant.load(write_model(NEGATE), **options)


def test_an_unranked_model_compiles_for_the_ranks_it_is_given(write_model, tmp_path):
    model = pliant.load(write_model(NEGATE, unranked=["x", "y"]))
    assert model.inputs[0].shape is None
    with pytest.raises(pliant.UnknownRankError, match='no rank for "x"'):
        model.save(tmp_path / "early.pliant")
    with pytest.raises(pliant.InputError, match='"x" is missing'):
        model.run({"z": ramp(1)})
    for x in [ramp(2), ramp(), ramp(2, 3), ramp(4, 1)]:
        assert_array_equal(model.run({"x": x})[0], -x, strict=True)
    model.save(tmp_path / "late.pliant")
    assert pliant.load(tmp_path / "late.pliant").inputs[0].shape == (None, None)


def test_save_gives_the_bytes_of_the_command(write_model, cli, tmp_path):
    path = write_model(DENSE, w=DENSE_WEIGHTS)
    cli("compile", path, "-o", "command.pliant")
    pliant.load(path).save(tmp_path / "source.pliant")
    pliant.load(tmp_path / "source.pliant").save(tmp_path / "again.pliant")
    assert len({(tmp_path / f"{name}.pliant").read_bytes() for name in ("command", "source", "again")}) == 1
    with pytest.raises(pliant.UsageError, match="already compiled"):
        pliant.load(tmp_path / "source.pliant", shapes={"x": (1, 8)})


def test_a_model_keeps_running_when_its_file_is_replaced(write_model, tmp_path):
    saved = tmp_path / "model.pliant"
    pliant.load(write_model(DENSE, w=DENSE_WEIGHTS)).save(saved)
    model = pliant.load(saved)
    pliant.load(write_model(NEGATE)).save(saved)
    x = ramp(3, 8) / 50
    assert_allclose(model.run([x])[0], np.tanh(x @ DENSE_WEIGHTS), atol=1e-6)


def test_an_executable_needs_no_compiler(write_model, tmp_path):
    pliant.load(write_model(DENSE, w=DENSE_WEIGHTS)).save(tmp_path / "model.pliant")
    script = """
import sys, numpy, pliant
model = pliant.load("model.pliant")
assert model.run([numpy.zeros((1, 8), "f4")])[0].tolist() == [[0] * 20]
model.save("copy.pliant")
assert "ml_dtypes" not in sys.modules
print(open("/proc/self/maps").read())
"""
    maps = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    files = {line.rsplit("/", 1)[-1].lower() for line in maps.splitlines()}
    assert any(name.startswith("_runtime") for name in files)
    assert not [name for name in files if any(part in name for part in ("compiler", "llvm", "onnx", "protobuf"))]


def test_a_timeout_stops_a_run_and_spares_the_model(write_model):
    model = pliant.load(write_model(COUNT))
    with pytest.raises(pliant.TimeoutError) as caught:
        model.run([FOREVER, ramp(1)], timeout=0.01)
    assert isinstance(caught.value, builtins.TimeoutError)
    for timeout in [60, 1e300, float("inf")]:
        assert model.run([100_000, ramp(1)], timeout=timeout)[0] == 100_000
    with pytest.raises(pliant.UsageError):
        model.run([1, ramp(1)], timeout=float("nan"))


@pytest.mark.parametrize(("name", "value"), [("timeout", "1"), ("cancel", threading.Event()), ("cancel", True)])
def test_an_option_of_a_run_is_refused_by_name(write_model, name, value):
    with pytest.raises(pliant.UsageError, match=f"{name} must be"):
        pliant.load(write_model(COUNT)).run([1, ramp(1)], **{name: value})


@pytest.mark.parametrize(
    ("name", "value"), [("threads", 2**31), ("memory_limit", 2**63), ("shapes", ["x"]), ("export", None)]
)
def test_an_option_of_load_is_refused_by_name(write_model, name, value):
    with pytest.raises(pliant.UsageError, match=f"{name} must"):
        pliant.load(write_model(COUNT), **{name: value})


def test_a_string_that_has_no_utf8_is_refused_by_name(write_model):
    model = pliant.load(write_model("(string[n] x) => (string[n] y) { y = Identity(x) }"))
    with pytest.raises(pliant.InputError, match=r'(?s)"x".*surrogate'):
        model.run([["\ud800"]])


def test_a_memory_limit_stops_a_run_and_spares_the_model(write_model):
    model = pliant.load(write_model(NEGATE), memory_limit=100_000)
    with pytest.raises(pliant.LimitError):
        model.run([ramp(100_000)])
    assert_array_equal(model.run([ramp(3)])[0], [0, -1, -2])


def test_a_run_releases_the_gil(write_model):
    model = pliant.load(write_model(COUNT))
    about_to_run, seen = threading.Event(), []
    watcher = threading.Thread(target=lambda: seen.append(about_to_run.wait()))
    watcher.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The watcher now gets the GIL only if this thread gives it up.
    try:
        inputs = [FOREVER, ramp(1)]
        about_to_run.set()
        for _ in range(1000):
            with pytest.raises(pliant.TimeoutError):
                model.run(inputs, timeout=0.01)
            if seen:
                break
        assert seen
    finally:
        sys.setswitchinterval(interval)
        watcher.join()


def test_many_threads_share_a_model(write_model):
    model = pliant.load(write_model(DENSE, w=DENSE_WEIGHTS), threads=2)
    inputs = [np.random.default_rng(rows).standard_normal((rows * 17, 8), dtype=np.float32) for rows in range(200)]
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        for x, (y,) in zip(inputs, threads.map(lambda x: model.run([x]), inputs), strict=True):
            assert_allclose(y, np.tanh(x @ DENSE_WEIGHTS), atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"export": ["Twice", "local.Twice"]}, {"export": ["Twice"], "entry": "Twice"}])
def test_an_unranked_model_tells_its_metadata_and_exports_before_it_runs(tmp_path, options):
    source = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21, "local" : 1], metadata_props: ["labels" : "a b"]>
        outer (float[] x) => (float[] y) { y = local.Twice(x) }
        <domain: "local", opset_import: ["" : 21]> Twice (x) => (y) { y = Add(x, x) }""")
    onnx.save(source, tmp_path / "model.onnx")
    late, ranked = (pliant.load(tmp_path / "model.onnx", shapes=shapes, **options) for shapes in ({}, {"x": ["n"]}))
    assert late.metadata == {"labels": "a b"}
    assert late.exports == ranked.exports and "outer" in late.exports


def test_the_bytes_of_a_model_are_pointed_to_a_session(write_model):
    with pytest.raises(pliant.UsageError, match=r"found bytes; pliant\.InferenceSession takes"):
        pliant.load(write_model(NEGATE).read_bytes())


@pytest.mark.parametrize("unranked", [[], ["a", "b", "y"]])
@pytest.mark.parametrize(("location", "refusal"), [("gone.bin", "is missing"), ("../w.bin", "within the model's")])
def test_bad_external_data_is_refused_only_if_it_is_read(write_model, unranked, location, refusal):
    path = write_model(SUBTRACT, unranked=unranked)
    model = onnx.load(path)
    weight = onnx.TensorProto(data_type=onnx.TensorProto.FLOAT, dims=[3], data_location=onnx.TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value=location)
    constant = onnx.helper.make_node("Constant", [], ["w"], value=weight)
    model.functions.append(onnx.helper.make_function("own", "weight", [], ["w"], [constant], model.opset_import))
    model.opset_import.add(domain="own", version=1)
    feed = {"a": ramp(2, 3), "b": ramp(2, 3)}
    runs = [lambda: pliant.load(path).run(feed), lambda: pliant.InferenceSession(path).run(None, feed)]
    path.write_bytes(model.SerializeToString())
    assert not any(run()[0].any() for run in runs)

    model.graph.node.insert(0, onnx.helper.make_node("weight", [], ["w"], domain="own"))
    model.graph.node[1].input[1] = "w"
    path.write_bytes(model.SerializeToString())
    for run in runs:
        with pytest.raises(pliant.Error, match=refusal):
            run()
