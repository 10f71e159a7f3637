"""Triton's extensions of the protocol, on both ports."""

import gzip
import json
import time
import zlib

import numpy as np
import onnx
import pytest
from harness import floats, parse
from served_models import GRPC, as_dict, inputs_for, request
from server_process import Server, triton_inputs
from tritonclient.utils import InferenceServerException

PATH = "/v2/models/negate/infer"
BODY = json.dumps(request(*range(1000))).encode()


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    text = tmp_path_factory.mktemp("served") / "text.onnx"
    onnx.save(parse("(float[n] x) => (y) { y = Cast<to = 8>(x) }"), text)
    with Server(models["negate"], models["pair"], text, "--max-body", "1MiB", *GRPC) as running:
        yield running


def compressed(protocol, coding):
    is_grpc = protocol.__name__.endswith("grpc")
    names = (
        ["compression_algorithm"] if is_grpc else [f"{end}_compression_algorithm" for end in ("request", "response")]
    )
    return dict.fromkeys(names, coding)


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_bodies_may_be_compressed_but_not_past_the_limit(server, protocol, coding):
    client, x = server.client_of(protocol), np.arange(100_000, dtype=np.float32)
    result = client.infer("negate", triton_inputs({"x": x}, protocol=protocol), **compressed(protocol, coding))
    assert result.as_numpy("y").tobytes() == (-x).tobytes()
    zeros = triton_inputs({"x": np.zeros(1 << 19, np.float32)}, protocol=protocol)
    with pytest.raises(InferenceServerException, match=r"\[413\].*--max-body|RESOURCE_EXHAUSTED"):
        client.infer("negate", zeros, **compressed(protocol, coding))


@pytest.mark.parametrize(
    ("accepted", "is_binary", "coding"),
    [
        ("gzip", True, "gzip"),
        ("br, GZIP;q=0, deflate;q=0.5", False, "deflate"),
        ("gzip, deflate", True, None),
        ("br", False, None),
    ],
)
def test_a_response_is_compressed_on_request(server, accepted, is_binary, coding):
    connection, body = server.connect(), json.dumps(request(*[1] * 1000, binary_data_output=is_binary))
    connection.request("POST", PATH, body, {"Accept-Encoding": accepted})
    response = connection.getresponse()
    assert response.getheader("Content-Encoding") == coding
    plain = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[coding](response.read())
    assert plain.endswith(floats(*[-1] * 1000).tobytes() if is_binary else b"-1,-1]}]}")
    connection.close()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (BODY, "cannot be inflated"),
        (gzip.compress(BODY)[:-9], "cut short"),
        (gzip.compress(BODY) + b"x", "1 bytes after"),
    ],
    ids=range(3),
)
def test_a_damaged_compressed_body_is_refused(server, body, message):
    status, answer = server.ask(PATH, body, {"Content-Encoding": "gzip"})
    assert status == 400 and message in answer["error"]


def test_classification_gives_the_largest_scores(server, protocol):
    client = server.client_of(protocol)

    def classes(model, feed, output, count):
        outputs = [protocol.InferRequestedOutput(output, class_count=count)]
        return client.infer(model, triton_inputs(feed, protocol=protocol), outputs=outputs).as_numpy(output).tolist()

    x = floats(np.nan, 1, -2.5, 1, -0.125)
    assert classes("negate", {"x": x}, "y", 3) == [b"2.5:2", b"0.125:4", b"-1:1"]
    assert [text.split(b":")[1] for text in classes("negate", {"x": x}, "y", 9)] == [b"2", b"4", b"1", b"3", b"0"]
    a = floats([1, 2], [4, 3])
    assert classes("pair", {"a": a, "b": a}, "sum", 1) == [[b"4:1"], [b"8:0"]]
    with pytest.raises(InferenceServerException, match=r'output "y": classification.*found BYTES'):
        classes("text", {"x": x}, "y", 1)


def test_custom_parameters_are_accepted(server, protocol):
    parameters = {"tenant": "a", "attempt": -2, "share": 0.5, "is_replay": True}
    result = server.client_of(protocol).infer("negate", inputs_for(protocol, 1), parameters=parameters)
    assert list(result.as_numpy("y")) == [-1]


def test_a_model_without_a_file_has_the_configuration_of_its_ports(server, protocol):
    config = as_dict(protocol, server.client_of(protocol).get_model_config, "pair")
    config = config.get("config", config)
    assert (config["name"], config.get("max_batch_size", 0)) == ("pair", 0)
    ports = [
        (port["name"], port["data_type"], [*map(int, port["dims"])]) for port in config["input"] + config["output"]
    ]
    assert ports == [(name, "TYPE_FP32", [-1, 2]) for name in ("a", "b", "sum", "difference")]


def test_statistics_count_requests_and_their_time(serve, protocol):
    client, start = serve("negate", "pair", *GRPC).client_of(protocol), time.time()
    for _ in range(3):
        client.infer("negate", inputs_for(protocol, 1))
    with pytest.raises(InferenceServerException):
        client.infer("negate", inputs_for(protocol, [1]))
    everything = as_dict(protocol, client.get_inference_statistics)["model_stats"]
    assert [(usage["name"], usage["version"]) for usage in everything] == [("negate", "1"), ("pair", "1")]
    (usage,) = as_dict(protocol, client.get_inference_statistics, "negate", "1")["model_stats"]
    times, (batches,) = usage["inference_stats"], usage["batch_stats"]
    counts = [usage["inference_count"], usage["execution_count"], times["success"]["count"], times["fail"]["count"]]
    assert [*map(int, [*counts, batches["batch_size"], batches["compute_infer"]["count"]])] == [3, 3, 3, 1, 1, 3]
    parts = ["queue", "compute_input", "compute_infer", "compute_output"]
    assert int(times["success"]["ns"]) == sum(int(times[part]["ns"]) for part in parts) > 0
    assert start - 1 <= int(usage["last_inference"]) / 1000 <= time.time() + 1
    with pytest.raises(InferenceServerException, match="no model named"):
        client.get_inference_statistics("absent")
