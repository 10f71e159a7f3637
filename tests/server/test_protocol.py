"""The Open Inference Protocol and its binary tensor extension, through Triton's client and as plain HTTP."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import tritonclient.http as triton
from harness import assert_same, normal, onnx_runtime
from served_models import EXTREMES, ONLY_BINARY, echo, infer, request
from server_process import Server, triton_inputs
from tritonclient.utils import InferenceServerException

GRU = Path(__file__).parents[1] / "bench/models/gru.onnx"
ODD_NAME = 'a "quoted" \\ é'


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    onnx.save(echo(EXTREMES | ONLY_BINARY), folder / "echo.onnx")
    shutil.copy(models["negate"], folder / f"{ODD_NAME}.onnx")
    with Server(GRU, models["pair"], models["negate"], *folder.iterdir(), "--workers", 2) as running:
        yield running


def test_health_and_metadata(server):
    client = server.client()
    assert server.address.startswith("127.0.0.1:")
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("gru") and client.is_model_ready("gru", "1")
    assert not client.is_model_ready("gru", "2") and not client.is_model_ready("lstm")
    assert server.ask("/v2/models/gru/ready") == (200, {"name": "gru", "ready": True})
    assert {"binary_tensor_data", "sequence"} <= set(client.get_server_metadata()["extensions"])
    assert client.get_model_metadata("gru") == {
        "name": "gru",
        "versions": ["1"],
        "platform": "pliant_executable",
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, -1, 100]}],
        "outputs": [{"name": "y0", "datatype": "FP32", "shape": [-1, -1, 200]}],
    }


@pytest.mark.parametrize("binary", [True, False])
def test_clients_at_once_get_their_own_answers(server, binary):
    session = onnx_runtime(onnx.load(GRU))

    def check(number):
        client, outputs = server.client(), [triton.InferRequestedOutput("y0", binary)]
        for steps in (1, 30 + number):
            feed = {"x": normal(steps, 1 + number % 3, 100, seed=number)}
            result = client.infer("gru", triton_inputs(feed, binary), outputs=outputs, request_id=f'"{number}"')
            assert result.get_response()["id"] == f'"{number}"'
            assert_same(result.as_numpy("y0"), session.run(None, feed)[0])
        client.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check, range(8)))


@pytest.mark.parametrize("binary_out", [True, False])
@pytest.mark.parametrize("binary_in", [True, False])
def test_every_datatype_comes_back_to_the_bit(server, binary_in, binary_out):
    inputs = triton_inputs(EXTREMES, binary_in) + triton_inputs(ONLY_BINARY)
    arrays = EXTREMES | ONLY_BINARY
    outputs = [triton.InferRequestedOutput(f"{name} again", binary_out or name in ONLY_BINARY) for name in arrays]
    result = server.client().infer("echo", inputs, outputs=outputs)
    for name, array in arrays.items():
        found = result.as_numpy(f"{name} again")
        if name == "text":
            assert [text if binary_out else text.encode() for text in found] == list(array)
        else:
            assert (found.dtype, found.tobytes()) == (array.dtype, array.tobytes())


def test_outputs_come_as_they_are_asked_for(server):
    a, b, client = normal(3, 2), normal(3, 2, seed=1), server.client()
    inputs = triton_inputs({"b": b}) + triton_inputs({"a": a}, binary=False)
    everything = client.infer("pair", inputs)
    assert_same([everything.as_numpy("sum"), everything.as_numpy("difference")], [a + b, a - b])
    chosen = client.infer("pair", inputs, outputs=[triton.InferRequestedOutput("difference")])
    assert [output["name"] for output in chosen.get_response()["outputs"]] == ["difference"]
    assert_same(chosen.as_numpy("difference"), a - b)
    with pytest.raises(InferenceServerException, match=r"\[400\].*its outputs: sum, difference"):
        client.infer("pair", inputs, outputs=[triton.InferRequestedOutput("product")])


def test_data_may_be_nested_flat_or_empty(server):
    a = {"name": "a", "datatype": "FP32", "shape": [2, 2], "data": [[1, 2], [3, 4.5]]}
    b = a | {"name": "b", "shape": [2.0, 2.0], "data": [1e1, 20, 30, 40]}
    assert server.ask("/v2/models/pair/versions/1/infer", {"inputs": [a, b], "outputs": [{"name": "sum"}]}) == (
        200,
        {
            "model_name": "pair",
            "model_version": "1",
            "outputs": [{"name": "sum", "datatype": "FP32", "shape": [2, 2], "data": [11, 22, 33, 44.5]}],
        },
    )
    assert infer(server, "negate") == (200, [])
    assert server.client().infer("negate", triton_inputs({"x": normal(0)})).get_output("y")["shape"] == [0]


def test_a_body_may_come_in_chunks_and_with_a_byte_order_mark(server):
    text = "\ufeff" + json.dumps(request(1, 2), indent="\t").replace("\n", "\r\n")
    status, answer = server.ask("/v2/models/negate/infer", (letter.encode() for letter in text))
    assert (status, answer["outputs"][0]["data"]) == (200, [-1, -2])


def test_a_content_type_that_changes_nothing_is_accepted(server):
    parameters = {"parameters": {"content_type": "np", "headers": None}}
    body = changed(**parameters) | parameters | {"outputs": [{"name": "y"} | parameters]}
    status, answer = server.ask("/v2/models/negate/infer", body)
    assert (status, answer["outputs"][0]["data"]) == (200, [-1, -2])


def test_what_json_cannot_hold_needs_binary_data(server):
    inputs, client = triton_inputs({"x": np.array([1, np.nan], np.float32)}), server.client()
    assert np.isnan(client.infer("negate", inputs).as_numpy("y")[1])
    with pytest.raises(InferenceServerException, match='"y": element 1 is infinite or NaN'):
        client.infer("negate", inputs, outputs=[triton.InferRequestedOutput("y", binary_data=False)])


def changed(**fields):
    return {"inputs": [request(1, 2)["inputs"][0] | fields]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "found nothing"),
        (b'{"inputs": [', "not JSON"),
        (b'{"inputs": [], "id": "\xff"}', "not JSON"),
        (b'{"inputs": [], "inputs": []}', "twice"),
        (b"[]", "expected an object"),
        ({}, '"inputs" is missing'),
        ({"inputs": []}, '"x"'),
        ({"inputs": [7]}, "input number 0: expected an object, found 7"),
        ({"inputs": request(1)["inputs"] * 2}, "given twice"),
        (changed(name="z"), 'no input named "z"'),
        (changed(datatype="FLOAT"), "expected one of BOOL"),
        (changed(datatype="FP64"), "expected f32[n], found f64[2]"),
        (changed(datatype="FP16"), "use binary data"),
        (changed(shape=[1, 2]), "expected f32[n], found f32[1, 2]"),
        (changed(shape=[3]), 'has 3 elements, but "data" has 2'),
        (changed(shape=[2.5]), "found 2.5"),
        (changed(shape=[-1]), "found -1"),
        (changed(shape=[1 << 40]), 'but "data" has 2'),
        (changed(data=[1, [2]]), "differ in length or depth"),
        (changed(data=[[1], [2]]), "nested as [2, 1]"),
        (changed(data=[1, "2"]), 'element 1: expected FP32, found "2"'),
        (changed(data=[1, 1e39]), "element 1: expected FP32"),
        (changed(datatype="UINT8", data=[1, 256]), "expected UINT8, found 256"),
        (changed(datatype="INT64", data=[1, 0.5]), "expected INT64, found 0.5"),
        (changed(data=None), "found neither"),
        (changed(parameters={"shared_memory_region": "a"}), '"shared_memory_region" is not supported'),
        (request(1, content_type="pd"), 'expected "np" or "str", found "pd"'),
        (request(1, sequence_ID=3), '"sequence_ID" is not supported'),
        (request(1, triton_secret=3), "reserved"),
        (request(1, note=[1]), "expected a number, a string, true or false, found an array"),
        (request(1, priority=-1), "not negative, found -1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(server, body, message):
    status, answer = server.ask("/v2/models/negate/infer", body)
    assert status == 400 and list(answer) == ["error"] and message in answer["error"]


@pytest.mark.parametrize(
    ("claimed", "sent", "header", "message"),
    [
        (8, 7, "{}", "7 bytes are left"),
        (8, 9, "{}", "1 bytes of binary data that no input claims"),
        (4, 4, "{}", "takes 8 bytes"),
        (8, 8, "{}0", "but the body has"),
        (8, 8, "-{}", "expected a number of bytes"),
        (8, 8, None, "need the header"),
    ],
)
def test_binary_data_must_add_up(server, claimed, sent, header, message):
    text = json.dumps(changed(data=None, parameters={"binary_data_size": claimed})).encode()
    headers = {"Inference-Header-Content-Length": header.format(len(text))} if header else {}
    status, answer = server.ask("/v2/models/negate/infer", text + bytes(sent), headers)
    assert status == 400 and message in answer["error"]


@pytest.mark.parametrize(
    ("path", "body", "headers", "expected"),
    [
        ("/v1/models/gru", None, {}, 404),
        ("/v2/models/lstm/infer", {}, {}, 404),
        ("/v2/models/%ff", None, {}, 404),
        ("/v2/models/gru/infer", None, {}, 405),
        ("/v2/models/gru", {}, {}, 405),
        ("/v2/models/gru/infer", {}, {"Content-Encoding": "br"}, 415),
        ("/" + "a" * 9000, None, {}, 414),
    ],
    ids=range(7),
)
def test_other_failures_have_the_same_form(server, path, body, headers, expected):
    status, answer = server.ask(path, body, headers)
    assert (status, list(answer)) == (expected, ["error"])


def test_metrics_count_requests_and_keep_names_as_text(server):
    client, label = server.client(), r'model="a \"quoted\" \\ é"'
    assert client.get_model_metadata(ODD_NAME)["name"] == ODD_NAME
    for _ in range(2):
        client.infer(ODD_NAME, triton_inputs({"x": normal(2)}))
    with pytest.raises(InferenceServerException):
        client.infer(ODD_NAME, triton_inputs({"x": normal(2, 2)}))
    infer(server, "unheard_of")
    assert server.metric(f'pliant_requests_total{{{label},status="200"}}') == 2
    assert server.metric(f'pliant_requests_total{{{label},status="400"}}') == 1
    assert server.metric(f'pliant_request_duration_seconds_bucket{{{label},le="60"}}') == 2
    assert "unheard_of" not in server.ask("/metrics")[1]


def test_series_start_at_zero_and_follow_their_type(serve):
    server, family = serve("negate"), None
    lines = server.ask("/metrics")[1].split("\n")
    assert lines.pop() == ""
    for series in [
        'pliant_requests_total{model="negate",status="503"}',
        'pliant_reloads_total{model="negate",result="failed"}',
        'pliant_request_duration_seconds_bucket{model="negate",le="+Inf"}',
    ]:
        assert f"{series} 0" in lines
    for line in lines:
        if line.startswith("# TYPE"):
            assert lines.count(line) == 1
            family = line.split()[2]
        elif not line.startswith("# HELP"):
            assert re.fullmatch(rf'{family}(_bucket|_sum|_count)?({{(\w+="[^"]*",?)+}})? \d+', line)


def test_a_map_is_two_tensors(serve):
    server = serve("maps")
    keys = {"name": "x.keys", "datatype": "BYTES", "shape": [2], "data": ["other", "a"]}
    values = {"name": "x.values", "datatype": "FP32", "shape": [2], "data": [1, 2.5]}
    assert server.ask("/v2/models/maps")[1]["outputs"] == [
        {"name": "y.keys", "datatype": "INT64", "shape": [2]},
        {"name": "y.values", "datatype": "FP32", "shape": [-1, 2]},
    ]
    _, answer = server.ask("/v2/models/maps/infer", {"inputs": [keys, values]})
    assert [output["data"] for output in answer["outputs"]] == [[3, 8], [0, 2.5]]
    for inputs, message in (
        ([keys], '"x.values" is missing'),
        ([keys, values | {"shape": [1], "data": [1]}], "f32[1]"),
    ):
        status, answer = server.ask("/v2/models/maps/infer", {"inputs": inputs})
        assert (status, message in answer["error"]) == (400, True)
