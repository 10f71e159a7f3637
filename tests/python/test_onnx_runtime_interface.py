"""The rest of pliant.onnxruntime. A test that takes `ort` runs on ONNX Runtime too, to confirm what it expects."""

import copy
import gc
import importlib
import json
import pickle
import queue
import threading

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from example_models import COUNT, DENSE, DENSE_WEIGHTS, NUMPY_TYPES, ramp
from numpy.testing import assert_allclose, assert_array_equal

import pliant

SIGNS = "(float[n, 2] x) => (float[n, 2] negated, float[n, 2] size) { [minus] negated = Neg(x) size = Abs(x) }"
CONTAINERS = """(float[n, 2] x) => (seq(float[]) twice, optional(float[]) nothing) {
    twice = SequenceConstruct(x, x)
    nothing = Optional<type = float[2]>()
}"""
PICK = "(float[n] x, int64[m] i) => (float[m] y) { y = Gather(x, i) }"
X = ramp(3, 2) - 2


@pytest.fixture(params=[pliant.onnxruntime, onnxruntime], ids=["pliant", "onnxruntime"])
def ort(request):
    request.param.set_default_logger_severity(4)
    return request.param


@pytest.fixture
def capi(ort):
    return importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")


@pytest.fixture
def session(ort, write_model):
    return ort.InferenceSession(write_model(SIGNS))


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
def test_a_value_is_described_alike(dtype):
    def description(module, array):
        value = module.OrtValue.ortvalue_from_numpy(array)
        methods = "shape data_type element_type device_name data_ptr tensor_size_in_bytes has_value is_tensor"
        return [getattr(value, name)() for name in [*methods.split(), "is_tensor_sequence", "is_sparse_tensor"]]

    for array in (np.ones((2, 3), dtype), np.ones((), dtype)):
        assert description(pliant.onnxruntime, array) == description(onnxruntime, array)


def test_a_value_shares_the_memory_of_a_contiguous_array(ort):
    array = X.copy()
    value, transposed = (ort.OrtValue.ortvalue_from_numpy(each) for each in (array, array.T))
    value.update_inplace(ramp(6))
    assert_array_equal(array, ramp(3, 2))
    assert_array_equal(transposed.numpy(), X.T, strict=True)
    assert np.shares_memory(np.from_dlpack(value), array)
    assert np.shares_memory(np.asarray(value), array)
    ort.OrtValue.from_dlpack(array.__dlpack__()).update_inplace(transposed.numpy())
    assert_array_equal(array.ravel(), X.T.ravel())
    with pytest.raises(RuntimeError):
        value.update_inplace(ramp(5))


@pytest.mark.parametrize(
    "make",
    [
        lambda value: value.ortvalue_from_numpy(np.array(["text"])),
        lambda value: value.ortvalue_from_numpy([1.0]),
        lambda value: value.ortvalue_from_numpy(X, "cuda"),
        lambda value: value.ortvalue_from_shape_and_type([-2], np.float32),
        lambda value: value.ortvalue_from_shape_and_type([2], onnx.TensorProto.STRING),
        lambda value: value.ortvalue_from_numpy_with_onnx_type(X, onnx.TensorProto.BFLOAT16),
    ],
)
def test_a_value_that_cannot_be_is_refused(ort, make):
    with pytest.raises(RuntimeError):
        make(ort.OrtValue)


def test_bits_stand_for_a_type_that_numpy_lacks(ort, write_model):
    session = ort.InferenceSession(write_model("(bfloat16[n] x) => (float[n] y) { y = Cast<to = 1>(x) }"))
    bits = np.array([1.5, -3], ml_dtypes.bfloat16).view(np.uint16)
    value = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    assert value.data_type() == "tensor(bfloat16)"
    assert session.run(None, {"x": value})[0].tolist() == [1.5, -3]


def test_values_pass_from_run_to_run(ort, session, write_model):
    size, negated = session.run_with_ort_values(["size", "negated"], {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert_array_equal(size.numpy(), abs(X))
    assert_array_equal(session.run(None, {"x": negated})[0], X)

    twice, nothing = ort.InferenceSession(write_model(CONTAINERS)).run_with_ort_values(None, {"x": size})
    assert (twice.data_type(), twice.is_tensor(), twice.is_tensor_sequence()) == ("seq(tensor(float))", False, True)
    assert not nothing.has_value()
    with pytest.raises(RuntimeError):
        twice.numpy()
    join = ort.InferenceSession(write_model("(seq(float[]) s) => (float[] y) { y = ConcatFromSequence<axis = 0>(s) }"))
    assert_array_equal(join.run_with_ort_values(None, {"s": twice})[0].numpy(), np.concatenate([abs(X)] * 2))


@pytest.mark.parametrize("element_type", [np.float32, onnx.TensorProto.FLOAT])
def test_a_binding_reads_and_writes_the_callers_memory(ort, session, element_type):
    x, negated, binding = X.copy(), np.zeros_like(X), session.io_binding()
    size = ort.OrtValue.ortvalue_from_shape_and_type(X.shape, element_type)
    binding.bind_input("x", "cpu", 0, element_type, x.shape, x.ctypes.data)
    binding.bind_ortvalue_output("size", size)
    binding.bind_output("negated", "cpu", 0, element_type, negated.shape, negated.ctypes.data)
    for _ in range(2):
        x *= 3
        session.run_with_iobinding(binding)
        assert_array_equal([negated, size.numpy()], [-x, abs(x)])
    assert [value.data_ptr() for value in binding.get_outputs()] == [size.data_ptr(), negated.ctypes.data]


def test_a_binding_allocates_an_output_once(session):
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("negated")
    session.run_with_iobinding(binding)
    (first,) = binding.get_outputs()
    binding.bind_cpu_input("x", X * 2)
    session.run_with_iobinding(binding)
    assert_array_equal(first.numpy(), -X * 2)

    binding.bind_input("x", "cpu", 0, np.float32, [0, 2], 0)
    binding.bind_output("negated")
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].shape == (0, 2)
    assert_array_equal(first.numpy(), -X * 2)


def test_an_output_may_be_bound_to_the_memory_of_an_input(ort, write_model):
    session = ort.InferenceSession(write_model("(float[n, 2] x) => (float[n, 2] y) { y = Add(x, x) }"))
    state, binding = ort.OrtValue.ortvalue_from_numpy(X.copy()), ort.IOBinding(session)
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert_array_equal(state.numpy(), X * 8)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda binding, value: binding.clear_binding_inputs(),
        lambda binding, value: binding.clear_binding_outputs(),
        lambda binding, value: binding.bind_output("absent"),
        lambda binding, value: binding.bind_cpu_input("absent", X),
        lambda binding, value: binding.bind_cpu_input("x", X.ravel()),
        lambda binding, value: binding.bind_ortvalue_output("size", value([4, 2], np.float32)),
        lambda binding, value: binding.bind_ortvalue_output("size", value([6], np.float32)),
        lambda binding, value: binding.bind_ortvalue_output("size", value([3, 2], np.float64)),
    ],
)
def test_a_wrong_binding_fails(ort, session, spoil):
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("negated")
    with pytest.raises(RuntimeError):
        spoil(binding, ort.OrtValue.ortvalue_from_shape_and_type)
        session.run_with_iobinding(binding)
    assert_array_equal(session.run(None, {"x": X})[0], -X)


def test_a_binding_serves_only_its_session(ort, session, write_model):
    with pytest.raises(ValueError, match="session"):
        ort.InferenceSession(write_model(SIGNS)).run_with_iobinding(session.io_binding())


def test_memory_that_cannot_be_written_is_refused(write_model):
    binding = pliant.InferenceSession(write_model(SIGNS)).io_binding()
    with pytest.raises(pliant.UsageError, match="address of 24 bytes, found 0"):
        binding.bind_output("size", "cpu", 0, np.float32, [3, 2], 0)
    with pytest.raises(pliant.UsageError, match="read-only"):
        binding.bind_ortvalue_output("size", pliant.OrtValue.ortvalue_from_numpy(np.frombuffer(bytes(24), "f")))
    with pytest.raises(pliant.UnsupportedError, match="packs them"):
        binding.bind_input("x", "cpu", 0, onnx.TensorProto.INT4, [3, 2], X.ctypes.data)


def test_an_asynchronous_run_reports_from_another_thread(ort, write_model):
    options, reports = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2  # ONNX Runtime takes one of these.
    session = ort.InferenceSession(write_model(SIGNS), options)

    def report(*arguments):
        reports.put((*arguments, threading.get_ident()))

    session.run_async(["size"], {"x": X}, report, "mine")
    outputs, data, message, thread = reports.get(timeout=60)
    assert_array_equal(outputs, [abs(X)])
    assert (data, message) == ("mine", "")
    assert thread != threading.get_ident()

    flat = X.ravel()
    session.run_async(None, {"x": flat}, report, None)
    outputs, _, message, _ = reports.get(timeout=60)
    assert (outputs, "rank" in message) == ([], True)
    with pytest.raises(ValueError, match="missing"):
        session.run_async(None, {}, report, None)


def test_terminate_stops_an_asynchronous_run(write_model):
    session, options, messages = pliant.InferenceSession(write_model(COUNT)), pliant.RunOptions(), queue.Queue()
    session.run_async(None, {"trips": np.array(10**12), "x": ramp(1)}, lambda *a: messages.put(a[2]), None, options)
    options.terminate = True
    assert "cancelled" in messages.get(timeout=60)


@pytest.mark.parametrize(
    ("names", "feed", "kind"),
    [
        (None, {"x": ramp(2)}, "ValueError"),
        (None, {"x": ramp(2), "i": [0], "z": ramp(1)}, "InvalidArgument"),
        (None, {"x": np.ones(2), "i": [0]}, "InvalidArgument"),
        (None, {"x": ramp(2), "i": [9]}, "InvalidArgument"),
        (["z"], {"x": ramp(2), "i": [0]}, "InvalidArgument"),
    ],
)
def test_a_bad_run_raises_the_same_class(ort, capi, write_model, names, feed, kind):
    with pytest.raises(getattr(capi, kind, ValueError)):
        ort.InferenceSession(write_model(PICK)).run(names, feed)


def test_other_failures_raise_the_same_class(ort, capi, session, write_model):
    options = ort.RunOptions()
    options.terminate = True
    add = ort.InferenceSession(write_model("(float[n] a, float[m] b) => (float[] y) { y = Add(a, b) }"))
    for kind, action in [
        (capi.Fail, lambda: session.run(None, {"x": X}, options)),
        (capi.Fail, lambda: add.run(None, {"a": ramp(2), "b": ramp(3)})),
        (capi.NoSuchFile, lambda: ort.InferenceSession("absent.onnx")),
        (capi.InvalidProtobuf, lambda: ort.InferenceSession(b"junk")),
        (capi.InvalidGraph, lambda: ort.InferenceSession(write_model("(float x) => (float y) { y = Absent(x) }"))),
        (capi.InvalidGraph, lambda: ort.InferenceSession(write_model("(float x) => (float y) { y = Add(x) }"))),
        (TypeError, lambda: ort.InferenceSession(3)),
        (RuntimeError, lambda: options.get_run_config_entry("absent")),
    ]:
        with pytest.raises(kind):
            action()


def test_a_failure_keeps_both_classes_through_a_pickle():
    with pytest.raises(pliant.FileError) as caught:
        pliant.InferenceSession("absent.onnx")
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, pliant.FileError)
    assert isinstance(error, pliant.onnxruntime.capi.onnxruntime_pybind11_state.NoSuchFile)
    assert str(error) == str(caught.value)


def test_every_exception_and_choice_is_there():
    ours, theirs = (module.capi.onnxruntime_pybind11_state for module in (pliant.onnxruntime, onnxruntime))
    for name, kind in vars(theirs).items():
        if isinstance(kind, type) and issubclass(kind, Exception):
            assert issubclass(getattr(ours, name), Exception)
        elif hasattr(kind, "__members__") and hasattr(ours, name):
            assert getattr(ours, name).__members__ == {key: int(value) for key, value in kind.__members__.items()}


def test_changing_a_reported_shape_leaves_the_session_alone(session):
    session.get_inputs()[0].shape[0] = 1
    assert str(session.get_inputs()[0]) == "NodeArg(name='x', type='tensor(float)', shape=['n', 2])"


def test_a_profile_has_each_run_and_its_nodes(ort, write_model, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "times")
    session = ort.InferenceSession(write_model('(float[n, 2] x) => (float[n, 2] y) { ["a/b"] y = Exp(x) }'), options)
    for _ in range(2):
        assert_allclose(session.run(None, {"x": X})[0], np.exp(X), rtol=1e-6)
    name = session.end_profiling()
    (path,) = tmp_path.glob("times_*")
    assert (name, session.end_profiling()) == (str(path), "")

    events = json.loads(path.read_text())
    runs = [event for event in events if event["name"] == "model_run"]
    nodes = [event for event in events if event["cat"] == "Node"]
    assert [(node["name"], node["args"]["op_name"]) for node in nodes] == [("a/b_kernel_time", "Exp")] * 2
    for run, node in zip(runs, nodes, strict=True):
        assert run["ts"] <= node["ts"] <= run["ts"] + run["dur"] + 1


def test_a_profile_that_is_not_ended_is_written_with_the_sessions_end(write_model, tmp_path):
    options = pliant.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "times"))
    session = pliant.InferenceSession(write_model(SIGNS), options)
    for each in (session, copy.deepcopy(session)):
        each.run(None, {"x": X})
    del session
    gc.collect()
    (path,) = tmp_path.glob("times_*")
    assert [event["name"] for event in json.loads(path.read_text())].count("model_run") == 1


def test_external_data_may_come_from_memory(ort, write_model, tmp_path):
    path = write_model(DENSE, w=DENSE_WEIGHTS)
    expected = onnxruntime.InferenceSession(path).run(None, {"x": ramp(2, 8) / 16})
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=0)
    weights, options = (tmp_path / "weights").read_bytes(), ort.SessionOptions()
    options.add_external_initializers_from_files_in_memory(["weights"], [weights], [len(weights)])
    assert_allclose(
        ort.InferenceSession(path.read_bytes(), options).run(None, {"x": ramp(2, 8) / 16}), expected, atol=1e-5
    )


def test_an_optimized_model_is_written(ort, write_model, tmp_path):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    path = write_model("(float[n, 2] x) => (float[n, 2] y) <float c = {2}> { d = Neg(c) y = Mul(x, d) }")
    session = ort.InferenceSession(path, options)
    assert [node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node] == ["Mul"]
    assert_array_equal(session.run(None, {"x": X})[0], X * -2)


def test_a_model_in_the_ort_format_is_named(write_model, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    onnxruntime.InferenceSession(write_model(SIGNS), options)
    with pytest.raises(pliant.FileError, match="found the ORT format"):
        pliant.InferenceSession(tmp_path / "model.ort")


@pytest.mark.parametrize("name", ["SparseTensor", "LoraAdapter", "ModelCompiler"])
def test_a_class_that_pliant_lacks_can_be_named_but_not_made(name):
    for module in (onnxruntime, pliant.onnxruntime):
        assert isinstance(X, getattr(module, name) | np.ndarray)
    with pytest.raises(pliant.UnsupportedError):
        getattr(pliant.onnxruntime, name)()
