"""pliant.InferenceSession, beside the one that it stands in for."""

import gc
import os
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from example_models import COUNT, DENSE, DENSE_WEIGHTS, NEGATE, NUMPY_TYPES, PASS_CONTAINERS, ramp
from numpy.testing import assert_allclose, assert_array_equal

import pliant

JOIN = """(float[n, k] a, float[n, k] b) => (float[n, k] negated, float[?] joined) <int64[1] flat = {-1}> {
    negated = Neg(a)
    first = Reshape(a, flat)
    second = Reshape(b, flat)
    joined = Concat<axis = 0>(first, second)
}"""
SCALE = "(float[n, 3] x, float[1] w) => (float[n, 3] y) <float[1] w = {2}> { y = Mul(x, w) }"
METADATA = "custom_metadata_map description domain graph_description graph_name producer_name version".split()  # noqa: SIM905


def both(source, configure=lambda options: None):
    sessions = []
    for module in (pliant, onnxruntime):
        options = module.SessionOptions()
        options.log_severity_level = 4
        configure(options)
        sessions.append(module.InferenceSession(source, options, providers=["CPUExecutionProvider"]))
    return sessions


def signature(session):
    lists = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[(port.name, port.type, port.shape) for port in ports] for ports in lists]


def assert_same_results(sessions, names, feed):
    found, expected = (session.run(names, feed) for session in sessions)
    assert type(found) is type(expected)
    for ours, theirs in zip(found, expected, strict=True):
        assert type(ours) is type(theirs)
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "graph",
    [
        JOIN,
        SCALE,
        COUNT,
        PASS_CONTAINERS,
        "(float[-1, 2] x) => (float[-1, 2] y) { y = Neg(x) }",
        "(float[] x) => (float[] y) { y = Neg(x) }",
        "(float[] x) => (float[rows, 2] y) { y = Neg(x) }",
        "(float[n, 3] x) => (float[rows, 3] a, float[?, ?] b, float[] c, float[n, k] d) {"
        " a = Neg(x) b = Abs(x) c = Exp(x) d = Relu(x) }",
    ],
)
def test_inputs_and_outputs_are_described_alike(write_model, graph):
    ours, theirs = both(write_model(graph))
    assert signature(ours) == signature(theirs)


@pytest.mark.parametrize("fixed", [{}, {"None": np.int64(1)}, {b"-1": np.array(4), "?": 2}])
def test_names_that_stand_for_any_size_are_reported_and_fixed_as_written(write_identity, fixed):
    def configure(options):
        for name, size in fixed.items():
            options.add_free_dimension_override_by_name(name, size)

    model = onnx.load(write_identity(np.dtype("f4"), ["None", "?", "?", "-1"]))
    model.opset_import[0].version, model.ir_version = 21, 10
    sessions = both(model.SerializeToString(), configure)
    assert signature(sessions[0]) == signature(sessions[1])
    assert_same_results(sessions, None, {"x": ramp(1, 2, 2 if "?" in fixed else 3, 4)})


def test_element_types_are_named_alike(write_identity):
    narrow = ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2FNUZ", "STRING"]
    for dtype in NUMPY_TYPES + [onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, n)) for n in narrow]:
        model = onnx.load(write_identity(dtype, ["n"]))
        model.opset_import[0].version, model.ir_version = 21, 10
        ours, theirs = both(model.SerializeToString())
        assert signature(ours) == signature(theirs)


def test_an_output_needs_no_declared_type(write_model):
    model = onnx.load(write_model("(float[n] x) => (float[n] y) { y = IsNaN(x) }"))
    model.graph.output[0].ClearField("type")
    ours, theirs = both(model.SerializeToString())
    assert signature(ours) == signature(theirs)


@pytest.mark.parametrize("is_described", [False, True])
def test_metadata_is_alike(write_model, is_described):
    model = onnx.load(write_model(NEGATE))
    if is_described:
        model.producer_name, model.domain, model.doc_string, model.model_version = "a tool", "org.example", "Negates", 0
        model.graph.doc_string = "One node"
        onnx.helper.set_model_props(model, {"character": "a\n字\n", "empty": ""})
    ours, theirs = (session.get_modelmeta() for session in both(model.SerializeToString()))
    assert [getattr(ours, name) for name in METADATA] == [getattr(theirs, name) for name in METADATA]


@pytest.mark.parametrize("names", [None, [], ["joined"], [b"joined"], ("joined", "negated", "joined")])
def test_outputs_are_chosen_by_name(write_model, names):
    assert_same_results(both(str(write_model(JOIN))), names, {"a": ramp(2, 3), "b": ramp(2, 3) + 7})


@pytest.mark.parametrize(
    "feed",
    [
        {"x": [[1, 2, 3]]},
        {"x": [np.arange(3.0)]},
        {"x": ramp(3, 2).T},
        {"x": ramp(0, 3)},
        {"x": ramp(2, 3), "w": np.float32([5])},
        {"x": ramp(2, 3), "unused": None},
    ],
)
def test_feeds_are_taken_alike(write_model, feed):
    sessions = both(write_model(SCALE))
    for each in (feed, {"x": ramp(1, 3)}, feed):
        assert_same_results(sessions, None, each)


def test_sequences_optionals_and_strings(write_model):
    assert_same_results(both(write_model(PASS_CONTAINERS)), None, {"items": [ramp(2), ramp(2) + 1]})
    strings = write_model("(string[n] x) => (string[n] y) { y = Identity(x) }")
    for texts in (["one", "二"], [], [1, 2.5], np.array(["a", None], object)):
        assert_same_results(both(strings), None, {"x": texts})


def test_the_items_of_a_sequence_may_have_any_shape(write_model):
    graph = "(seq(float[2]) x) => (float[] y) <int64 last = {-1}> { item = SequenceAt(x, last) y = Neg(item) }"
    sessions = both(write_model(graph))
    for items in ([ramp(2)], [ramp(2), ramp(3)], [ramp(5)], [ramp(2, 3)], [ramp(2), ramp(1, 2)], [ramp(2)]):
        assert_same_results(sessions, None, {"x": items})


@pytest.mark.parametrize(
    "graph",
    [
        "(optional(float) x) => (float[] y) { y = OptionalGetElement(x) }",
        "(float x) => (float[] y) <float x = {2}> { y = Neg(x) }",
    ],
)
def test_a_scalar_that_may_be_left_out_takes_any_rank_too(write_model, graph):
    sessions = both(write_model(graph))
    for x in (ramp(2, 3), ramp()):
        assert_same_results(sessions, None, {"x": x})


def test_a_missing_input_of_no_declared_rank_is_named(write_model):
    with pytest.raises(pliant.InputError, match='"x" is missing'):
        pliant.InferenceSession(write_model(NEGATE, unranked=["x"])).run(None, {})


@pytest.mark.parametrize(
    ("names", "feed", "error", "message"),
    [
        (None, {}, pliant.InputError, '"x" is missing'),
        (None, {"x": ramp(1, 3), "z": ramp(1)}, pliant.InputError, 'no input named "z"'),
        (None, {"x": np.ones((1, 3))}, pliant.InputError, "float64"),
        (None, {"x": ramp(1, 4)}, pliant.InputError, "must have size 3, not 4"),
        (None, {"x": ramp(3)}, pliant.InputError, "rank must be 2, not 1"),
        (None, {"x": [[1, 2, 3], [4]]}, pliant.InputError, "expected lists of float32"),
        (None, 7, pliant.InputError, "expected a dict"),
        (["z"], {"x": ramp(1, 3)}, pliant.UsageError, r"among the outputs \['y'\], found \['z'\]"),
        ("y", {"x": ramp(1, 3)}, pliant.UsageError, "expected a list of names"),
        (1, {"x": ramp(1, 3)}, pliant.UsageError, "expected a list of names"),
        ([["y"]], {"x": ramp(1, 3)}, pliant.UsageError, "expected a list of names"),
    ],
)
def test_both_refuse_a_bad_run_and_go_on(write_model, names, feed, error, message):
    ours, theirs = both(write_model(SCALE))
    with pytest.raises(error, match=message):
        ours.run(names, feed)
    with pytest.raises(Exception):  # noqa: B017  (its errors have no base of their own)
        theirs.run(names, feed)
    assert_same_results((ours, theirs), None, {"x": ramp(1, 3)})


def test_sizes_of_one_name_may_differ(write_model):
    sessions = both(write_model(JOIN))
    for shape in [(2, 3), (5, 3), (1, 3), (2, 3), (2, 4), (7, 7), (5, 3), (2, 1), (2, 3)]:
        assert_same_results(sessions, None, {"a": ramp(2, 3), "b": ramp(*shape)})
    assert signature(sessions[0]) == signature(sessions[1])


@pytest.mark.parametrize(
    "graph",
    [
        "(float[n, 2] x) => (float[1, 2] y) <float[1, 2] t> { t = Abs(x) y = Neg(t) }",
        "(float[n, 2] x) => (float[n, 2] y) { y = Concat<axis = 0>(x, x) }",
        "(float[n, 2] x) => (float[n, 2] y) <int64 trips = {2}> { y = Loop(trips, , x) <body = twice"
        " (int64 i, bool go, float[1, 2] h) => (bool on, float[1, 2] g)"
        " { on = Identity(go) g = Concat<axis = 0>(h, h) }> }",
    ],
)
def test_the_declared_sizes_of_results_are_only_hints(write_model, graph):
    sessions = both(write_model(graph))
    for rows in (1, 5, 0):
        assert_same_results(sessions, None, {"x": ramp(rows, 2)})


def test_a_name_may_clash_within_an_input_with_a_default_and_in_a_broadcast(write_model):
    square = write_model("(float[n, n] x) => (float[n, n] y) { y = Transpose(x) }")
    assert_same_results(both(square), None, {"x": ramp(2, 5)})
    sessions = both(write_model("(float[n] x, float[n] w) => (float[n] y) <float[1] w = {2}> { y = Mul(x, w) }"))
    assert_same_results(sessions, None, {"x": ramp(4)})
    assert_same_results(sessions, None, {"x": ramp(1), "w": ramp(3)})
    with pytest.raises(pliant.RunError, match="Mul"):
        sessions[0].run(None, {"x": ramp(2), "w": ramp(3)})


@pytest.mark.parametrize("declared", ["float", "float[]"])
def test_a_scalar_or_unranked_input_takes_any_rank(write_model, declared):
    sessions = both(write_model(f"({declared} x) => (float[] y) {{ y = Neg(x) }}"))
    for rank in [1, 2, 1, 3, 0]:
        assert_same_results(sessions, None, {"x": ramp(*[2] * rank)})


def test_threads_that_clash_at_once_share_one_compilation(write_model, compiler_calls, monkeypatch):
    monkeypatch.setenv("PLIANT_CACHE_LIMIT", "0")
    sessions = both(write_model(JOIN))
    compiler_calls.clear()
    start = threading.Barrier(4)

    def run(rows):
        start.wait()
        assert_same_results(sessions, None, {"a": ramp(1, 3), "b": ramp(rows, 3)})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(2, 6)))
    assert len(compiler_calls) == 1


@pytest.mark.parametrize("fate", ["removed", "replaced", "written over", "left behind"])
def test_compiling_again_reads_the_model_that_was_loaded(write_model, tmp_path, monkeypatch, fate):
    monkeypatch.chdir(tmp_path)
    path = write_model(JOIN)
    sessions = both(path.name)
    if fate == "removed":
        path.unlink()
    elif fate == "replaced":
        write_model(NEGATE, "other.onnx").replace(path)
    elif fate == "written over":
        write_model(NEGATE)
    else:
        monkeypatch.chdir("/")
    assert_same_results(sessions, None, {"a": ramp(1, 3), "b": ramp(2, 3)})


def test_external_data_is_found_beside_the_model(write_model):
    path = write_model(DENSE, w=DENSE_WEIGHTS)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=0)
    ours, theirs = (session.run(None, {"x": ramp(2, 8) / 16}) for session in both(path))
    assert_allclose(ours, theirs, atol=1e-5)
    with pytest.raises(pliant.FileError, match="the model's bytes: .*external data is missing"):  # noqa: RUF043
        pliant.InferenceSession(path.read_bytes())


def test_a_session_leaves_no_file_open(write_model):
    path = write_model(NEGATE)
    gc.collect()
    before = os.listdir("/proc/self/fd")
    for source in (path, path.read_bytes()):
        pliant.InferenceSession(source)
    assert os.listdir("/proc/self/fd") == before


def test_an_executable_stands_in_too(write_model, tmp_path):
    model = onnx.load(write_model(SCALE))
    onnx.helper.set_model_props(model, {"labels": "a b"})
    onnx.save(model, tmp_path / "model.onnx")
    executable = tmp_path / "model.pliant"
    pliant.load(tmp_path / "model.onnx").save(executable)
    _, theirs = both(model.SerializeToString())
    for source in (executable, executable.read_bytes()):
        ours = pliant.InferenceSession(source)
        assert signature(ours) == signature(theirs)
        assert ours.get_modelmeta().custom_metadata_map == theirs.get_modelmeta().custom_metadata_map
        assert_same_results((ours, theirs), ["y"], {"x": [[1, 2, 3]]})


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["absent.onnx"], pliant.FileError, "cannot read absent.onnx: No such file"),
        (["."], pliant.FileError, "it is a folder"),
        ([b"junk"], pliant.FileError, "^the model's bytes: this is not an ONNX model"),
        ([b""], pliant.FileError, "^the model's bytes: the file is empty"),
        ([3], pliant.UsageError, "path or its bytes, found int"),
        (["model.onnx", onnxruntime.SessionOptions()], pliant.UsageError, "expected a pliant.SessionOptions"),
        (["model.onnx", None, 3], pliant.UsageError, "expected a list of providers"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        pliant.InferenceSession(*arguments)


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enumerations_are_alike(name):
    ours, theirs = ({k: int(v) for k, v in getattr(m, name).__members__.items()} for m in (pliant, onnxruntime))
    assert ours == theirs


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_fields_and_defaults(name):
    ours, theirs = getattr(pliant, name)(), getattr(onnxruntime, name)()
    fields = {key: getattr(theirs, key) for key in dir(theirs) if key[0] != "_" and not callable(getattr(theirs, key))}
    assert {key: getattr(ours, key) for key in fields} == {k: getattr(v, "value", v) for k, v in fields.items()}
    with pytest.raises(AttributeError):
        ours.misspelt = 1


@pytest.mark.parametrize("module", [pliant, onnxruntime])
def test_options_and_descriptions_serve_as_keys(write_model, module):
    session = module.InferenceSession(write_model(NEGATE))
    options = [module.SessionOptions(), module.SessionOptions(), module.RunOptions()]
    assert len({*options, *session.get_inputs(), *session.get_outputs(), session.get_modelmeta()}) == 6
    assert len(weakref.WeakSet(options)) == 3
    assert str(module.ExecutionMode.ORT_PARALLEL) == "ExecutionMode.ORT_PARALLEL"


@pytest.mark.parametrize("form", [str, lambda name: {name}, lambda name: iter([name]), lambda name: np.array([name])])
def test_providers_may_be_one_name_or_any_collection(write_model, form):
    with warnings.catch_warnings(action="error"):
        session = pliant.InferenceSession(write_model(NEGATE), providers=form("CPUExecutionProvider"))
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session.set_providers(form("CUDAExecutionProvider"))


def test_tuning_is_accepted_and_a_fixed_size_is_honoured(write_model):
    def configure(options):
        options.inter_op_num_threads = 2
        options.enable_cpu_mem_arena = False
        options.graph_optimization_level = type(options.graph_optimization_level).ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.set_denormal_as_zero", "0")
        options.add_free_dimension_override_by_name("n", 4)

    ours, theirs = both(write_model(SCALE), configure)
    assert signature(ours) == signature(theirs)
    assert ours.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert_same_results((ours, theirs), None, {"x": ramp(4, 3)})
    with pytest.raises(pliant.InputError, match="must have size 4, not 2"):
        ours.run(None, {"x": ramp(2, 3)})


def test_the_thread_count_is_honoured(write_model, monkeypatch):
    counts, session = [], pliant._runtime.Session
    monkeypatch.setattr(pliant._runtime, "Session", lambda *given: counts.append(given[1].threads) or session(*given))
    for count in (3, 0, -1):
        pliant.InferenceSession(write_model(NEGATE), pliant.SessionOptions(intra_op_num_threads=count))
    assert counts == [3, None, None]


@pytest.mark.parametrize(
    ("configure", "message"),
    [
        (lambda options: options.add_session_config_entry("session.set_denormal_as_zero", "1"), 'found "1"'),
        (lambda options: options.add_initializer("w", ramp(1)), 'initializer "w"'),
        (lambda options: options.add_external_initializers(["w"], [ramp(1)]), "external data"),
        (lambda options: options.add_free_dimension_override_by_denotation("DATA_BATCH", 1), "denotations"),
        (lambda options: options.register_custom_ops_library("ops.so"), "ops.so"),
        (lambda options: pliant.set_seed(1), "seed"),
    ],
)
def test_what_would_not_be_honoured_is_refused(write_model, configure, message):
    with pytest.raises(pliant.UnsupportedError, match=message):
        both(write_model(SCALE), configure)


@pytest.mark.parametrize("module", [pliant, onnxruntime])
def test_another_provider_warns_and_the_cpu_runs(write_model, module):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = module.InferenceSession(write_model(NEGATE), providers=[("CUDAExecutionProvider", {"device_id": 0})])
    with warnings.catch_warnings(action="error"):
        session.set_providers([("CPUExecutionProvider", {})])
    assert session.get_providers() == ["CPUExecutionProvider"] == module.get_available_providers()[-1:]
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert module.get_device() == "CPU"


@pytest.mark.parametrize(("module", "error"), [(pliant, pliant.CancelledError), (onnxruntime, Exception)])
def test_terminate_stops_runs_until_it_is_cleared(write_model, module, error):
    session, options = module.InferenceSession(write_model(COUNT)), module.RunOptions()
    options.log_severity_level = 4
    options.terminate = True
    with pytest.raises(error, match=r"cancelled|terminate"):
        session.run(None, {"trips": np.array(3), "x": ramp(1)}, options)
    options.terminate = False
    assert session.run(None, {"trips": np.array(3), "x": ramp(1)}, options) == [3]


@pytest.mark.parametrize(("module", "error"), [(pliant, pliant.CancelledError), (onnxruntime, Exception)])
def test_terminate_stops_a_run_in_progress(write_model, module, error):
    session, options = module.InferenceSession(write_model(COUNT)), module.RunOptions()
    options.log_severity_level = 4
    threading.Timer(0.1, setattr, [options, "terminate", True]).start()
    with pytest.raises(error, match=r"cancelled|terminate"):
        session.run(None, {"trips": np.array(10**10), "x": ramp(1)}, options)


def test_the_other_runtimes_run_options_are_refused(write_model):
    with pytest.raises(pliant.UsageError, match=r"expected a pliant\.RunOptions"):
        pliant.InferenceSession(write_model(SCALE)).run(None, {"x": ramp(1, 3)}, onnxruntime.RunOptions())


def test_a_dlpack_tensor_may_clash_too(write_model):
    class Tensor:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    ours, theirs = both(write_model(JOIN))
    feed = {"a": ramp(1, 3), "b": ramp(2, 3)}
    found = ours.run(["joined"], {name: Tensor(array) for name, array in feed.items()})
    assert_array_equal(found, theirs.run(["joined"], feed))
