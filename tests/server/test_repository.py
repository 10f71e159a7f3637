"""A folder of models in Triton's layout."""

import shutil
import signal

import numpy as np
import pytest
from harness import floats
from served_models import GRAPHS, GRPC, as_dict, infer, inputs_for
from server_process import triton_inputs
from tritonclient.utils import InferenceServerException

SCALE = "(float[n] x) => (float[n] y) { y = Mul(x, scale) }"
CLASSIFY = """(float[batch, n] x, float[batch] bias) => (scores, same, other) <int64[1] one = {1}> {
    column = Unsqueeze(bias, one)
    scores = Add(x, column)
    same = Identity(bias)
    other = Neg(x)
}"""
CLASSIFY_CONFIG = """
name: "classify"  # As Triton's manual writes it.
platform: "onnxruntime_onnx"
max_batch_size: 2
input [
  { name: "x" data_type: TYPE_FP32 dims: [ 3 ] },
  { name: "bias" data_type: TYPE_FP32 dims: [ 1 ] reshape: { shape: [ ] } }
]
output [
  { name: "scores" data_type: TYPE_FP32 dims: [ 3 ] label_filename: "labels.txt" },
  { name: "same" data_type: TYPE_FP32 dims: [ 1 ] reshape { } }
]
instance_group [ { count: 2 kind: KIND_CPU } ]
dynamic_batching { preferred_batch_size: [ 2 ] max_queue_delay_microseconds: 100 priority_levels: 2 }
optimization { execution_accelerators { cpu_execution_accelerator [ { name: "openvino" } ] } }
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "models"


@pytest.fixture
def add(write_model, folder):
    """Adds versions of a model. By default, each multiplies by its number."""

    def write(name, *versions, graph=SCALE, config=None, file="model.onnx", **options):
        for version in versions:
            scale = {"scale": np.float32(version)} if graph is SCALE else {}
            write_model(graph, f"models/{name}/{version}/{file}", **scale, **options)
        if config is not None:
            (folder / name / "config.pbtxt").write_bytes(config.encode())

    return write


def index_of(protocol, client):
    index = as_dict(protocol, client.get_model_repository_index)
    entries = index if isinstance(index, list) else index.get("models", [])
    return [(entry["name"], entry.get("version", ""), entry["state"]) for entry in entries]


def test_the_policy_chooses_the_versions(serve, add, folder, protocol):
    add("newest", 2, 10)
    add("two", 1, 2, 3, config="version_policy { latest { num_versions: 2 } }")
    add("all", 1, 2, config='\r\nversion_policy: { all: {} }\r\ndefault_model_filename: "a.onnx"', file="a.onnx")
    add("chosen", 1, 2, config="version_policy { specific { versions: [1] } }", file="model.onnx/model.onnx")
    for stray in (".git", "newest/011", "newest/notes"):
        (folder / stray).mkdir()
    client = serve(folder, "negate", *GRPC).client_of(protocol)
    served = {"all": [1, 2], "chosen": [1], "negate": [1], "newest": [10], "two": [2, 3]}
    assert index_of(protocol, client) == [(name, str(v), "READY") for name in served for v in served[name]]
    del served["negate"]
    for name, versions in served.items():
        assert as_dict(protocol, client.get_model_metadata, name)["versions"] == [*map(str, versions)]
        for asked, version in [("", versions[-1]), *((str(version), version) for version in versions)]:
            result = client.infer(name, inputs_for(protocol, 1), model_version=asked)
            assert (result.as_numpy("y"), as_dict(protocol, result.get_response)["model_version"]) == (
                version,
                str(version),
            )
    with pytest.raises(InferenceServerException, match='no version "1"; these are served: 2, 3'):
        client.infer("two", inputs_for(protocol, 1), model_version="1")


def test_the_configuration_is_honoured(serve, add, folder, protocol, capfd):
    add("classify", 1, graph=CLASSIFY, config=CLASSIFY_CONFIG)
    (folder / "classify/labels.txt").write_bytes("ant\r\nbé e\r\n".encode())
    client = serve(folder, *GRPC).client_of(protocol)
    named = "instance_group, preferred_batch_size, max_queue_delay_microseconds, optimization"
    assert f"have no effect here: {named}\n" in capfd.readouterr().err

    metadata = as_dict(protocol, client.get_model_metadata, "classify")
    shapes = {port["name"]: [*map(int, port["shape"])] for port in metadata["inputs"] + metadata["outputs"]}
    assert shapes == {"x": [-1, 3], "bias": [-1, 1], "scores": [-1, 3], "same": [-1, 1]}
    config = as_dict(protocol, client.get_model_config, "classify")
    config = config.get("config", config)
    assert (config["max_batch_size"], config["platform"]) == (2, "onnxruntime_onnx")
    assert (config["output"][0]["label_filename"], "instance_group" in config) == ("labels.txt", False)

    def ask(x, bias, **options):
        return client.infer("classify", triton_inputs({"x": x, "bias": bias}, protocol=protocol), **options)

    x, bias = floats([1, 3, 2], [5, 4, 6]), floats([10], [20])
    result = ask(x, bias)
    assert (result.as_numpy("scores") == x + bias).all() and result.as_numpy("same").tolist() == [[10], [20]]
    assert result.as_numpy("other") is None
    best = ask(x, bias, outputs=[protocol.InferRequestedOutput("scores", class_count=2)]).as_numpy("scores")
    assert best.tolist() == [["13:1:bé e".encode(), b"12:2"], [b"26:2", b"25:0:ant"]]
    with pytest.raises(InferenceServerException, match=r"at most 2 \(max_batch_size\), found 4"):
        ask(np.tile(x, (2, 1)), np.tile(bias, (2, 1)))
    with pytest.raises(InferenceServerException, match=r'"x": expected the shape \[-1, 3\].*found \[2, 2\]'):
        ask(x[:, :2], bias)


def test_the_configuration_gives_state_ranks_and_an_idle_time(serve, add, folder):
    config = """
    input { name: "x" data_type: TYPE_FP32 dims: -1 }
    sequence_batching {
      max_sequence_idle_microseconds: 1000000
      state [{
        input_name: "before" output_name: "after" data_type: TYPE_FP32 dims: [-1]
        initial_state: { name: "two" data_type: TYPE_FP32 dims: [2] zero_data: true }
      }]
    }"""
    add("history", 1, graph=GRAPHS["history"], config=config, unranked=["x"])
    server = serve(folder)
    assert infer(server, "history", 1, sequence_id=1, sequence_start=True) == (200, [0, 0, -1])
    assert infer(server, "history", 2, 3, sequence_id=1) == (200, [0, 0, -1, -2, -3])
    server.await_metric("pliant_streams_expired_total", 1)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("max_batch_size: many", "line 1: Expected integer"),
        ('\n\ninput [ { name: "x" ', "line 3"),
        ("ensemble_scheduling { step [ {} ] } max_bach_size: 1", "not supported: ensemble_scheduling, max_bach_size"),
        ("sequence_batching { control_input [ { control [ {} ] } ] }", "not supported: control_input"),
        ('backend: "python" model_transaction_policy { decoupled: true }', 'backend: "python", decoupled'),
        ('name: "other"', 'expected the folder\'s, "a", found "other"'),
        ('input { name: "z" }', 'no input named "z"'),
        ('input { name: "x" data_type: TYPE_INT32 }', "expected the model's TYPE_FP32, found TYPE_INT32"),
        ('input { name: "x" optional: true }', "the model needs it"),
        (
            'max_batch_size: 4 input { name: "x" dims: 2 }',
            "the model has f32[n], but max_batch_size and dims give [-1, 2]",
        ),
        ('input { name: "x" dims: [2, 2] reshape { shape: 5 } }', "as many elements as [2, 2] has, found [5]"),
        ('input { name: "x" dims: -2 }', "-2"),
        ('output [{ name: "y" }, { name: "y" }]', "listed twice"),
        ('output { name: "y" label_filename: "absent" }', "absent: it does not exist"),
        ('output { name: "y" label_filename: "../../secret" }', "leads out of the model repository"),
        ('default_model_filename: "../../../outside.onnx"', "leads out of the model repository"),
        ("version_policy { specific { versions: 2 } }", "names the version 2, but there are only 1"),
    ],
    ids=range(17),
)
def test_a_configuration_that_is_not_honoured_is_named(cli, add, write_model, folder, config, message):
    add("a", 1, config=config)
    write_model(GRAPHS["negate"], "outside.onnx")
    assert message in cli("serve", folder, "--port", 0, status=1, timeout=30)


def test_loading_and_unloading_are_off_by_default(serve, add, folder, protocol):
    add("a", 1)
    client = serve(folder, *GRPC).client_of(protocol)
    for method in (client.load_model, client.unload_model):
        with pytest.raises(InferenceServerException, match=r"(\[403\]|PERMISSION_DENIED).*--model-control"):
            method("a")
    assert client.is_model_ready("a")


def test_clients_load_and_unload_models(serve, add, folder, protocol):
    folder.mkdir()
    server = serve(folder, "--model-control", *GRPC)
    client = server.client_of(protocol)
    add("a", 2)
    assert index_of(protocol, client) == [("a", "", "UNAVAILABLE")] and not client.is_model_ready("a")
    for version in (2, 3):
        add("a", version)
        client.load_model("a")
        assert infer(server, "a", 1) == (200, [version])
    add("a", config="nonsense: 1")
    with pytest.raises(InferenceServerException, match="not supported: nonsense"):
        client.load_model("a")
    assert index_of(protocol, client) == [("a", "3", "READY")]

    state = 'sequence_batching { state { input_name: "before" output_name: "after" } }'
    add("total", 1, graph=GRAPHS["total"], config=state)
    client.load_model("total")
    assert infer(server, "total", 1, sequence_id=1, sequence_start=True) == (200, [1])
    client.unload_model("total")
    assert infer(server, "total", 1, sequence_id=1) == (404, 'the model "total" is not being served: unloaded')
    assert server.metric("pliant_streams") == 0
    assert [entry["name"] for entry in server.ask("/v2/repository/index", {"ready": True})[1]] == ["a"]


def test_clients_reach_nothing_outside_the_folder(serve, add, folder, tmp_path, protocol):
    add("a", 1)
    outside = shutil.copytree(folder / "a", tmp_path / "outside")
    (outside / "config.pbtxt").write_text("")
    client = serve(folder, "negate", "--model-control", *GRPC).client_of(protocol)
    for name in ("../outside", str(outside), "..", ".", "a/1", "a\0", "absent"):
        with pytest.raises(InferenceServerException, match=r"\[404\]|NOT_FOUND"):
            client.load_model(name)
    for number, part in enumerate(["", "1", "1/model.onnx", "config.pbtxt"]):
        link = shutil.copytree(outside, folder / f"link{number}") / part
        shutil.rmtree(link) if link.is_dir() else link.unlink()
        link.symlink_to(outside / part)
        with pytest.raises(InferenceServerException, match="leads out of the model repository"):
            client.load_model(f"link{number}")
    for override in ({"config": "{}"}, {"config": "{}", "files": {"file:1/model.onnx": b"x"}}):
        with pytest.raises(InferenceServerException, match="only from the folder"):
            client.load_model("a", **override)
    with pytest.raises(InferenceServerException, match="a file of the command line"):
        client.unload_model("negate")
    (folder / "alias").symlink_to("a")
    client.load_model("alias")
    assert client.is_model_ready("alias")


def test_a_reload_finds_new_versions_and_new_models(serve, add, folder):
    add("total", 1, graph=GRAPHS["total"])
    add("gone", 1)
    server = serve(folder, "--model-control", "--state", "total:after=before")
    assert infer(server, "total/versions/1", 1, sequence_id=1, sequence_start=True) == (200, [1])
    server.client().unload_model("gone")
    add("total", 2, graph=GRAPHS["total"].replace("Identity", "Neg"))
    add("young", 4)
    server.process.send_signal(signal.SIGHUP)
    server.await_metric('pliant_reloads_total{model="young",result="ok"}', 1)
    assert [infer(server, name, 1)[1] for name in ("young", "total")] == [[4], [-1]]
    assert infer(server, "gone", 1)[0] == infer(server, "total/versions/1", 1)[0] == 404
    assert infer(server, "total/versions/1", 1, sequence_id=1) == (200, [2]), "an open sequence keeps its version"
    assert "is of version 1" in infer(server, "total/versions/2", 1, sequence_id=1)[1]
